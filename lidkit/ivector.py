"""The total-variability model M = m + Tw: exact i-vectors, and training of T by EM.

C Gaussians, D features, R dimensions. Statistics are (segments, C, 1 + D), as `Ubm.statistics` makes them.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lidkit import devices
from lidkit.devices import CPU, Array, packed_places

SOLVED_TOGETHER = 16  # Gaussians at a time, where all at once would take much memory
MIN_RIDGE = 1e-3  # keeps a Gaussian that no frame chose solvable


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
    posterior_scale: float = 1.0  # what a frame counts for: below 1 allows for neighbours being alike

    @classmethod
    def random(cls, shape: tuple[int, ...], seed: int, posterior_scale: float = 1.0) -> "TotalVariability":
        noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        noise *= 0.1 / math.sqrt(shape[2])
        return cls(noise, posterior_scale)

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

    def _posterior_terms(self, statistics: np.ndarray, on: str) -> tuple[Array, ...]:
        """Counts (n, C), sums (n, C * D), and the posteriors' precisions (n, packed R) and linear terms (n, R)."""
        device, (loadings, grams) = devices.get(on), self._tables(on)
        placed = device.array(statistics)
        counts = placed[:, :, 0] * self.posterior_scale
        sums = (placed[:, :, 1:] * self.posterior_scale).reshape(len(statistics), -1)
        precisions = counts @ grams
        precisions[:, _diagonal(self.rank, on)] += 1
        return counts, sums, precisions, sums @ loadings

    def extract(self, statistics: np.ndarray, device: str = CPU) -> np.ndarray:
        """The i-vectors, (segments, R): the posterior means of w."""
        # A program that identifies one clip and ends would spend most of its time on the tables.
        if device == CPU and len(statistics) == 1 and not self._placed and not vars(self).get("_has_extracted"):
            vars(self)["_has_extracted"] = True
            return self._extract_without_tables(statistics[0] * self.posterior_scale)[None]
        ops = devices.get(device)
        precisions, linear = self._posterior_terms(statistics, device)[2:]
        return ops.numpy(ops.solve(precisions, linear[:, None])[0][:, 0])

    def _extract_without_tables(self, statistics: np.ndarray) -> np.ndarray:
        """(C, 1 + D), already scaled -> (R,)."""
        precision, roots = np.eye(self.rank), np.sqrt(statistics[:, :1, None])
        for start in range(0, len(roots), SOLVED_TOGETHER):
            chunk = slice(start, start + SOLVED_TOGETHER)
            weighted = (self.loadings[chunk] * roots[chunk]).reshape(-1, self.rank)
            precision += weighted.T @ weighted
        linear = statistics[:, 1:].ravel() @ self.loadings.reshape(-1, self.rank)
        return np.linalg.solve(precision, linear).astype(np.float32)

    def accumulate(self, batches: Iterable[np.ndarray], device: str = CPU) -> Accumulators:
        """The E-step."""
        ops = devices.get(device)
        cross, second = (ops.zeros(*table.shape) for table in self._tables(device))
        prior, segments, frames, gain = np.zeros(second.shape[1]), 0, 0.0, 0.0
        for statistics in batches:
            counts, sums, moments, linear = self._posterior_terms(statistics, device)
            means, log_determinants = ops.solve(moments, linear[:, None], invert=True)
            ops.add_grams(moments, means)  # the covariances become E[ww']
            ops.add_product(second, counts, moments)
            ops.add_product(cross, sums, means[:, 0])
            prior += ops.numpy(moments.sum(0))
            segments += len(statistics)
            frames += float(counts.sum())
            gain += float(((means[:, 0] * linear).sum(1) - log_determinants).sum()) / 2
            del sums, moments  # before the next batch's are made
        return Accumulators(ops.numpy(second), ops.numpy(cross), prior, segments, frames, gain)

    def update(self, total: Accumulators, ridge: float = 0.0, device: str = CPU) -> "TotalVariability":
        """The M-step, then minimum divergence. `ridge` frames of no evidence pull each Gaussian's T towards 0."""
        ops, cross = devices.get(device), total.cross.reshape(self.loadings.shape)
        # Rescale so that the training i-vectors have the unit covariance that their prior claims.
        covariance = total.prior[packed_places(self.rank)] / total.segments
        rescaling = ops.array(np.linalg.cholesky(covariance).astype(np.float32))
        loadings = np.empty_like(cross)
        for start in range(0, len(cross), SOLVED_TOGETHER):
            chunk = slice(start, start + SOLVED_TOGETHER)
            second = ops.xp.asarray(ops.array(total.second[chunk]), dtype=ops.xp.float64)
            second[:, _diagonal(self.rank, device)] += max(ridge * self.posterior_scale, MIN_RIDGE)
            solved = ops.solve(second, ops.array(cross[chunk]))[0]
            loadings[chunk] = ops.numpy(ops.xp.asarray(solved, dtype=ops.xp.float32) @ rescaling)
        return TotalVariability(loadings, self.posterior_scale)


def _diagonal(rank: int, device: str) -> Array:
    return devices.get(device).array(packed_places(rank).diagonal().copy())
