"""Stored trees of settings, brought from an older format to today's as they are loaded."""

import re
from collections.abc import Callable
from typing import Any

Node = dict[str, Any]  # a stored dataclass: its fields, and its name under "class"
# lidkit's own modules in format 2, which stored a class as MODULE:NAME. A class of the user's still is stored so.
_MODULES_OF_2 = re.compile(
    r"lidkit\.(model|features\.(mfcc|sdc|vad)"
    r"|backends\.(class_moments|encoding|fusion|layers|open_set|trained|trust)"
    r"|frontends\.(cepstra|moments|projected|protocol|supplied|ivector\.(gmm|pooling|supervector|variability)"
    r"|pretrained\.(checkpoint|encoder))):"
)


def migrate(tree: Any, number: int) -> Any:
    """The tree of that format, in today's."""
    for rule in (_from_1, _from_2)[number - 1 :]:
        tree = _rewrite(tree, rule)
    return tree


def _rewrite(tree: Any, rule: Callable[[str, Node], Node]) -> Any:
    """Apply a rule to each dataclass's name and fields, from the leaves up."""
    if isinstance(tree, list):
        return [_rewrite(item, rule) for item in tree]
    if not (isinstance(tree, dict) and "class" in tree):
        return tree
    return rule(tree["class"], {name: _rewrite(value, rule) for name, value in tree.items() if name != "class"})


def _node(name: str, /, **fields: Any) -> Node:
    return {"class": name, **fields}


def _from_1(name: str, old: Node) -> Node:
    """In format 1, a front end was not yet a source and a pooling."""
    match name:
        case "Ubm":
            return _node("Ubm", source=_node("Cepstra", analysis=old["analysis"], sdc=old["sdc"]), gmm=old["gmm"])
        case "Extractor":
            pooling = _node("IVector", gmm=old["ubm"]["gmm"], variability=old["variability"])
            return _node("FrontEnd", source=old["ubm"]["source"], pooling=pooling)
        case "EnergyVad" if old["vad_type"] == "range":  # one loud moment blinds that rule
            old["vad_type"] = "local"
        case "Encoder":
            del old["width"], old["tokens"]
            old["quantized"] = False  # its back ends learnt from products in float32
        case "Pretrained":
            options = {"deviation": old["part"] == "pretrained", "normalised": True}
            pooling = _node("Moments", centre=old["mean"], spread=old["deviation"], **options)
            return _node("FrontEnd", source=old["encoder"], pooling=pooling, stream=old["part"])
    return _node(name, **old)


def _from_2(name: str, old: Node) -> Node:
    match name := _MODULES_OF_2.sub("", name):
        case "Trust":
            name = "PosteriorSmoothing"
        case "FinalFusion":
            old["smoothing"] = old.pop("trust", None)
        case "Model" | "FrontEnd":
            old["speakers"] = old.pop("heard", None)
    return _node(name, **old)
