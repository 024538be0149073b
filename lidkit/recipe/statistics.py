"""The statistics that every iteration of extractor training reads: from disk as far as they fit, then made afresh."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.frontends.ivector import sizes
from lidkit.frontends.ivector.ubm import Ubm
from lidkit.io.files import atomic
from lidkit.recipe.features import Stored


def _pieces(ubm: Ubm, utterances: Iterable[Stored], longest: int, device: str) -> Iterator[np.ndarray]:
    """(C, 1 + D) for each piece that has speech. An utterance is divided evenly into pieces of up to `longest`."""
    for stored in utterances:
        cepstra, speech = stored.read()
        count = math.ceil(len(cepstra) / longest) or 1
        for piece in zip(np.array_split(cepstra, count), np.array_split(speech, count), strict=True):
            if (statistics := ubm.statistics(*piece, device))[:, 0].any():
                yield statistics


@dataclass(frozen=True)
class Statistics:
    """Those of one job's share of the utterances."""

    file: Path
    count: int  # of the pieces in the file
    rest: list[Stored]  # the utterances that did not fit
    longest: int  # frames in a piece

    def batches(self, ubm: Ubm, device: str) -> Iterator[np.ndarray]:
        """(n, C, 1 + D), each in the memory of the one before."""
        gaussians, dim = ubm.gmm.means.shape
        buffer = np.empty((sizes.batch_for(self.count + len(self.rest)), gaussians, 1 + dim), np.float32)
        fresh = _pieces(ubm, self.rest, self.longest, device)
        with self.file.open("rb") as file:
            while True:
                filled = file.readinto(buffer.data) // buffer[0].nbytes
                for statistics in itertools.islice(fresh, len(buffer) - filled):
                    buffer[filled] = statistics
                    filled += 1
                if not filled:
                    return
                yield buffer[:filled]


def store(ubm: Ubm, share: list[Stored], longest: int, out: Path, room: float, device: str) -> Statistics:
    """Write the statistics of one utterance after another, until they pass `room` bytes."""
    waiting, count = iter(share), 0
    with atomic(out) as temporary, temporary.open("wb") as file:
        while file.tell() <= room and (stored := next(waiting, None)):
            for statistics in _pieces(ubm, [stored], longest, device):
                file.write(statistics.data)
                count += 1
    return Statistics(out, count, list(waiting), longest)
