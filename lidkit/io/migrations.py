"""Stored trees of settings, brought from an older format to today's as they are loaded."""

from collections.abc import Callable
from typing import Any

Node = dict[str, Any]  # a stored dataclass: its fields, and its name under "class"
# Format 2 stored lidkit's own classes as lidkit.MODULE:NAME, as a class of the user's still is.
_CLASSES_OF_2 = """
    features.mfcc:Mfcc features.sdc:Sdc features.vad:EnergyVad backends.class_moments:ClassMoments
    backends.class_moments:ClassStatistics backends.encoding:Encoding backends.fusion:Fusion backends.layers:Affine
    backends.layers:Chain backends.layers:Sum backends.layers:UnitLength backends.open_set:OutOfSet
    backends.trained:Backend backends.trained:Others backends.trust:Trust frontends.cepstra:Analysis
    frontends.cepstra:Cepstra frontends.ivector.gmm:Gmm frontends.ivector.pooling:IVector frontends.ivector.pooling:Ubm
    frontends.ivector.supervector:SupervectorScores frontends.ivector.variability:TotalVariability
    frontends.moments:Moments frontends.pretrained.checkpoint:Checkpoint frontends.pretrained.encoder:Encoder
    frontends.projected:Projected frontends.projected:Projection frontends.protocol:FrontEnd frontends.supplied:Supplied
    model:FinalFusion model:Model model:System
"""
_NAMES_OF_2 = {f"lidkit.{path}": path.partition(":")[2] for path in _CLASSES_OF_2.split()}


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
    """Format 2 wrapped a pooling in its projection, and had other names for some parts."""
    match name := _NAMES_OF_2.get(name, name):
        case "Trust":
            name = "PosteriorSmoothing"
        case "FinalFusion":
            old["smoothing"] = old.pop("trust", None)
        case "Projected":
            return old["pooling"] | {"projection": old["projection"]}
        case "FrontEnd":
            old["speakers"], old["supervised"] = old.pop("heard", None), old["pooling"]["class"] == "SupervectorScores"
            if old.get("stream") == "pretrained":
                old["stream"] = "frames"
        case "Model":
            old["speakers"] = old.pop("heard", None)
            old.pop("analyses", None)  # which only timed the cuts
    return _node(name, **old)
