"""Training the total-variability matrix in jobs, which share the E-step by utterance and the M-step by Gaussian."""

import itertools
import logging
import math
import random
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.data.speakers import hashed
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.ivector import sizes, variability
from lidkit.frontends.ivector.pooling import IVector, Ubm
from lidkit.frontends.ivector.schedule import Schedule
from lidkit.frontends.ivector.variability import Accumulators, TotalVariability
from lidkit.frontends.protocol import FrontEnd
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.jobs import em
from lidkit.jobs.step import Step
from lidkit.recipe import statistics
from lidkit.recipe.feature_dirs import FeatureDir
from lidkit.recipe.statistics import Statistics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    rank: int | None  # None suits the amount of data
    iterations: int | None  # from noise; None starts from principal components, and suits the amount of data
    posterior_scale: float
    ridge: float  # in frames
    seed: int

    def run(
        self, step: Step, ubm: Ubm, features: FeatureDir, data: DataDir, device: str, memory: float, disk: float
    ) -> None:
        """Train on the utterances of `data`, within these limits in bytes on a job's memory and on the disk."""
        longest, rank, schedule = self._sizes(ubm, features, data)
        memory, gpu, heard = _require_memory(ubm, rank, memory), devices.is_gpu(device), hashed(features.data)

        def front_end(model: TotalVariability) -> FrontEnd:
            return FrontEnd(ubm.source, IVector(ubm.gmm, model), speakers=heard)

        def improve(objectives: list[float], model: Path) -> tuple[FrontEnd, list[float]]:
            name = f"acc.{(iteration := len(objectives) + 1)}"
            if len(stored) == 1:
                task = model, stored[0], schedule, objectives, self.ridge, device
                improved, objectives = step.run(name, _iterate_alone, *task, memory=memory, gpu=gpu)
                return front_end(improved), objectives
            parts = step.map(name, _accumulate, [(model, share, device) for share in stored], memory, gpu)
            edges = np.linspace(0, len(ubm.gmm.weights), len(stored) + 1).astype(int)
            tasks = [
                (parts, range(*ends), self.ridge * self.posterior_scale, device) for ends in itertools.pairwise(edges)
            ]
            pieces, (objective, *_) = zip(*step.map(f"update.{iteration}", _update, tasks, memory, gpu), strict=True)
            return front_end(TotalVariability(np.concatenate(pieces), self.posterior_scale)), [*objectives, objective]

        def start() -> TotalVariability:
            if self.iterations:
                return TotalVariability.random((*ubm.gmm.means.shape, rank), self.seed, self.posterior_scale)
            task = stored, rank, self.posterior_scale, device
            return step.run("start", _principal, *task, memory=memory, gpu=gpu)

        with step:
            # In any number of shares, the first utterances are then the same fair sample.
            shuffled = random.Random(self.seed).sample(list(data.utt2spk), len(data.utt2spk))
            stored = statistics.store_in_jobs(step, ubm, features, shuffled, longest, disk, device)
            if not (first := em.checkpoint(step, 0)).exists():
                models.save(first, front_end(start()))
            em.iterate(step, schedule.ended, improve)

    def _sizes(self, ubm: Ubm, features: FeatureDir, data: DataDir) -> tuple[int, int, Schedule]:
        """The frames in the longest piece of an utterance, the rank, and the iterations."""
        decisions = (features[utterance].speech() for utterance in originals(data))
        lengths, spoken = zip(*((len(speech), int(speech.sum())) for speech in decisions), strict=True)
        longest, rank = sizes.piece_frames(sum(lengths)), self.rank
        if rank is None:
            count = sum(math.ceil(length / longest) for length in lengths)
            rank = sizes.rank_for(count, len(data.utt2spk) / len(lengths), ubm.gmm.means.size)
            log.info(f"chose {rank} dimensions for {count} utterances")
        if self.iterations:
            return longest, rank, Schedule(self.iterations)
        return longest, rank, Schedule.for_extractor(sum(spoken), ubm.gmm.means.size * rank)


def _principal(shares: list[Statistics], rank: int, posterior_scale: float, device: str) -> TotalVariability:
    pieces = (piece for share in shares for batch in share.batches(device) for piece in batch)
    return TotalVariability.principal(pieces, sizes.START, rank, posterior_scale)


def _load(model: Path) -> TotalVariability:
    pooling = models.load(model, FrontEnd).pooling
    assert isinstance(pooling, IVector)
    return pooling.variability


def _accumulate(model: Path, share: Statistics, device: str) -> Accumulators:
    return _load(model).accumulate(share.batches(device), device)


def _update(results: Iterable[Accumulators], gaussians: range, ridge: float, device: str) -> tuple[np.ndarray, float]:
    """Some Gaussians' new loadings, and the objective. Only their part of each job's accumulators is read."""
    parts = list(results)
    return variability.maximize(parts, gaussians, ridge, device), variability.objective(parts)


def _iterate_alone(
    file: Path, share: Statistics, schedule: Schedule, objectives: list[float], ridge: float, device: str
) -> tuple[TotalVariability, list[float]]:
    """A lone job has nobody to pass accumulators to, so it does whole iterations until a checkpoint is due."""
    deadline, model = time.monotonic() + em.QUIET_SECONDS, _load(file)
    while True:
        model, objective = model.improve(share.batches(device), ridge, device)
        if schedule.ended(objectives := [*objectives, objective]) or time.monotonic() > deadline:
            return model, objectives


def _require_memory(ubm: Ubm, rank: int, limit: float) -> float:
    """The bytes that a job needs. Refuses now, and not hours in, if that is over the limit."""
    gaussians, dim = ubm.gmm.means.shape
    needed = sizes.training_bytes(gaussians, dim, rank)
    if needed > limit:
        fitting = [r for r in range(10, rank, 10) if sizes.training_bytes(gaussians, dim, r) <= limit]
        remedy = f"--ivector-dim {fitting[-1]} would fit" if fitting else "Use fewer Gaussians"
        raise LidkitError(
            f"{gaussians} Gaussians and {rank} dimensions need about {needed / 2**30:.1f} GB of memory a job, and "
            f"the limit is {limit / 2**30:.1f} GB. {remedy}; or raise --max-memory if jobs may have more."
        )
    return needed
