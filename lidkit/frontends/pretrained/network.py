"""A network as lidkit runs it: a folder with just the weights that it uses, and audio in, frames out."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from lidkit.frontends.devices import CPU
from lidkit.frontends.pretrained.checkpoint import Checkpoint

DECODER = "decoder"  # (1, width): Whisper's state where it would name the language
TOKENS = "tokens"  # (1, languages): its log-probabilities of its own languages, in the order of `Checkpoint.languages`
GRAPH = "whisper.onnx"  # in a Whisper's folder
EDITION = 1  # of what `export` writes: raise it with any change, so that no older folder is taken from the cache
STEP = 0.2  # seconds


class Network(Protocol):
    rate: int

    def __call__(self, audio: np.ndarray) -> dict[str, np.ndarray]:
        """(samples,) of up to 29 s, at `rate` and within +-1 -> each stream, (frames, width)."""


def layer_stream(layer: int) -> str:
    """The name of an encoder layer's output. Layers count from 1."""
    return f"layer{layer}"


def padded(audio: np.ndarray, rate: int, tail: float = 0) -> np.ndarray:
    """Rounded up to a whole step with silence, and then `tail` seconds more."""
    return np.pad(audio, (0, -len(audio) % round(STEP * rate) + round(tail * rate)))


def first(frames: np.ndarray, share: float) -> np.ndarray:
    """That share of the frames, which leaves out those of the padding."""
    return frames[: max(round(len(frames) * share), 1)]


def export(checkpoint: Checkpoint, layers: Sequence[int], decoder: bool, folder: Path, quantized: bool = True) -> None:
    """Make the folder. Only Whisper has a decoder, and only its products are `quantized` to 8 bits."""
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted attempt left
    folder.mkdir(parents=True)
    if checkpoint.is_whisper:
        from lidkit.frontends.pretrained import whisper_graph

        whisper_graph.export(checkpoint, layers, decoder, quantized, folder)
    else:
        from lidkit.frontends.pretrained import wav2vec2

        wav2vec2.export(checkpoint, layers, folder)


def cached(checkpoint: Checkpoint, layers: Sequence[int], decoder: bool, quantized: bool = True) -> Path:
    """The folder of that network in Hugging Face's cache, exported on first use."""
    from huggingface_hub import constants

    words = [f"v{EDITION}", *map(layer_stream, layers), *[DECODER] * decoder, "int8" if quantized else "float32"]
    folder = Path(constants.HF_ASSETS_CACHE, "lidkit", checkpoint.revision, "-".join(words))
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            export(checkpoint, layers, decoder, Path(temporary, folder.name), quantized)
            with suppress(OSError):  # another process was quicker
                Path(temporary, folder.name).rename(folder)
    return folder


@lru_cache(maxsize=2)
def load(folder: Path, device: str = CPU) -> Network:
    if (folder / GRAPH).exists():
        from lidkit.frontends.pretrained.whisper import Whisper

        return Whisper(folder / GRAPH, device)
    from lidkit.frontends.pretrained.wav2vec2 import Wav2Vec2

    return Wav2Vec2(folder, device)
