"""A linear classifier on the whole supervector, which keeps what an i-vector's few dimensions lose.

It is a pooling, so that only its score for each language is stored: a supervector has some 16,000 numbers.
"""

from dataclasses import dataclass

import numpy as np

from lidkit.frontends.ivector import sizes
from lidkit.frontends.ivector.gmm import Gmm
from lidkit.frontends.ivector.pooling import MixturePooling

RELEVANCE = 8  # frames: a Gaussian with fewer counts for less
PENALTY = 1.0  # of the ridge regression
SHARPNESS = 30  # brings its outputs, about 0 to 1, near the scale of log-likelihoods


def supervectors(statistics: np.ndarray) -> np.ndarray:
    """(segments, C, 1 + D) -> (segments, C * D), of unit length."""
    rows = (statistics[:, :, 1:] / np.sqrt(statistics[:, :, :1] + RELEVANCE)).reshape(len(statistics), -1)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-12
    return rows


@dataclass(frozen=True, eq=False)
class SupervectorScores(MixturePooling):
    weights: np.ndarray  # (C * D, languages)

    @classmethod
    def fit(cls, gmm: Gmm, statistics: np.ndarray, labels: np.ndarray, penalty: float = PENALTY) -> "SupervectorScores":
        """Ridge regression, every language weighing the same. It is solved over the segments, which are the fewer."""
        from scipy.linalg import solve

        rows, counts = supervectors(statistics), np.bincount(labels)
        kernel = rows @ rows.T
        kernel[np.diag_indices_from(kernel)] += penalty * counts[labels] / counts.mean()
        targets = np.eye(len(counts), dtype=np.float32)[labels] - 1 / len(counts)
        return cls(gmm, rows.T @ solve(kernel, SHARPNESS * targets, assume_a="pos", overwrite_a=True))

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        return supervectors(statistics.reshape(len(statistics), len(self.gmm.means), -1)) @ self.weights

    def describe(self) -> dict[str, int]:
        gaussians, dim = self.gmm.means.shape
        return {"Features": dim, "Gaussians": gaussians, "Vector": self.weights.shape[1]}

    def memory(self) -> float:
        return 8 * sizes.BATCH * self.size
