"""The poolings of a Gaussian mixture's statistics: the i-vector, and a linear classifier on the supervector.

The sizes for a network's frames follow cross-validation on two corpora: see benchmarks/deep_ivectors.py.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from lidkit.frontends.devices import BRIEFLY, CPU
from lidkit.frontends.ivector import gmm, sizes
from lidkit.frontends.ivector.gmm import Gmm
from lidkit.frontends.ivector.trainer import Trainer
from lidkit.frontends.ivector.variability import TotalVariability
from lidkit.frontends.poolings.projection import FRAMES, MOST_FEATURES, Projection
from lidkit.frontends.protocol import Frames, Pooling, Sample
from lidkit.frontends.sources.cepstra import Cepstra

NETWORK_GAUSSIANS, NETWORK_RANK = 64, 400  # at most
RELEVANCE = 8  # frames: in a supervector, a Gaussian with fewer counts for less
PENALTY = 1.0  # of the ridge regression on supervectors
SHARPNESS = 30  # brings its outputs, about 0 to 1, near the scale of log-likelihoods


@dataclass(frozen=True, eq=False)
class Ubm:
    """The universal background model, together with the features that it was trained on."""

    source: Cepstra
    gmm: Gmm


@dataclass(frozen=True, eq=False)
class Mixture(Pooling):
    """Its statistics are each Gaussian's count and sum of frames, (C, 1 + D), and its vector is the supervector."""

    gmm: Gmm
    projection: Projection | None = field(default=None, kw_only=True)  # which a network's frames go through first

    @cached_property
    def statistics_key(self) -> bytes:
        return self.gmm.means.tobytes()

    @property
    def size(self) -> int:
        return len(self.gmm.means) + self.gmm.means.size

    def statistics(self, frames: Frames, device: str) -> np.ndarray:
        return self.gmm.statistics(self.projection(frames) if self.projection else frames.values, device).ravel()

    def by_gaussian(self, statistics: np.ndarray) -> np.ndarray:
        """(segments, S) -> (segments, C, 1 + D)."""
        return statistics.reshape(len(statistics), len(self.gmm.means), -1)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        """The supervectors, (segments, C * D), each of unit length."""
        statistics = self.by_gaussian(statistics)
        rows = (statistics[:, :, 1:] / np.sqrt(statistics[:, :, :1] + RELEVANCE)).reshape(len(statistics), -1)
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-12
        return rows

    def describe(self) -> dict[str, int]:
        return {"Features": self.gmm.means.shape[1], "Gaussians": len(self.gmm.means)}

    def memory(self) -> float:
        return 8 * sizes.BATCH * self.size


@lru_cache(maxsize=1)  # so the poolings of one sample share their mixture, and with it their statistics
def fit_mixture(sample: Sample, seed: int) -> Mixture:
    """A mixture of the size that the sample supports."""
    if not sample[0].layers:
        frames = np.vstack([frames.values for frames in sample])
        return Mixture(gmm.fit_stepwise(frames, sizes.gaussians_for(len(frames)), seed))
    projection, frames = Projection.fit(sample, seed)
    mixture = gmm.initialize(frames, min(sizes.gaussians_for(len(frames)), NETWORK_GAUSSIANS), seed)
    for _ in range(gmm.ITERATIONS):
        mixture = mixture.update(mixture.accumulate([frames]))
    return Mixture(mixture, projection=projection)


def network_bytes(width: int, segments: int) -> float:
    """The memory that fitting takes for a network: a few copies of the mixture's frames, or of the statistics."""
    return 5e8 + 16 * max(FRAMES * width, segments * (NETWORK_GAUSSIANS * min(width // 2, MOST_FEATURES) + segments))


@dataclass(frozen=True, eq=False)
class IVector(Mixture):
    """Its vector is the posterior mean of the total-variability model, given the mixture's statistics."""

    variability: TotalVariability

    @classmethod
    def fit(cls, sample: Sample, seed: int = 0) -> "IVector":
        mixture = fit_mixture(sample, seed)
        statistics, size = mixture.by_gaussian(sample.statistics(mixture)[:, 1:]), mixture.gmm.means.size
        if mixture.projection:
            rank = max(min(NETWORK_RANK, len(sample) // 4, size // 2), 2)
        else:
            rank = sizes.rank_for(len(sample), 1, size)
        trainer = Trainer((*mixture.gmm.means.shape, rank), statistics[:, :, 0].sum(), seed=seed)
        return cls(mixture.gmm, trainer.fit(statistics), projection=mixture.projection)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        if device == BRIEFLY:
            return np.array([self.variability.extract_without_tables(one) for one in self.by_gaussian(statistics)])
        return self.variability.extract(self.by_gaussian(statistics), device)

    def describe(self) -> dict[str, int]:
        return super().describe() | {"Vector": self.variability.rank}

    def memory(self) -> float:
        return sizes.extraction_bytes(*self.variability.loadings.shape)


@dataclass(frozen=True, eq=False)
class SupervectorScores(Mixture):
    """A linear classifier on the whole supervector, which keeps what an i-vector's few dimensions lose.

    It is a pooling, so that only its score for each language is stored: a supervector has some 16,000 numbers.
    """

    weights: np.ndarray  # (C * D, languages)

    @classmethod
    def fit(cls, sample: Sample, seed: int = 0) -> "SupervectorScores":
        """Ridge regression, every language weighing the same. It is solved over the segments, which are the fewer."""
        from scipy.linalg import solve

        mixture, labels = fit_mixture(sample, seed), sample.labels
        statistics, counts = sample.statistics(mixture), np.bincount(labels)
        rows = mixture.vectors(statistics[:, 1:], statistics[:, 0], CPU)
        kernel = rows @ rows.T
        kernel[np.diag_indices_from(kernel)] += PENALTY * counts[labels] / counts.mean()
        targets = np.eye(len(counts), dtype=np.float32)[labels] - 1 / len(counts)
        weights = rows.T @ solve(kernel, SHARPNESS * targets, assume_a="pos", overwrite_a=True)
        return cls(mixture.gmm, weights, projection=mixture.projection)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        return super().vectors(statistics, seconds, device) @ self.weights

    def describe(self) -> dict[str, int]:
        return super().describe() | {"Vector": self.weights.shape[1]}
