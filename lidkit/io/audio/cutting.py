"""Cutting segments from recordings as they stream by, so that memory follows the segment's length."""

import math
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from lidkit.errors import LidkitError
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
        self._held: deque[tuple[int, np.ndarray]] = deque()  # each block with the index of its first sample
        self._fault: str | None = None

    def cut(self, start: float, end: float | None) -> np.ndarray:
        """The samples from start to end, or as many of them as there are."""
        first, stop = self._index(start), sys.maxsize if end is None else self._index(end)
        while True:
            while self._held and self._held[0][0] + len(self._held[0][1]) <= first:
                self._held.popleft()
            if self.length >= max(stop, first + 1) or not self._advance():
                break
        needed = takewhile(lambda item: item[0] < stop, self._held)
        pieces = [block[max(first - at, 0) : stop - at] for at, block in needed]
        return np.concatenate(pieces or [np.empty(0, np.float32)])

    def overshoot(self, start: float, end: float | None) -> float:
        """By how long the last cut outlasted the recording: infinite if it lay wholly outside."""
        if start and self._index(start) >= self.length:
            return math.inf
        return 0.0 if end is None else max(self._index(end) - self.length, 0) / self._rate

    def _index(self, seconds: float) -> int:
        return round(min(seconds * self._rate, sys.maxsize))

    def _advance(self) -> bool:
        """Read a block, if one is left. Once reading has failed, it fails for every cut that needs more."""
        try:
            block = next(self._blocks, None)
        except LidkitError as error:
            self._fault = str(error)
        if self._fault:
            raise LidkitError(self._fault)
        if block is not None:
            self._held.append((self.length, block))
            self.length += len(block)
        return block is not None
