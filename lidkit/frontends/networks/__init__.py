"""Pretrained networks as lidkit runs them: Whisper on ONNX Runtime, and the wav2vec2 family on torch.

Each is exported to a folder with just the weights that it uses.
"""

from typing import Protocol

import numpy as np

DECODER = "decoder"  # (1, width): Whisper's state where it would name the language
TOKENS = "tokens"  # (1, languages): its log-probabilities of its own languages, in the order of `Checkpoint.languages`
GRAPH = "whisper.onnx"  # in a Whisper's folder
STEP = 0.2  # seconds


class Network(Protocol):
    rate: int

    def __call__(self, audio: np.ndarray) -> dict[str, np.ndarray]:
        """(samples,) of up to 29 s, at `rate` and within +-1 -> each output, (frames, width)."""


def layer_stream(layer: int) -> str:
    """The name of an encoder layer's output. Layers count from 1."""
    return f"layer{layer}"


def padded(audio: np.ndarray, rate: int, tail: float = 0) -> np.ndarray:
    """The audio, rounded up to a whole step with silence, and then `tail` seconds more."""
    return np.pad(audio, (0, -len(audio) % round(STEP * rate) + round(tail * rate)))


def first(frames: np.ndarray, share: float) -> np.ndarray:
    """That share of the frames, which leaves out those of the padding."""
    return frames[: max(round(len(frames) * share), 1)]
