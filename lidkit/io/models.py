"""Trained things on disk: NAME.json holds a tree of settings, and NAME.npz its arrays.

Loading builds only the classes listed here and never unpickles, so a model cannot run code.
"""

import dataclasses
import hashlib
import importlib
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lidkit.errors import LidkitError
from lidkit.io.files import atomic, read_text, write_text

# The names below and their classes' fields are the format. To change one, raise FORMAT and migrate old trees.
FORMAT = 1
CLASSES = {
    "Mfcc": "lidkit.features.mfcc",
    "EnergyVad": "lidkit.features.vad",
    "Sdc": "lidkit.features.sdc",
    "Gmm": "lidkit.frontends.ivector.gmm",
    "TotalVariability": "lidkit.frontends.ivector.variability",
    "Analysis": "lidkit.frontends.ivector.ubm",
    "Ubm": "lidkit.frontends.ivector.ubm",
    "Extractor": "lidkit.frontends.ivector.extractor",
    "Checkpoint": "lidkit.frontends.pretrained.checkpoint",
    "Encoder": "lidkit.frontends.pretrained.front_end",
    "Pretrained": "lidkit.frontends.pretrained.front_end",
    "Affine": "lidkit.backends.layers",
    "UnitLength": "lidkit.backends.layers",
    "Chain": "lidkit.backends.layers",
    "Encoding": "lidkit.backends.encoding",
    "Backend": "lidkit.backends.trained",
    "FinalFusion": "lidkit.model",
    "System": "lidkit.model",
    "Model": "lidkit.model",
    "Fusion": "lidkit.backends.fusion",
    "OutOfSet": "lidkit.backends.open_set",
}
FINAL = "final.json"  # what a training step leaves in its folder
MODEL = "model.json"  # in a folder that `identify` takes
Kind = TypeVar("Kind")


def files(path: Path) -> list[Path]:
    """Both files of the thing stored at `path`, its JSON file."""
    return [path, path.with_suffix(".npz")]


def identity(path: Path) -> str:
    """A short name for exactly this stored thing, wherever it lies."""
    return _checksum(read_text(path))


def save(path: Path, stored: object) -> None:
    arrays: dict[str, Any] = {}
    tree, checksums = _flatten(stored, arrays), []
    if arrays:
        with atomic(path.with_suffix(".npz")) as temporary:
            np.savez(temporary, **arrays)
            with zipfile.ZipFile(temporary) as archive:
                checksums = [member.CRC for member in archive.infolist()]
    document = {"format": FORMAT, "arrays": checksums, "checksum": _checksum(tree), "content": tree}
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")


def load(path: Path, kind: type[Kind]) -> Kind:
    if not path.is_file():
        raise LidkitError(f"{path} does not exist. Give the folder that the training step wrote.")
    try:
        document = json.loads(read_text(path))
        if document["format"] > FORMAT:
            raise LidkitError(f"{path} has format {document['format']}; this lidkit reads up to {FORMAT}. Upgrade it.")
        if document["checksum"] != _checksum(document["content"]):
            raise ValueError("its settings have changed since it was saved")
        stored = _build(document["content"], _arrays(path.with_suffix(".npz"), document["arrays"]))
    except (
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        OSError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
    ) as error:
        raise LidkitError(f"{path} is damaged ({error}). Copy it, or train it, again.") from None
    if not isinstance(stored, kind):
        raise LidkitError(f"{path} holds a {type(stored).__name__}, where a {kind.__name__} is needed.")
    return stored


def _flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The tree of settings. Its arrays are added to `arrays`."""
    if dataclasses.is_dataclass(value):
        fields = {field.name: _flatten(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"class": type(value).__name__, **fields}
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    return [_flatten(item, arrays) for item in value] if isinstance(value, list) else value


def _checksum(tree: object) -> str:
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode()).hexdigest()[:16]


def _arrays(path: Path, checksums: list[int]) -> dict[str, np.ndarray]:
    if not checksums:
        return {}
    with zipfile.ZipFile(path) as archive:
        if [member.CRC for member in archive.infolist()] != checksums:
            raise ValueError(f"{path.name} does not belong to it")
        return {Path(name).stem: np.lib.format.read_array(archive.open(name)) for name in archive.namelist()}


def _build(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(tree, list):
        return [_build(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    kind = getattr(importlib.import_module(CLASSES[tree["class"]]), tree["class"])
    return kind(**{name: _build(value, arrays) for name, value in tree.items() if name != "class"})
