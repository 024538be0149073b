"""What a front end is: a source of frames, and a pooling of those frames into one vector for each segment.

A segment is heard in pieces. Each piece gives a *summary*, (1 + S,): its seconds of speech, then the pooling's
statistics. Summaries add up, so a segment's is the sum of its pieces'.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple, Protocol

import numpy as np

from lidkit.features import pieces
from lidkit.features.long import Long
from lidkit.features.pieces import Rows
from lidkit.frontends.devices import CPU

MAIN = "frames"  # the stream of a source that has only one


class Frames(NamedTuple):
    values: np.ndarray  # (frames, D)
    seconds: float  # of speech; with 0, the values are not used
    times: np.ndarray | None = None  # (frames,) seconds into the piece; None where they cover all of it evenly
    first: int = 0  # how many of the piece's frames came before these

    def between(self, start: float, end: float, duration: float) -> "Frames":
        """Those of a part of a piece that lasts `duration` seconds. A frame that covers more is shared out."""
        count = len(self.values)
        if self.times is not None:
            first, last = np.searchsorted(self.times, [start, end]).tolist()
            return Frames(self.values[first:last], self.seconds * (last - first) / max(count, 1), first=first)
        first = min(round(count * start / duration), count - 1)
        last = max(round(count * end / duration), first + 1)
        return Frames(self.values[first:last], self.seconds * (end - start) / duration, first=first)


Streams = dict[str, Frames]  # all that one pass over a piece of audio gives


class Source:
    """Audio to frames. A subclass is a frozen dataclass, and front ends whose sources are equal share one pass."""

    sample_rate: int

    def frames(self, samples: np.ndarray) -> Frames:
        """Of one piece, (samples,) on the 16-bit scale, which may be empty. Most sources define nothing else."""
        raise NotImplementedError

    def hear(self, pieces: Iterable[np.ndarray], device: str = CPU) -> Iterator[Streams]:
        """Each piece's streams, in order. A source that has several, or works in batches, defines this instead."""
        return ({MAIN: self.frames(piece)} for piece in pieces)

    def split(self, samples: Rows) -> list[Rows]:
        """The pieces that a segment is heard in: at least one."""
        return pieces.split(samples, self.sample_rate)

    @property
    def obstacle(self) -> str:
        """Why these frames cannot be made from audio alone, if they cannot."""
        return ""

    def memory(self) -> float:
        """The bytes that it takes to run."""
        return 0


class Pooling(Protocol):
    """Frames to vectors. It too is a frozen dataclass, of arrays and settings."""

    @property
    def size(self) -> int:
        """S, the length of its statistics."""

    def statistics(self, frames: Frames, device: str) -> np.ndarray:
        """(S,), which add up over the pieces of a segment."""

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        """(segments, S) and (segments,) -> (segments, R)."""

    def describe(self) -> dict[str, int]:
        """Its sizes, for the report."""

    def memory(self) -> float:
        """The bytes that it takes to run."""


@dataclass(frozen=True, eq=False)
class FrontEnd:
    source: Source
    pooling: Pooling
    stream: str = MAIN
    speakers: np.ndarray | None = None  # (speakers,) hashes of the names of those it was trained on, where known

    def summarize(self, streams: Streams, device: str = CPU) -> np.ndarray:
        """One piece's summary."""
        summary, frames = np.zeros(1 + self.pooling.size, np.float32), streams[self.stream]
        if frames.seconds:
            summary[0], summary[1:] = frames.seconds, self.pooling.statistics(frames, device)
        return summary

    def vectors(self, summaries: np.ndarray, device: str = CPU) -> tuple[np.ndarray, np.ndarray]:
        """(segments, 1 + S) -> vectors (segments, R), zero without speech; and seconds of speech (segments,)."""
        seconds = summaries[:, 0].astype(np.float64)
        vectors = self.pooling.vectors(summaries[:, 1:], seconds, device)
        return (vectors * (seconds > 0)[:, None]).astype(np.float32), seconds


def hear_segments(
    source: Source, segments: Iterable[tuple[str, Long]], device: str = CPU
) -> Iterator[tuple[str, Iterable[Streams]]]:
    """Each named segment with the streams of its pieces, which must be used up before the next is taken."""
    waiting: deque[tuple[str, int]] = deque()  # a source that fills batches reads ahead

    def all_pieces() -> Iterator[np.ndarray]:
        for name, samples in segments:
            parts = source.split(samples)
            waiting.append((name, len(parts)))
            yield from map(np.asarray, parts)

    for first in (heard := source.hear(all_pieces(), device)):
        name, count = waiting.popleft()
        yield name, chain([first], islice(heard, count - 1))


def summarize(front_ends: Sequence[FrontEnd], heard: Iterable[Streams], device: str = CPU) -> list[np.ndarray]:
    """One segment's summary for each of several front ends that share a source."""
    totals: list[np.ndarray] = []
    for streams in heard:
        summaries = [front_end.summarize(streams, device) for front_end in front_ends]
        totals = list(map(np.add, totals, summaries)) if totals else summaries
    return totals
