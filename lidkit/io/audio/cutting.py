"""Cutting segments from recordings as they stream by, in constant memory."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.long import Long, blocks_of, joined
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.wavscp import parse_entry


def by_recording(data: DataDir) -> Iterator[tuple[str, list[str]]]:
    """The utterances of each recording, in order of start. The sides of a call follow each other."""
    members: dict[str, list[str]] = defaultdict(list)
    for utterance in data.utt2spk:
        members[data.segment(utterance).recording].append(utterance)
    files: dict[object, list[str]] = defaultdict(list)
    for recording in members:
        source = parse_entry(data.wav[recording]) if data.wav[recording].endswith("|") else None
        files[source.path if source else recording].append(recording)
    for sides in files.values():
        for recording in sides:
            yield recording, sorted(members[recording], key=lambda utterance: data.segment(utterance).start)


class Cutter:
    """Cuts one recording. Times are in seconds, and no cut may start before the one before it."""

    def __init__(self, blocks: Iterator[np.ndarray], rate: int) -> None:
        self.length = 0  # samples read so far
        self._blocks = blocks
        self._rate = rate
        self._held: Long = np.empty(0, np.float32)  # the last of them, from the last cut's start
        self._fault: str | None = None
        self._ended = False

    def cut(self, start: float, end: float | None) -> Long:
        """The samples from start to end, or as many of them as there are."""
        first, stop = self._index(start), sys.maxsize if end is None else self._index(end)
        self._held, needed = self._held[first - self.length + len(self._held) :], max(stop, first + 1)
        if self.length < needed and not self._ended:
            self._held = joined(chain(blocks_of(self._held), self._read(first, needed)))
        if self.length < needed and self._fault:
            raise LidkitError(self._fault)
        return self._held[: max(stop - first, 0)]

    def overshoot(self, start: float, end: float | None) -> float:
        """By how long the last cut outlasted the recording: infinite if it lay wholly outside."""
        if start and self._index(start) >= self.length:
            return math.inf
        return 0.0 if end is None else max(self._index(end) - self.length, 0) / self._rate

    def _index(self, seconds: float) -> int:
        return round(min(seconds * self._rate, sys.maxsize))

    def _read(self, first: int, stop: int) -> Iterator[np.ndarray]:
        """Further blocks, without what lies before sample `first`, until sample `stop` is reached."""
        try:
            for block in self._blocks:
                at, self.length = self.length, self.length + len(block)
                if self.length > first:
                    yield block[max(first - at, 0) :]
                if self.length >= stop:
                    return
        except LidkitError as error:
            self._fault = str(error)  # of every cut that needs more
        self._ended = True
