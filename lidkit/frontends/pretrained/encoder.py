"""A pretrained network as a source of frames."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lidkit.features.resample import resample
from lidkit.features.sdc import MIN_SPEECH_FRAMES
from lidkit.features.vad import FRAME, mute_loud_moments
from lidkit.frontends.devices import CPU
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.protocol import Frames, Source, Streams

LAYERS, DECODER, TOKENS = "pretrained", "decoder", "tokens"  # the streams of one pass
FULL_SCALE = 32768
PIECE = 24  # seconds, which divide a long recording's pieces: it is cut alike whether it comes whole or in those
WAITING = 600  # seconds of audio that a GPU gathers, to make batches of the pieces of each length


@dataclass(frozen=True)
class Encoder(Source):
    """Its streams are the layers' frames, (frames, layers, width), and one frame each of the decoder and its tokens."""

    checkpoint: Checkpoint
    layers: tuple[int, ...]  # ascending, and counted from 1
    decoder: bool
    sample_rate: int  # audio passes through this rate on its way to the network's, so it has this band

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))  # a stored one comes back as a list

    @property
    def streams(self) -> list[str]:
        return [LAYERS, DECODER, TOKENS] if self.decoder else [LAYERS]

    def split(self, samples: np.ndarray) -> list[np.ndarray]:
        length = PIECE * self.sample_rate
        return np.split(samples, range(length, len(samples), length))

    def hear(self, pieces: Iterable[np.ndarray], device: str = CPU) -> Iterator[Streams]:
        self.checkpoint.folder()  # which says so if torch is missing
        from lidkit.frontends.pretrained import networks

        network = networks.load(self.checkpoint, self.layers, self.decoder, device)
        for group in _groups(pieces, 0 if device == CPU else WAITING * self.sample_rate):
            heard = [dict.fromkeys(self.streams, Frames(np.empty(0), 0.0))] * len(group)
            batches = defaultdict(list)
            for place, piece in enumerate(group):
                piece, seconds = mute_loud_moments(piece, self.sample_rate)
                if seconds >= MIN_SPEECH_FRAMES * FRAME:
                    audio = resample(piece, self.sample_rate, network.rate) / FULL_SCALE
                    batches[network.padded_length(len(audio))].append((place, seconds, audio))
            for batch in batches.values():
                for (place, seconds, _), outputs in zip(batch, network([audio for *_, audio in batch]), strict=True):
                    if all(np.isfinite(output).all() for output in outputs):  # far beyond full scale, they overflow
                        heard[place] = {n: Frames(o, seconds) for n, o in zip(self.streams, outputs, strict=True)}
            yield from heard

    def memory(self) -> float:
        return self.checkpoint.memory()


def _groups(pieces: Iterable[np.ndarray], samples: int) -> Iterator[list[np.ndarray]]:
    """Runs of pieces that hold about that many samples."""
    group, count = [], 0
    for piece in pieces:
        group.append(piece)
        if (count := count + len(piece)) >= samples:
            yield group
            group, count = [], 0
    yield group
