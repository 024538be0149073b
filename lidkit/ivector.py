"""The total-variability model M = m + Tw: exact i-vectors, and training of T by EM.

C Gaussians, D features, R dimensions. Statistics are (segments, C, 1 + D), as `Ubm.statistics` makes them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lidkit import linalg


@dataclass
class Accumulators:
    second: np.ndarray  # (C, packed R): the sum of count * E[ww']
    cross: np.ndarray  # (C * D, R): the sum of statistics * E[w]'
    prior: np.ndarray  # (packed R,): the sum of E[ww']
    segments: int = 0
    frames: float = 0.0
    gain: float = 0.0  # log-likelihood above the UBM's

    def __iadd__(self, other: "Accumulators") -> "Accumulators":
        for name, value in vars(other).items():
            vars(self)[name] += value
        return self

    @property
    def objective(self) -> float:
        """The gain per frame, which EM raises."""
        return self.gain / self.frames


@dataclass(frozen=True, eq=False)
class TotalVariability:
    loadings: np.ndarray  # (C, D, R): T, in units of the UBM's deviations

    @classmethod
    def random(cls, shape: tuple[int, ...], seed: int) -> "TotalVariability":
        noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        return cls(noise * np.float32(0.1 / np.sqrt(shape[2])))

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    @cached_property
    def _grams(self) -> np.ndarray:
        """(C, packed R): each Gaussian's T'T."""
        grams = np.zeros((len(self.loadings), linalg.packed_size(self.rank)), np.float32)
        linalg.add_grams(grams, self.loadings)
        return grams

    def _posterior_terms(self, statistics: np.ndarray) -> tuple[np.ndarray, ...]:
        """Counts (n, C), sums (n, C * D), and the posteriors' precisions (n, packed R) and linear terms (n, R)."""
        counts, sums = statistics[:, :, 0].copy(), statistics[:, :, 1:].reshape(len(statistics), -1)
        precisions = counts @ self._grams
        precisions[:, linalg.diagonal(self.rank)] += 1
        return counts, sums, precisions, sums @ self.loadings.reshape(-1, self.rank)

    def extract(self, statistics: np.ndarray) -> np.ndarray:
        """The i-vectors, (segments, R): the posterior means of w."""
        *_, precisions, linear = self._posterior_terms(statistics)
        return linalg.solve(precisions, linear[:, None])[0][:, 0]

    def accumulate(self, batches: Iterable[np.ndarray]) -> Accumulators:
        """The E-step."""
        total = Accumulators(
            np.zeros(self._grams.shape, np.float32),
            np.zeros((self.loadings[..., 0].size, self.rank), np.float32),
            np.zeros(self._grams.shape[1]),
        )
        for statistics in batches:
            counts, sums, moments, linear = self._posterior_terms(statistics)
            means, log_determinants = linalg.solve(moments, linear[:, None], invert=True)
            linalg.add_grams(moments, means)  # the covariances become E[ww']
            linalg.add_product(total.second, counts, moments)
            linalg.add_product(total.cross, sums, means[:, 0])
            total.prior += moments.sum(axis=0)
            total.segments += len(statistics)
            total.frames += float(counts.sum(dtype=np.float64))
            total.gain += float((means[:, 0] * linear).sum(dtype=np.float64) - log_determinants.sum()) / 2
        return total

    @classmethod
    def estimate(cls, total: Accumulators, ridge: float = 1e-3) -> "TotalVariability":
        """The M-step, then minimum divergence. `ridge`, in frames, pulls rarely used Gaussians towards zero."""
        rank = total.cross.shape[1]
        cross = total.cross.reshape(len(total.second), -1, rank)
        # Rescale so that the training i-vectors have the unit covariance that their prior claims.
        rescaling = np.linalg.cholesky(linalg.unpack(total.prior / total.segments, rank)).astype(np.float32)
        loadings = np.empty_like(cross)
        for start in range(0, len(cross), 16):
            chunk = slice(start, start + 16)
            second = total.second[chunk].astype(np.float64)
            second[:, linalg.diagonal(rank)] += ridge
            loadings[chunk] = linalg.solve(second, cross[chunk])[0].astype(np.float32) @ rescaling
        return cls(loadings)
