"""The total-variability model M = m + Tw: exact i-vectors, and training of T by EM.

C Gaussians, D features, R dimensions. Statistics are (segments, C, 1 + D), as `Gmm.statistics` makes them.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice

import numpy as np

from lidkit.frontends import devices
from lidkit.frontends.devices import CPU, Array
from lidkit.frontends.devices.blas import packed_places

SOLVED_TOGETHER = 16  # Gaussians at a time, where all at once would take much memory
MIN_RIDGE = 1e-3  # keeps a Gaussian that no frame chose solvable
ROUNDING = 1e-4  # of the diagonal: keeps one that a single segment chose positive definite in float32


@dataclass
class Accumulators:
    second: np.ndarray  # (C, packed R): the sum of count * E[ww']
    cross: np.ndarray  # (C, D, R): the sum of statistics * E[w]'
    prior: np.ndarray  # (packed R,): the sum of E[ww']
    segments: int
    frames: float
    gain: float  # log-likelihood above the UBM's


@dataclass(frozen=True, eq=False)
class TotalVariability:
    loadings: np.ndarray  # (C, D, R): T, in units of the UBM's deviations
    posterior_scale: float = 1.0  # what a frame counts for: below 1 allows for neighbours being alike

    @classmethod
    def random(cls, shape: tuple[int, ...], seed: int, posterior_scale: float = 1.0) -> "TotalVariability":
        noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        noise *= 0.1 / math.sqrt(shape[2])
        return cls(noise, posterior_scale)

    @classmethod
    def principal(
        cls, statistics: Iterable[np.ndarray], size: int, rank: int, posterior_scale: float = 1.0
    ) -> "TotalVariability":
        """From the principal components of up to `size` segments' (C, 1 + D), which is close to where EM ends."""
        from scipy.linalg import eigh

        rows, counts, seen = np.empty(0), np.zeros(1, np.float32), 0
        for seen, segment in enumerate(islice(statistics, size), 1):
            rows = rows if seen > 1 else np.empty((size, segment[:, 1:].size), np.float32)
            rows[seen - 1] = (segment[:, 1:] / np.sqrt(segment[:, :1] + MIN_RIDGE)).ravel()
            counts = counts + (segment[:, :1] + MIN_RIDGE)
        rows, mixtures = rows[:seen], np.zeros((seen, rank), np.float32)  # fewer segments than the rank leave zeros
        mixtures[:, :seen] = eigh(rows @ rows.T, subset_by_index=(max(seen - rank, 0), seen - 1))[1][:, ::-1]
        loadings = (rows.T @ mixtures).reshape(len(counts), -1, rank)
        loadings /= np.sqrt(counts)[:, None]
        return cls(loadings, posterior_scale)

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    @cached_property
    def _placed(self) -> dict[str, tuple[Array, Array]]:
        return {}

    def _tables(self, on: str) -> tuple[Array, Array]:
        """On a device: T as (C * D, R), and each Gaussian's T'T, (C, packed R)."""
        if on not in self._placed:
            device = devices.get(on)
            loadings = device.array(self.loadings)
            grams = device.zeros(len(loadings), self.rank * (self.rank + 1) // 2)
            device.add_grams(grams, loadings)
            self._placed[on] = loadings.reshape(-1, self.rank), grams
        return self._placed[on]

    def _sums(self, statistics: Array) -> Array:
        """The scaled first-order statistics of n segments, (n, C * D)."""
        return (statistics[:, :, 1:] * self.posterior_scale).reshape(len(statistics), -1)

    def _precisions(self, counts: Array, device: str) -> Array:
        """The posteriors' precisions, (n, packed R), from (n, C) counts that are already scaled."""
        precisions = counts @ self._tables(device)[1]
        precisions[:, _diagonal(self.rank, device)] += 1
        return precisions

    def extract(self, statistics: np.ndarray, device: str = CPU) -> np.ndarray:
        """The i-vectors, (segments, R): the posterior means of w."""
        ops = devices.get(device)
        placed = ops.array(statistics)
        linear = self._sums(placed) @ self._tables(device)[0]
        precisions = self._precisions(placed[:, :, 0] * self.posterior_scale, device)
        return ops.numpy(ops.solve(precisions, linear[:, None])[0][:, 0])

    def extract_without_tables(self, statistics: np.ndarray) -> np.ndarray:
        """One segment's i-vector, (C, 1 + D) -> (R,). This is several times slower, but has nothing to prepare."""
        statistics = statistics * self.posterior_scale
        precision, roots = np.eye(self.rank), np.sqrt(statistics[:, :1, None])
        for start in range(0, len(roots), SOLVED_TOGETHER):
            chunk = slice(start, start + SOLVED_TOGETHER)
            weighted = (self.loadings[chunk] * roots[chunk]).reshape(-1, self.rank)
            precision += weighted.T @ weighted
        linear = statistics[:, 1:].ravel() @ self.loadings.reshape(-1, self.rank)
        return np.linalg.solve(precision, linear).astype(np.float32)

    def accumulate(self, batches: Iterable[np.ndarray], device: str = CPU) -> Accumulators:
        """The E-step, over batches of (segments, C, 1 + D) statistics."""
        ops = devices.get(device)
        cross, second = (ops.zeros(*table.shape) for table in self._tables(device))
        prior, segments, frames, gain = np.zeros(second.shape[1]), 0, 0.0, 0.0
        for statistics in batches:
            placed = ops.array(statistics)
            counts, sums = placed[:, :, 0] * self.posterior_scale, self._sums(placed)
            moments, linear = self._precisions(counts, device), sums @ self._tables(device)[0]
            means, log_determinants = ops.solve(moments, linear[:, None], invert=True)
            ops.add_grams(moments, means)  # the covariances become E[ww']
            ops.add_product(second, counts, moments)
            ops.add_product(cross, sums, means[:, 0])
            prior += ops.numpy(moments.sum(0))
            segments += len(statistics)
            frames += float(counts.sum())
            gain += float(((means[:, 0] * linear).sum(1) - log_determinants).sum()) / 2
            del statistics, placed, sums, moments  # before the next batch's are made
        cross = ops.numpy(cross).reshape(self.loadings.shape)
        return Accumulators(ops.numpy(second), cross, prior, segments, frames, gain)


def objective(parts: Sequence[Accumulators]) -> float:
    """The gain per frame, which EM raises."""
    return sum(part.gain for part in parts) / sum(part.frames for part in parts)


def maximize(parts: Sequence[Accumulators], gaussians: range, ridge: float = 0.0, device: str = CPU) -> np.ndarray:
    """The M-step, then minimum divergence, from the sum of `parts`: these Gaussians' loadings, (len, D, R).

    `ridge` is a count, already scaled, of frames with no evidence that pull each Gaussian's T towards 0.
    """
    ops, (_, dim, rank) = devices.get(device), parts[0].cross.shape
    # Rescale so that the training i-vectors have the unit covariance that their prior claims.
    prior = reduce(np.add, (part.prior for part in parts)) / sum(part.segments for part in parts)
    rescaling = ops.array(np.linalg.cholesky(prior[packed_places(rank)]).astype(np.float32))
    loadings, diagonal = np.empty((len(gaussians), dim, rank), np.float32), _diagonal(rank, device)
    for start in range(0, len(gaussians), SOLVED_TOGETHER):
        some = gaussians[start : start + SOLVED_TOGETHER]
        chunk = slice(some.start, some.stop)
        second = ops.array(reduce(np.add, (part.second[chunk] for part in parts[1:]), parts[0].second[chunk].copy()))
        second[:, diagonal] = second[:, diagonal] * (1 + ROUNDING) + max(ridge, MIN_RIDGE)
        solved = ops.solve(second, ops.array(reduce(np.add, (part.cross[chunk] for part in parts))))[0]
        loadings[start : start + len(some)] = ops.numpy(solved.reshape(-1, rank) @ rescaling).reshape(solved.shape)
    return loadings


def _diagonal(rank: int, device: str) -> Array:
    return devices.get(device).array(packed_places(rank).diagonal().copy())
