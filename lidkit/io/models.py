"""Trained things on disk: NAME.json holds a tree of settings, and NAME.npz its arrays.

A path in the tree stands for a folder, such as a network's weights, which is stored with it.
Loading builds only dataclasses of lidkit's own mathematics, and never unpickles, so a model cannot run code.
"""

import dataclasses
import hashlib
import json
import os
import pkgutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lidkit.errors import LidkitError
from lidkit.io import attachments
from lidkit.io.files import atomic, read_text, write_text
from lidkit.io.migrations import migrate

# The stored classes' names and fields are the format. To change one, raise FORMAT and add a migration.
FORMAT = 3
# lidkit's own classes are stored under their bare names, so that they may move. This says where each is today.
CLASSES = {
    "features.mfcc": "Mfcc",
    "features.sdc": "Sdc",
    "features.vad": "EnergyVad",
    "backends.class_moments": "ClassMoments ClassStatistics",
    "backends.encoding": "Encoding",
    "backends.fusion": "Fusion PosteriorSmoothing",
    "backends.layers": "Affine Chain Sum UnitLength",
    "backends.open_set": "OutOfSet",
    "backends.trained": "Backend Others",
    "frontends.protocol": "FrontEnd",
    "frontends.ivector.gmm": "Gmm",
    "frontends.ivector.variability": "TotalVariability",
    "frontends.networks.checkpoint": "Checkpoint",
    "frontends.poolings.mixture": "IVector SupervectorScores Ubm",
    "frontends.poolings.moments": "Moments",
    "frontends.poolings.projection": "Projection",
    "frontends.sources.cepstra": "Analysis Cepstra",
    "frontends.sources.encoder": "Encoder",
    "frontends.sources.supplied": "Supplied",
    "model": "FinalFusion Model System",
}
_PATHS = {name: f"lidkit.{module}:{name}" for module, names in CLASSES.items() for name in names.split()}
PACKAGES = ("lidkit.features.", "lidkit.backends.", "lidkit.frontends.", "lidkit.model:")  # of any class, a user's too
FINAL = "final.json"  # what a training step leaves in its folder
MODEL = "model.json"  # in a folder that `identify` takes
Kind = TypeVar("Kind")


def files(path: Path) -> list[Path]:
    """Both files of the thing stored at `path`, its JSON file."""
    return [path, path.with_suffix(".npz")]


def model_file(path: Path) -> Path:
    """The JSON file of a model that is named by its folder, or by that file."""
    file = path if path.suffix == ".json" and not path.is_dir() else path / MODEL
    if not file.is_file():
        raise LidkitError(f"{path} is not a model. Give the folder with {MODEL} that a run left as exp/model.")
    return file


def identity(path: Path) -> str:
    """A short name for exactly this stored thing, wherever it lies."""
    return _checksum(read_text(path))


def save(path: Path, stored: object, beside: Path | None = None) -> None:
    """Its folders go beside the file, or into `beside` where several things share them."""

    def attach(folder: Path) -> str:
        return os.path.relpath(attachments.attach(folder, beside or path.parent), path.parent)

    arrays: dict[str, Any] = {}
    tree, checksums = _flatten(stored, arrays, attach), []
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
        tree = migrate(document["content"], document["format"])
        stored = _build(tree, _arrays(path.with_suffix(".npz"), document["arrays"]), path.parent)
    except (ImportError, AttributeError) as error:
        raise LidkitError(f"{path} has a part that this lidkit lacks ({error}). Use the one that trained it.") from None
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


def _flatten(value: Any, arrays: dict[str, np.ndarray], attach: Callable[[Path], str]) -> Any:
    """The tree of settings. Its arrays are added to `arrays`. Whatever could not be loaded again is refused."""
    name = f"{type(value).__module__}:{type(value).__qualname__}"
    if dataclasses.is_dataclass(value) and name.startswith(PACKAGES) and "<locals>" not in name:
        fields = {
            field.name: _flatten(getattr(value, field.name), arrays, attach) for field in dataclasses.fields(value)
        }
        short = type(value).__name__
        return {"class": short if _PATHS.get(short) == name else name, **fields}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if isinstance(value, Path) and value.is_dir():
        return {"folder": attach(value)}
    if isinstance(value, list | tuple):
        return [_flatten(item, arrays, attach) for item in value]
    if isinstance(value, str | int | float | np.number | np.bool_ | None):
        return value.item() if isinstance(value, np.generic) else value
    raise LidkitError(
        f"a model cannot hold a {name}. It holds numbers, text, arrays, lists, and dataclasses of these that are "
        "defined in lidkit/backends or lidkit/frontends: see docs/extending.md."
    )


def _checksum(tree: object) -> str:
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode()).hexdigest()[:16]


def _arrays(path: Path, checksums: list[int]) -> dict[str, np.ndarray]:
    if not checksums:
        return {}
    with zipfile.ZipFile(path) as archive:
        if [member.CRC for member in archive.infolist()] != checksums:
            raise ValueError(f"{path.name} does not belong to it")
        return {Path(name).stem: np.lib.format.read_array(archive.open(name)) for name in archive.namelist()}


def _build(tree: Any, arrays: dict[str, np.ndarray], home: Path) -> Any:
    if isinstance(tree, list):
        return [_build(item, arrays, home) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if tree.keys() == {"folder"}:
        return attachments.checked(home / tree["folder"])
    path = _PATHS.get(name := str(tree["class"]), name)
    kind = pkgutil.resolve_name(path) if path.startswith(PACKAGES) else None
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind) and path.startswith(kind.__module__)):
        raise ValueError(f"{name} is no part of a model")
    return kind(**{key: _build(value, arrays, home) for key, value in tree.items() if key != "class"})
