"""A pretrained network's files, on the Hugging Face hub or in a local folder: settings and safetensors, no code."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lidkit.errors import LidkitError
from lidkit.io.files import read_text

log = logging.getLogger(__name__)
WHISPER = "whisper"
KINDS = (WHISPER, "wav2vec2", "hubert", "wavlm", "wav2vec2-bert")
CONFIG, GENERATION, INDEX = "config.json", "generation_config.json", "model.safetensors.index.json"
FEATURES = ("preprocessor_config.json", "processor_config.json")  # a processor of transformers 5 writes the second
WEIGHTS = ("model.safetensors", "model-*.safetensors")
FILES = (CONFIG, *FEATURES, *WEIGHTS, INDEX, GENERATION)


@dataclass(frozen=True)
class Checkpoint:
    name: str  # on the hub, or a folder's absolute path
    revision: str  # the hub's commit, or a hash of the folder's files

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        """What a folder, a hub name or NAME@REVISION holds now. It is downloaded unless it is in the cache."""
        if Path(name).exists() or name.startswith(("/", ".", "~")):
            folder = _complete(Path(name).resolve(), name)
            return cls(str(folder), _hash(folder))
        name, _, revision = name.partition("@")
        return cls(name, _snapshot(name, revision or "main").name)

    def __str__(self) -> str:
        return f"{self.name} (revision {self.revision[:12]})"

    def folder(self) -> Path:
        """The folder that holds exactly this revision."""
        if not Path(self.name).is_absolute():
            return _snapshot(self.name, self.revision)
        if _hash(_complete(Path(self.name), self.name)) != self.revision:
            raise LidkitError(f"{self.name} has changed since the model was trained on it. Restore it, or train again.")
        return Path(self.name)

    def config(self) -> dict[str, Any]:
        return _settings(self.folder() / CONFIG)

    @property
    def is_whisper(self) -> bool:
        return self.config()["model_type"] == WHISPER

    def shape(self) -> tuple[int, int]:
        """The number of the encoder's layers, and their width."""
        names = ("encoder_layers", "d_model") if self.is_whisper else ("num_hidden_layers", "hidden_size")
        return self.config()[names[0]], self.config()[names[1]]

    def languages(self) -> dict[str, int]:
        """The codes of a multilingual Whisper's languages, such as `de`, in the order of their tokens."""
        if not self.is_whisper:
            return {}
        path = self.folder() / GENERATION
        if not path.exists() and not Path(self.name).is_absolute():
            _fetch_if_published(self.name, self.revision, GENERATION)  # AutoModel leaves it out of the cache
        tokens = (_settings(path).get("lang_to_id") or {}) if path.exists() else {}
        return {name.strip("<|>"): tokens[name] for name in sorted(tokens, key=tokens.__getitem__)}

    def weight(self, name: str) -> np.ndarray:
        """In float32. A network that was saved with its head has `model.` before its names."""
        import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16)
        from safetensors import SafetensorError, safe_open

        for path in _files(self.folder(), WEIGHTS):
            try:
                with safe_open(path, "numpy") as file:
                    for key in {name, f"model.{name}"}.intersection(file.keys()):
                        return file.get_tensor(key).astype(np.float32, copy=False)
            except SafetensorError as error:
                raise LidkitError(f"cannot load {path}. Copy or download it again. ({error})") from None
        raise LidkitError(f"{self} has no weights for {name}. Give a complete model.")


@cache
def _snapshot(name: str, revision: str) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(cached: bool) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(FILES), local_files_only=cached))

    try:  # the cache first, so that jobs and `identify` need no network
        return _complete(fetch(cached=True), name)
    except (OSError, ValueError, LidkitError):
        log.info(f"downloading {name}")
    with _downloading(name):
        folder = fetch(cached=False)
    return _complete(folder, name)


def _fetch_if_published(name: str, revision: str, file: str) -> None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if try_to_load_from_cache(name, file, revision=revision) is None:  # the cache remembers an absence too
        with _downloading(f"{name}'s {file}"), suppress(RemoteEntryNotFoundError):
            hf_hub_download(name, file, revision=revision)


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client passes on whatever its HTTP library raises
        cause = str(error).strip().partition("\n")[0]
        raise LidkitError(
            f"cannot download {what} from Hugging Face. Check the name and the network, or give a local folder. "
            f"({type(error).__name__}: {cause})"
        ) from None


def _complete(folder: Path, name: str) -> Path:
    if not folder.is_dir():
        raise LidkitError(f"the pretrained encoder's folder {name} is not there. Correct the path, or put it back.")
    for choices in ((CONFIG,), FEATURES):
        if not _files(folder, choices):
            raise LidkitError(f"{name} has no {choices[0]}. Give a speech model as save_pretrained writes it.")
    if (kind := _settings(folder / CONFIG).get("model_type")) not in KINDS:
        raise LidkitError(f"{name} is a model of type {kind}. Give one of these types: {', '.join(KINDS)}.")
    index = folder / INDEX
    weights = set(_settings(index).get("weight_map", {}).values()) if index.exists() else {WEIGHTS[0]}
    if missing := sorted(file for file in weights if not (folder / file).is_file()):
        raise LidkitError(
            f"{name} has no {missing[0]}, and lidkit loads no pickled weights. "
            "Give a revision that has safetensors as NAME@REVISION, or convert them: see docs/pretrained.md."
        )
    return folder


def _files(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise LidkitError(f"{path} is damaged ({error}). Copy or download it again.") from None


@cache
def _hash(folder: Path) -> str:
    digest, features = hashlib.sha256(), _files(folder, FEATURES)[0].name  # stored hashes cover only the first
    for path in _files(folder, (CONFIG, features, *WEIGHTS, INDEX, GENERATION)):
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()
