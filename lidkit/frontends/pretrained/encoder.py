"""A pretrained network as a source of frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lidkit.features.pieces import Rows, split_at
from lidkit.features.resample import resample
from lidkit.features.sdc import MIN_SPEECH_FRAMES
from lidkit.features.vad import FRAME, mute_loud_moments
from lidkit.frontends.devices import CPU
from lidkit.frontends.pretrained import network
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.network import DECODER, TOKENS
from lidkit.frontends.protocol import Frames, Source, Streams

LAYERS = "pretrained"  # the stream of the layers' frames
FULL_SCALE = 32768
PIECE = 24  # seconds, which divide a long recording's pieces: it is cut alike whether it comes whole or in those


@dataclass(frozen=True)
class Encoder(Source):
    """Its streams are the layers' frames, (frames, layers, width), and one frame each of the decoder and its tokens."""

    checkpoint: Checkpoint
    layers: tuple[int, ...]  # ascending, and counted from 1
    decoder: bool
    sample_rate: int  # audio passes through this rate on its way to the network's, so it has this band
    quantized: bool = True
    weights: Path | None = field(default=None, compare=False, repr=False)  # from `network.export`; None for the cache

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))  # a stored one comes back as a list

    @property
    def streams(self) -> list[str]:
        return [LAYERS] * bool(self.layers) + [DECODER, TOKENS] * self.decoder

    def split(self, samples: Rows) -> list[Rows]:
        length = PIECE * self.sample_rate
        return split_at(samples, range(length, len(samples), length))

    def hear(self, pieces: Iterable[np.ndarray], device: str = CPU) -> Iterator[Streams]:
        folder = self.weights or network.cached(self.checkpoint, self.layers, self.decoder, self.quantized)
        run, nothing = network.load(folder, device), dict.fromkeys(self.streams, Frames(np.empty(0), 0.0))
        for piece in pieces:
            piece, seconds = mute_loud_moments(piece, self.sample_rate)
            if seconds < MIN_SPEECH_FRAMES * FRAME:
                yield nothing
                continue
            outputs = run(resample(piece, self.sample_rate, run.rate) / FULL_SCALE)
            if self.layers:
                outputs[LAYERS] = np.stack([outputs[network.layer_stream(layer)] for layer in self.layers], axis=1)
            finite = all(np.isfinite(outputs[name]).all() for name in self.streams)  # huge samples overflow
            yield {name: Frames(outputs[name], seconds) for name in self.streams} if finite else nothing

    def memory(self) -> float:
        """The weights as read and as laid out for products, and the runtime: torch is the larger."""
        files = list((self.weights or self.checkpoint.folder()).iterdir())
        runtime = 3e8 if any(file.name == network.GRAPH for file in files) else 1.5e9
        return runtime + 3 * sum(file.stat().st_size for file in files if file.suffix in (".bin", ".safetensors"))
