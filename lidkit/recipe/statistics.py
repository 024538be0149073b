"""The statistics that every iteration of extractor training reads: from disk as far as they fit, then made afresh."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.pieces import split_at
from lidkit.frontends import devices
from lidkit.frontends.ivector import sizes
from lidkit.frontends.ivector.pooling import Ubm
from lidkit.io.files import atomic
from lidkit.jobs.step import Step
from lidkit.recipe.feature_dirs import FeatureDir, StoredFeatures


def _pieces(ubm: Ubm, utterances: Iterable[StoredFeatures], longest: int, device: str) -> Iterator[np.ndarray]:
    """(C, 1 + D) for each piece that has speech. An utterance is divided evenly into pieces of up to `longest`."""
    for stored in utterances:
        cepstra, speech = stored.open()
        count = math.ceil(len(cepstra) / longest) or 1
        edges = [len(cepstra) * number // count for number in range(1, count)]
        for piece in zip(split_at(cepstra, edges), split_at(speech, edges), strict=True):
            if (statistics := ubm.gmm.statistics(ubm.source.stack(*piece).values, device))[:, 0].any():
                yield statistics


@dataclass(frozen=True)
class Statistics:
    """Those of one job's share of the utterances."""

    ubm: Ubm
    file: Path
    count: int  # of the pieces in the file
    rest: list[StoredFeatures]  # the utterances that did not fit
    longest: int  # frames in a piece

    def batches(self, device: str) -> Iterator[np.ndarray]:
        """(n, C, 1 + D), each in the memory of the one before."""
        gaussians, dim = self.ubm.gmm.means.shape
        buffer = np.empty((sizes.batch_for(self.count + len(self.rest)), gaussians, 1 + dim), np.float32)
        fresh = _pieces(self.ubm, self.rest, self.longest, device)
        with self.file.open("rb") as file:
            while True:
                filled = file.readinto(buffer.data) // buffer[0].nbytes
                for statistics in itertools.islice(fresh, len(buffer) - filled):
                    buffer[filled] = statistics
                    filled += 1
                if not filled:
                    return
                yield buffer[:filled]


def _store(ubm: Ubm, share: list[StoredFeatures], longest: int, out: Path, room: float, device: str) -> Statistics:
    """Write the statistics of one utterance after another, until they pass `room` bytes."""
    waiting, count = iter(share), 0
    with atomic(out) as temporary, temporary.open("wb") as file:
        while file.tell() <= room and (stored := next(waiting, None)):
            for statistics in _pieces(ubm, [stored], longest, device):
                file.write(statistics.data)
                count += 1
    return Statistics(ubm, out, count, list(waiting), longest)


def store_in_jobs(
    step: Step, ubm: Ubm, features: FeatureDir, utterances: list[str], longest: int, room: float, device: str
) -> list[Statistics]:
    shares = [[features[utterance] for utterance in share] for share in step.shards(utterances)]
    files = [step.scratch / f"statistics.{job}" for job in range(len(shares))]
    tasks = [(ubm, share, longest, file, room / len(shares), device) for share, file in zip(shares, files, strict=True)]
    step.shared.append((step.scratch, "statistics.*"))
    stored = list(step.map("statistics", _store, tasks, 400e6, devices.is_gpu(device), devices.LIBRARIES))
    if not any(share.count for share in stored):
        raise LidkitError(f"{features.path / 'vad.scp'} marks no speech. Run steps/make_mfcc.py again.")
    return stored
