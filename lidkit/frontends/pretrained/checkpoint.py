"""A pretrained network's files, on the Hugging Face hub or in a local folder: settings and safetensors, no code."""

import hashlib
import importlib.util
import json
import logging
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lidkit.errors import LidkitError
from lidkit.io.files import read_text

log = logging.getLogger(__name__)
WHISPER = "whisper"
KINDS = (WHISPER, "wav2vec2", "hubert", "wavlm")
SETTINGS = ("config.json", "preprocessor_config.json")
WEIGHTS = ("model.safetensors", "model-*.safetensors")
FILES = (*SETTINGS, *WEIGHTS, "model.safetensors.index.json", "generation_config.json")


@dataclass(frozen=True)
class Checkpoint:
    name: str  # on the hub, or a folder's absolute path
    revision: str  # the hub's commit, or a hash of the folder's files

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        """What a folder, a hub name or NAME@REVISION holds now. It is downloaded unless it is in the cache."""
        _require_extra()
        if Path(name).exists() or name.startswith(("/", ".", "~")):
            folder = _complete(Path(name).resolve(), name)
            return cls(str(folder), _hash(folder))
        name, _, revision = name.partition("@")
        return cls(name, _snapshot(name, revision or "main").name)

    def __str__(self) -> str:
        return f"{self.name} (revision {self.revision[:12]})"

    def folder(self) -> Path:
        """Where exactly this revision lies."""
        _require_extra()
        if not Path(self.name).is_absolute():
            return _snapshot(self.name, self.revision)
        if _hash(_complete(Path(self.name), self.name)) != self.revision:
            raise LidkitError(f"{self.name} has changed since the model was trained on it. Restore it, or train again.")
        return Path(self.name)

    def shape(self) -> tuple[int, int]:
        """The number of the encoder's layers, and their width."""
        config = _settings(self.folder() / "config.json")
        if config["model_type"] == WHISPER:
            return config["encoder_layers"], config["d_model"]
        return config["num_hidden_layers"], config["hidden_size"]

    def memory(self) -> float:
        """The bytes that a job needs: torch, and the weights as read and in float32."""
        return 1.5e9 + 3 * sum(path.stat().st_size for pattern in WEIGHTS for path in self.folder().glob(pattern))

    def language_tokens(self) -> list[int]:
        """The tokens by which a multilingual Whisper names languages. Other networks have none."""
        path = self.folder() / "generation_config.json"
        return sorted((_settings(path).get("lang_to_id") or {}).values()) if path.exists() else []


def _require_extra() -> None:
    if missing := [package for package in ("torch", "transformers") if not importlib.util.find_spec(package)]:
        raise LidkitError(
            f"a pretrained front end needs {' and '.join(missing)}. "
            "Install lidkit's torch extra: pip install '.[torch]' in its source folder."
        )


@cache
def _snapshot(name: str, revision: str) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(cached: bool) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(FILES), local_files_only=cached))

    try:  # the cache first, so that jobs and `identify` need no network
        return _complete(fetch(cached=True), name)
    except (OSError, ValueError, LidkitError):
        log.info(f"downloading {name}")
    try:
        folder = fetch(cached=False)
    except Exception as error:  # the hub's client passes on whatever its HTTP library raises
        cause = str(error).strip().partition("\n")[0]
        raise LidkitError(
            f"cannot download {name} from Hugging Face. Check the name and the network, or give a local folder. "
            f"({type(error).__name__}: {cause})"
        ) from None
    return _complete(folder, name)


def _complete(folder: Path, name: str) -> Path:
    if not folder.is_dir():
        raise LidkitError(f"the pretrained encoder's folder {name} is not there. Correct the path, or put it back.")
    if missing := [file for file in SETTINGS if not (folder / file).is_file()]:
        raise LidkitError(f"{name} has no {missing[0]}. Give a speech model as save_pretrained writes it.")
    if (kind := _settings(folder / "config.json").get("model_type")) not in KINDS:
        raise LidkitError(f"{name} is a model of type {kind}. Give one of these types: {', '.join(KINDS)}.")
    index = folder / "model.safetensors.index.json"
    weights = set(_settings(index).get("weight_map", {}).values()) if index.exists() else {WEIGHTS[0]}
    if missing := sorted(file for file in weights if not (folder / file).is_file()):
        raise LidkitError(
            f"{name} has no {missing[0]}, and lidkit loads no pickled weights. "
            "Give a revision that has safetensors as NAME@REVISION, or convert them: see docs/pretrained.md."
        )
    return folder


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise LidkitError(f"{path} is damaged ({error}). Copy or download it again.") from None


@cache
def _hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()
