"""Training the total-variability matrix in jobs, which share the E-step by utterance and the M-step by Gaussian."""

import itertools
import logging
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.ivector import sizes, variability
from lidkit.frontends.ivector.pooling import IVector, Ubm
from lidkit.frontends.ivector.variability import Accumulators, TotalVariability
from lidkit.frontends.protocol import FrontEnd
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.jobs import em
from lidkit.jobs.step import Step
from lidkit.recipe import statistics
from lidkit.recipe.features import FeatureDir
from lidkit.recipe.speakers import hashed
from lidkit.recipe.statistics import Statistics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    rank: int | None  # None suits the amount of data
    iterations: int
    posterior_scale: float
    ridge: float  # in frames
    seed: int

    def run(
        self, step: Step, ubm: Ubm, features: FeatureDir, data: DataDir, device: str, memory: float, disk: float
    ) -> None:
        """Train on the utterances of `data`, within these limits in bytes on a job's memory and on the disk."""
        longest, rank = self._sizes(ubm, features, data)
        memory, gpu, heard = _require_memory(ubm, rank, memory), devices.is_gpu(device), hashed(features.data)

        def front_end(model: TotalVariability) -> FrontEnd:
            return FrontEnd(ubm.source, IVector(ubm.gmm, model), heard=heard)

        def improve(iteration: int, model: Path) -> tuple[FrontEnd, list[float]]:
            name = f"acc.{iteration}"
            if len(stored) == 1:
                task = model, stored[0], self.iterations - iteration + 1, self.ridge, device
                improved, objectives = step.run(name, _iterate_alone, *task, memory=memory, gpu=gpu)
                return front_end(improved), objectives
            parts = step.map(name, _accumulate, [(model, share, device) for share in stored], memory, gpu)
            edges = np.linspace(0, len(ubm.gmm.weights), len(stored) + 1).astype(int)
            tasks = [
                (parts, range(*ends), self.ridge * self.posterior_scale, device) for ends in itertools.pairwise(edges)
            ]
            pieces, (objective, *_) = zip(*step.map(f"update.{iteration}", _update, tasks, memory, gpu), strict=True)
            return front_end(TotalVariability(np.concatenate(pieces), self.posterior_scale)), [objective]

        with step:
            stored = statistics.store_in_jobs(step, ubm, features, list(data.utt2spk), longest, disk, device)
            if not (first := em.checkpoint(step, 0)).exists():
                shape = (*ubm.gmm.means.shape, rank)
                models.save(first, front_end(TotalVariability.random(shape, self.seed, self.posterior_scale)))
            em.iterate(step, self.iterations, improve)

    def _sizes(self, ubm: Ubm, features: FeatureDir, data: DataDir) -> tuple[int, int]:
        """The frames in the longest piece of an utterance, and the rank."""
        lengths = [len(features[utterance].speech()) for utterance in originals(data)]
        longest, rank = sizes.piece_frames(sum(lengths)), self.rank
        if rank is None:
            count = sum(math.ceil(length / longest) for length in lengths)
            rank = sizes.rank_for(count, len(data.utt2spk) / len(lengths), ubm.gmm.means.size)
            log.info(f"chose {rank} dimensions for {count} utterances")
        return longest, rank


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
    file: Path, share: Statistics, most: int, ridge: float, device: str
) -> tuple[TotalVariability, list[float]]:
    """A lone job has nobody to pass accumulators to, so it does whole iterations until a checkpoint is due."""
    deadline, model, objectives = time.monotonic() + em.QUIET_SECONDS, _load(file), list[float]()
    while len(objectives) < most and (not objectives or time.monotonic() < deadline):
        model, objective = model.improve(share.batches(device), ridge, device)
        objectives.append(objective)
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
