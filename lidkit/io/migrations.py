"""Stored trees of settings, brought from an older format to today's as they are loaded."""

from typing import Any

_MODULES_OF_1 = {
    "features.mfcc": "Mfcc",
    "features.vad": "EnergyVad",
    "features.sdc": "Sdc",
    "backends.layers": "Affine UnitLength Chain",
    "backends.encoding": "Encoding",
    "backends.trained": "Backend",
    "backends.fusion": "Fusion",
    "backends.open_set": "OutOfSet",
    "frontends.protocol": "FrontEnd",
    "frontends.cepstra": "Analysis Cepstra",
    "frontends.moments": "Moments",
    "frontends.ivector.gmm": "Gmm",
    "frontends.ivector.variability": "TotalVariability",
    "frontends.ivector.pooling": "Ubm IVector",
    "frontends.pretrained.checkpoint": "Checkpoint",
    "frontends.pretrained.encoder": "Encoder",
    "model": "FinalFusion System Model",
}
_CLASSES_OF_1 = {name: f"lidkit.{module}:{name}" for module, names in _MODULES_OF_1.items() for name in names.split()}


def migrate(tree: Any, number: int) -> Any:
    """The tree of that format, in today's."""
    return _from_1(tree) if number == 1 else tree


def _from_1(tree: Any) -> Any:
    """Format 1 named its classes without their modules, and its front ends were not yet a source and a pooling."""

    def node(name: str, /, **fields: Any) -> dict[str, Any]:
        return {"class": _CLASSES_OF_1[name], **fields}

    if isinstance(tree, list):
        return list(map(_from_1, tree))
    if not (isinstance(tree, dict) and "class" in tree):
        return tree
    old = {name: _from_1(value) for name, value in tree.items() if name != "class"}
    match tree["class"]:
        case "Ubm":
            return node("Ubm", source=node("Cepstra", analysis=old["analysis"], sdc=old["sdc"]), gmm=old["gmm"])
        case "Extractor":
            pooling = node("IVector", gmm=old["ubm"]["gmm"], variability=old["variability"])
            return node("FrontEnd", source=old["ubm"]["source"], pooling=pooling)
        case "EnergyVad" if old["vad_type"] == "range":  # one loud moment blinds that rule
            old["vad_type"] = "local"
        case "Encoder":
            del old["width"], old["tokens"]
            old["quantized"] = False  # its back ends learnt from products in float32
        case "Pretrained":
            options = {"deviation": old["part"] == "pretrained", "normalised": True}
            pooling = node("Moments", centre=old["mean"], spread=old["deviation"], **options)
            return node("FrontEnd", source=old["encoder"], pooling=pooling, stream=old["part"])
    return node(tree["class"], **old)
