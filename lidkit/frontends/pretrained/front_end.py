"""From samples to vectors, through a pretrained encoder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lidkit.features.resample import resample
from lidkit.features.sdc import MIN_SPEECH_FRAMES
from lidkit.features.vad import mute_loud_moments
from lidkit.frontends.devices import CPU
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.io import models

if TYPE_CHECKING:
    from lidkit.frontends.pretrained.networks import Network

LAYERS, DECODER, TOKENS = "pretrained", "decoder", "tokens"  # the front ends that one pass serves
FULL_SCALE = 32768
FRAME = 0.01  # seconds, as are the next three
PIECE = 24  # divides the stretches that `identify` reads, so that it cuts a long recording as the recipe does
BATCH = 400  # of audio in one pass on a GPU
WAITING = 4000  # of audio that may wait for a batch to fill


@dataclass(frozen=True)
class Encoder:
    """Segments to summaries, (1 + D,): the seconds of speech, then the embedding times those seconds."""

    checkpoint: Checkpoint
    layers: tuple[int, ...]  # ascending, and counted from 1
    decoder: bool
    sample_rate: int  # audio passes through this rate on its way to the network's, so it has this band
    width: int  # of a layer, and of the decoder's state
    tokens: int  # the number of Whisper's languages

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))  # a stored one comes back as a list

    def columns(self, layer: int) -> slice:
        """Where a layer's mean and deviation lie in an embedding."""
        start = 2 * self.width * self.layers.index(layer)
        return slice(start, start + 2 * self.width)

    def parts(self) -> dict[str, slice]:
        """Where each front end's share of an embedding lies."""
        end = self.columns(self.layers[-1]).stop
        decoded = {DECODER: slice(end, end + self.width), TOKENS: slice(end + self.width, self.size)}
        return {LAYERS: slice(0, end)} | (decoded if self.decoder else {})

    @property
    def size(self) -> int:
        return self.columns(self.layers[-1]).stop + self.decoder * (self.width + self.tokens)

    def summarize(
        self, segments: Iterable[tuple[str, np.ndarray]], device: str = CPU
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Named (samples,) on the 16-bit scale -> their summaries, in the same order."""
        queue = _Queue(self._network(device), 0 if device == CPU else BATCH)  # a CPU gains nothing by batches
        summaries, length = {}, PIECE * self.sample_rate
        for name, samples in segments:
            summaries[name] = np.zeros(1 + self.size)
            for piece in np.split(samples, range(length, len(samples), length)):
                heard, seconds = mute_loud_moments(piece, self.sample_rate)
                if seconds >= MIN_SPEECH_FRAMES * FRAME:  # less is too little to tell anything by
                    audio = resample(heard, self.sample_rate, queue.network.rate) / FULL_SCALE
                    queue.add(audio, seconds, summaries[name])
            if not 0 < queue.waiting < WAITING or len(summaries) > WAITING:
                queue.flush()
                yield from summaries.items()
                summaries = {}
        queue.flush()
        yield from summaries.items()

    def _network(self, device: str) -> "Network":
        self.checkpoint.folder()  # which says so if torch is missing
        from lidkit.frontends.pretrained import networks

        return networks.load(self.checkpoint, self.layers, self.decoder, device)


class _Queue:
    """Pieces wait here for others of their length, and are then added to their segments' summaries."""

    def __init__(self, network: "Network", batch_seconds: float) -> None:
        self.network, self._batch_samples = network, batch_seconds * network.rate
        self._batches: dict[int, list[tuple[np.ndarray, float, np.ndarray]]] = defaultdict(list)

    @property
    def waiting(self) -> float:
        """In seconds of audio."""
        return sum(length * len(batch) for length, batch in self._batches.items()) / self.network.rate

    def add(self, audio: np.ndarray, seconds: float, summary: np.ndarray) -> None:
        length = self.network.padded_length(len(audio))
        self._batches[length].append((audio, seconds, summary))
        if length * len(self._batches[length]) >= self._batch_samples:
            self._run(length)

    def flush(self) -> None:
        for length in list(self._batches):
            self._run(length)

    def _run(self, length: int) -> None:
        batch = self._batches.pop(length)
        for (_, seconds, summary), embedding in zip(batch, self.network([piece[0] for piece in batch]), strict=True):
            if np.isfinite(embedding).all():  # samples far beyond full scale overflow
                summary += seconds * np.append(1.0, embedding)


def embeddings(summaries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(segments, 1 + D) -> means over each segment's speech (segments, D), and its seconds (segments,)."""
    seconds = summaries[:, 0]
    return summaries[:, 1:] / np.maximum(seconds, FRAME)[:, None], seconds


@dataclass(frozen=True, eq=False)
class Pretrained:
    """The front end: one part of the encoder's embedding, standardised."""

    encoder: Encoder
    part: str
    mean: np.ndarray  # (R,)
    deviation: np.ndarray  # (R,)

    @classmethod
    def of(cls, encoder: Encoder, part: str, mean: np.ndarray, deviation: np.ndarray) -> "Pretrained":
        """Language scores stay log-probabilities, which is what their back end reads."""
        return cls(encoder, part, *((np.zeros_like(mean), np.ones_like(mean)) if part == TOKENS else (mean, deviation)))

    @property
    def sample_rate(self) -> int:
        return self.encoder.sample_rate

    def summarize(self, samples: np.ndarray) -> np.ndarray:
        """(samples,) -> (1 + D,). Those of a long recording's pieces add up."""
        return _shared_summary(self.encoder, samples.astype(np.float32, copy=False).tobytes()).copy()

    def vectors(self, summaries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(segments, 1 + D) -> vectors (segments, R), and seconds of speech (segments,)."""
        means, seconds = embeddings(summaries)
        vectors = (means[:, self.encoder.parts()[self.part]] - self.mean) / self.deviation
        return (vectors * (seconds > 0)[:, None]).astype(np.float32), seconds


def front_end_file(folder: Path, part: str) -> Path:
    """Where a training step's folder keeps that front end. A model names each after the folder that it lies in."""
    return (folder if part == LAYERS else folder / part) / models.FINAL


@lru_cache(maxsize=1)
def _shared_summary(encoder: Encoder, samples: bytes) -> np.ndarray:
    """A model's front ends are asked about the same samples in turn, and one pass serves them all."""
    return dict(encoder.summarize([("", np.frombuffer(samples, np.float32))]))[""]
