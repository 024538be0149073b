"""The training of an i-vector extractor, whatever its frames: how EM starts, goes on, and ends.

benchmarks/ivector_training.py measures what these rules give up against the papers' training.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from lidkit.frontends.devices import CPU
from lidkit.frontends.ivector import sizes
from lidkit.frontends.ivector.variability import Accumulators, TotalVariability, maximize, objective

POSTERIOR_SCALE, RIDGE = 0.3, 1000.0  # the defaults
MOST_ITERATIONS = 10
TOLERANCE = 0.01  # EM ends once its objective rises by less than this share of itself


@dataclass(frozen=True)
class Trainer:
    shape: tuple[int, ...]  # of the matrix: Gaussians C, features D and rank R
    speech_frames: float  # to learn from, without those of perturbed copies
    iterations: int | None = None  # from noise; None starts from principal components, and suits the amount of speech
    posterior_scale: float = POSTERIOR_SCALE
    ridge: float = RIDGE  # in frames
    seed: int = 0

    def start(self, statistics: Iterable[np.ndarray]) -> TotalVariability:
        """The model that EM starts from, given each segment's (C, 1 + D) in a random order."""
        if self.iterations:
            return TotalVariability.random(self.shape, self.seed, self.posterior_scale)
        return TotalVariability.principal(statistics, sizes.START, self.shape[2], self.posterior_scale)

    def ended(self, objectives: Sequence[float]) -> bool:
        """Whether EM has done enough, given each E-step's objective so far."""
        if self.iterations:
            return len(objectives) >= self.iterations
        if self.speech_frames < math.prod(self.shape):  # with less than a frame for each number, more only fit noise
            return len(objectives) >= 1
        settled = len(objectives) > 1 and objectives[-1] - objectives[-2] < TOLERANCE * abs(objectives[-1])
        return settled or len(objectives) >= MOST_ITERATIONS

    def update(self, parts: Sequence[Accumulators], gaussians: range, device: str = CPU) -> np.ndarray:
        """The M-step for some of the Gaussians, from the E-steps on all the shards: their loadings, (len, D, R)."""
        return maximize(parts, gaussians, self.ridge * self.posterior_scale, device)

    def iterate(
        self,
        model: TotalVariability,
        batches: Callable[[], Iterable[np.ndarray]],
        objectives: Sequence[float] = (),
        device: str = CPU,
        seconds: float = math.inf,
    ) -> tuple[TotalVariability, list[float]]:
        """Whole iterations over (segments, C, 1 + D) batches, until EM ends or that time has passed."""
        deadline, objectives = time.monotonic() + seconds, list(objectives)
        while True:
            parts = [model.accumulate(batches(), device)]
            model = TotalVariability(self.update(parts, range(self.shape[0]), device), self.posterior_scale)
            objectives.append(objective(parts))
            del parts  # before the next are made
            if self.ended(objectives) or time.monotonic() > deadline:
                return model, objectives

    def fit(self, statistics: np.ndarray) -> TotalVariability:
        """All of the training in this process, on (segments, C, 1 + D)."""
        order = np.random.default_rng(self.seed).permutation(len(statistics))
        batches = np.split(statistics, range(sizes.BATCH, len(statistics), sizes.BATCH))
        return self.iterate(self.start(statistics[row] for row in order), lambda: batches)[0]
