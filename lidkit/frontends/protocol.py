"""What a front end is: a source of frames, and a pooling of those frames into one vector for each segment.

A segment goes through its source in pieces. Each piece gives *sufficient statistics*, (1 + S,): its seconds of speech,
and then what the pooling gathers from its frames. They add up, so a segment's are the sum of its pieces'.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from lidkit.features import long
from lidkit.features.long import Long, Rows
from lidkit.frontends.devices import CPU

MAIN = "frames"  # the stream that every source has, unless it is asked for others alone


class Frames(NamedTuple):
    """What a source makes of one piece of audio."""

    values: np.ndarray  # (frames, D)
    seconds: float  # of speech; with 0, the values are not used
    times: np.ndarray | None = None  # (frames,) seconds into the piece; None where they cover all of it evenly
    first: int = 0  # how many of the piece's frames came before these
    layers: int = 0  # how many of a network's layers lie side by side in a frame; 0 for other features

    def between(self, start: float, end: float, duration: float) -> "Frames":
        """The frames of a part of a piece that lasts `duration` seconds. A frame that covers more is shared out."""
        count = len(self.values)
        if self.times is not None:
            first, last = np.searchsorted(self.times, [start, end]).tolist()
            share = (last - first) / max(count, 1)
        else:
            first = min(round(count * start / duration), count - 1)
            last, share = max(round(count * end / duration), first + 1), (end - start) / duration
        return Frames(self.values[first:last], self.seconds * share, first=first, layers=self.layers)

    def by_layer(self) -> np.ndarray:
        """The values as (frames, layers, width)."""
        return self.values.reshape(len(self.values), self.layers or 1, -1)


Streams = dict[str, Frames]  # all that one pass over a piece of audio gives


class Source:
    """Audio to frames. A subclass is a frozen dataclass, and front ends whose sources are equal share one pass.

    Most define only `frames`. An utterance is analysed, cut into segments, split into pieces, and forwarded.
    """

    sample_rate: int
    cache_type: ClassVar[type] = np.float32  # in which a training sample's frames wait on disk

    def frames(self, samples: np.ndarray) -> Frames:
        """The frames of one piece, (samples,) on the 16-bit scale, which may be empty."""
        raise NotImplementedError

    def analyse(self, samples: Long) -> Any:
        """The rows that an utterance's segments are cut from: its samples, or features that all its cuts share."""
        return samples

    @property
    def row_rate(self) -> float:
        """How many of those rows make a second."""
        return self.sample_rate

    def split(self, rows: Rows) -> list[Rows]:
        """The pieces of a segment's rows. There is at least one."""
        return long.split(rows, self.row_rate)

    def forward(self, piece: Any, device: str = CPU) -> Streams:
        """Each stream's frames, from the rows of one piece."""
        return {MAIN: self.frames(np.asarray(piece))}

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
        """One piece's (S,) statistics, which add up over the pieces of a segment."""

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        """(segments, S) statistics and (segments,) seconds of speech -> (segments, R)."""

    def describe(self) -> dict[str, int]:
        """Its sizes for the report: any of Features, Gaussians and Vector."""
        return {}

    def memory(self) -> float:
        """The bytes that it takes to run."""
        return 0


def sufficient_statistics(pooling: Pooling, frames: Frames, device: str = CPU) -> np.ndarray:
    """One piece's (1 + S,), which are zero without speech."""
    statistics = np.zeros(1 + pooling.size, np.float32)
    if frames.seconds:
        statistics[0], statistics[1:] = frames.seconds, pooling.statistics(frames, device)
    return statistics


def statistics_key(pooling: Pooling) -> Hashable:
    """Poolings that gather the same statistics have equal values of `statistics_key`, so that one pass serves all."""
    return getattr(pooling, "statistics_key", id(pooling))


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """A source, and the pooling of one of its streams."""

    source: Source
    pooling: Pooling
    stream: str = MAIN
    speakers: np.ndarray | None = None  # (speakers,) hashes of the names of those it was trained on, where known
    supervised: bool = False  # whether the pooling learnt from their labels

    @cached_property
    def statistics_key(self) -> Hashable:
        return self.source, self.stream, statistics_key(self.pooling)

    def vectors(self, statistics: np.ndarray, device: str = CPU) -> tuple[np.ndarray, np.ndarray]:
        """(segments, 1 + S) -> vectors (segments, R), zero without speech; and seconds of speech (segments,)."""
        seconds = statistics[:, 0].astype(np.float64)
        vectors = self.pooling.vectors(statistics[:, 1:], seconds, device)
        return (vectors * (seconds > 0)[:, None]).astype(np.float32), seconds


class Sample(Sequence[Frames]):
    """The training segments that a pooling is fitted to: the frames of each, with its language and its speaker.

    The frames are read from disk each time that they are taken, so a pooling need not hold them all.
    """

    def __init__(self, read: Callable[[int], Frames], languages: Sequence[str], speakers: Sequence[str]) -> None:
        self._read, self._labels = read, np.unique(languages, return_inverse=True)[1]
        self._statistics: dict[Hashable, tuple[Pooling, np.ndarray]] = {}  # a pooling is held, so its id stays its own
        self.speakers = np.unique(speakers, return_inverse=True)[1]  # (segments,), numbered from 0
        self.labels_read = False

    def __len__(self) -> int:
        return len(self.speakers)

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        return list(map(self._read, places)) if isinstance(index, slice) else self._read(places)

    @property
    def labels(self) -> np.ndarray:
        """(segments,) languages, numbered from 0. A pooling that takes them is not asked to judge them later."""
        self.labels_read = True
        return self._labels

    def statistics(self, pooling: Pooling) -> np.ndarray:
        """Each segment's sufficient statistics, (segments, 1 + S)."""
        if (key := statistics_key(pooling)) not in self._statistics:
            rows = (sufficient_statistics(pooling, frames) for frames in self)
            self._statistics[key] = pooling, np.fromiter(rows, np.dtype((np.float32, (1 + pooling.size,))), len(self))
        return self._statistics[key][1]
