"""The statistics of labelled vectors that a Gaussian classifier needs."""

from dataclasses import dataclass

import numpy as np

from lidkit.backends.layers import Affine, Layer, sphere

CHUNK = 8192  # vectors at a time, so that no second copy of them all is made


@dataclass(frozen=True)
class ClassMoments:
    """The mean of each class's vectors, and their shared covariance."""

    means: np.ndarray  # (classes, R)
    within: np.ndarray  # (R, R): the covariance about the class means

    @classmethod
    def of(cls, vectors: np.ndarray, labels: np.ndarray, through: Layer) -> "ClassMoments":
        counts = np.bincount(labels)
        sums, scatter = np.zeros(1), np.zeros(1)
        for start in range(0, len(vectors), CHUNK):
            chunk = through(vectors[start : start + CHUNK]).astype(np.float64)
            sums = sums + np.eye(len(counts))[labels[start : start + CHUNK]].T @ chunk
            scatter = scatter + chunk.T @ chunk
        means = sums / counts[:, None]
        return cls(means, (scatter - means.T @ sums) / len(vectors))

    def shrunk(self, shrinkage: float) -> np.ndarray:
        """Return the (R, R) covariance, moved that share of the way to a sphere of the same total variance."""
        isotropic = max(np.trace(self.within) / len(self.within), 1e-6) * np.eye(len(self.within))
        return (1 - shrinkage) * self.within + max(shrinkage, 1e-8) * isotropic

    def log_likelihoods(self, shrinkage: float) -> Affine:
        """Make the layer that gives each class's Gaussian log-likelihood, less the terms that all share."""
        weights = np.linalg.solve(self.shrunk(shrinkage), self.means.T)
        return Affine(weights, -(self.means.T * weights).sum(axis=0) / 2)

    def lda_wccn(self, shrinkage: float) -> Affine:
        """Make the projection on the directions that separate the classes, with unit within-class covariance.

        Generalised eigenvectors come scaled that way, so LDA and WCCN are one solve.
        """
        from scipy.linalg import eigh

        centre = self.means.mean(axis=0)
        directions = eigh((self.means - centre).T @ (self.means - centre), self.shrunk(shrinkage))[1]
        projection = directions[:, ::-1][:, : len(self.means) - 1]
        if projection.shape[1] == 1:  # a cosine on one axis keeps only the sign; a constant second axis saves the size
            return Affine(projection * [1, 0], np.array([-centre @ projection[:, 0], 3]))
        return Affine(projection, -centre @ projection)


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """The statistics that a back end keeps of its training vectors, so that it can be adapted without them."""

    first: Layer
    moments: ClassMoments  # of the vectors after that layer

    @classmethod
    def of(cls, vectors: np.ndarray, labels: np.ndarray) -> "ClassStatistics":
        moments = ClassMoments.of(vectors, labels, first := sphere(vectors))
        return cls(first, ClassMoments(moments.means, moments.within.astype(np.float32)))
