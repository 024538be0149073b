"""The three classic back ends: the Gaussian classifier, LDA + WCCN + cosine, and logistic regression."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, solve

from lidkit.backends.base import LanguageClassifier, cross_validate, one_against_rest, sample, sphere
from lidkit.backends.layers import Affine, Chain, Layer, UnitLength, unit_length

log = logging.getLogger(__name__)
SHRINKAGES = (0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
CHUNK = 8192  # vectors at a time, so that no second copy of them all is made


@dataclass(frozen=True)
class ClassMoments:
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
        """The covariance, moved that share of the way to a sphere of the same total variance."""
        isotropic = max(np.trace(self.within) / len(self.within), 1e-6) * np.eye(len(self.within))
        return (1 - shrinkage) * self.within + max(shrinkage, 1e-8) * isotropic

    def log_likelihoods(self, shrinkage: float) -> Affine:
        """Each class's Gaussian log-likelihood, less the terms that all share."""
        weights = solve(self.shrunk(shrinkage), self.means.T, assume_a="pos")
        return Affine(weights, -(self.means.T * weights).sum(axis=0) / 2)

    def lda_wccn(self, shrinkage: float) -> Affine:
        """The projection on the directions that part the classes, with unit within-class covariance.

        Generalised eigenvectors come scaled that way, so LDA and WCCN are one solve.
        """
        centre = self.means.mean(axis=0)
        directions = eigh((self.means - centre).T @ (self.means - centre), self.shrunk(shrinkage))[1]
        projection = directions[:, ::-1][:, : len(self.means) - 1]
        if projection.shape[1] == 1:  # a cosine on one axis keeps only the sign; a constant second axis saves the size
            return Affine(projection * [1, 0], np.array([-centre @ projection[:, 0], 3]))
        return Affine(projection, -centre @ projection)


def choose_shrinkage(vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray, through: Layer) -> float:
    """The covariance shrinkage with which a Gaussian classifier does best on held-out speakers."""

    def fit(vectors: np.ndarray, labels: np.ndarray) -> list[Layer]:
        moments = ClassMoments.of(vectors, labels, through)
        return [Chain([through, moments.log_likelihoods(shrinkage)]) for shrinkage in SHRINKAGES]

    shrinkage = cross_validate(SHRINKAGES, fit, (vectors, labels, speakers), folds=5, limit=20_000)
    if len(vectors) <= vectors.shape[1] + labels.max():
        log.info(
            f"{len(vectors)} vectors are too few for a covariance in {vectors.shape[1]} dimensions: "
            f"regularised it by a shrinkage of {shrinkage}"
        )
    return shrinkage


class CovarianceClassifier(LanguageClassifier):
    """`shrinkage` is between 0 and 1; None chooses it by cross-validation over speakers."""

    def __init__(self, shrinkage: float | None = None, length_norm: bool = True) -> None:
        self.shrinkage = shrinkage
        self.length_norm = length_norm

    def _moments(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> tuple[Layer, ClassMoments]:
        first = sphere(vectors) if self.length_norm else Chain([])
        self.shrinkage_ = (
            choose_shrinkage(vectors, labels, speakers, first) if self.shrinkage is None else self.shrinkage
        )
        return first, ClassMoments.of(vectors, labels, first)


class GaussianClassifier(CovarianceClassifier):
    """One Gaussian for each language, with a shared covariance. Scores are log-likelihoods."""

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        first, moments = self._moments(vectors, labels, speakers)
        return Chain([first, moments.log_likelihoods(self.shrinkage_)])


class CosineClassifier(CovarianceClassifier):
    """LDA and WCCN, kept as `conditioner_`, then the cosine with each language's mean."""

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        first, moments = self._moments(vectors, labels, speakers)
        projection = moments.lda_wccn(self.shrinkage_)
        self.conditioner_ = Chain([first, projection, UnitLength()])
        models = unit_length(projection(moments.means))
        return Chain([self.conditioner_, Affine(models.T, np.zeros(len(models)))])


class LogisticClassifier(LanguageClassifier):
    """Multiclass logistic regression on length-normalised vectors, every language weighing the same.

    `penalty` weighs the squared weights against the mean loss; None chooses it by cross-validation over speakers.
    """

    def __init__(self, penalty: float | None = None, max_vectors: int = 100_000) -> None:
        self.penalty = penalty
        self.max_vectors = max_vectors

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        from sklearn.linear_model import LogisticRegression

        first, penalties = sphere(vectors), (3e-5, 3e-4, 3e-3)

        def fit(vectors: np.ndarray, labels: np.ndarray, penalty: float) -> Layer:
            model = LogisticRegression(C=1 / (penalty * len(vectors)), class_weight="balanced", max_iter=1000, tol=1e-5)
            model.fit(first(vectors).astype(np.float64), labels)
            return Chain([first, one_against_rest(model.coef_, model.intercept_)])

        self.penalty_ = self.penalty or cross_validate(
            penalties,
            lambda x, y: [fit(x, y, p) for p in penalties],
            (vectors, labels, speakers),
            3,
            10_000,
        )
        chosen = sample(labels, self.max_vectors)
        return fit(vectors[chosen], labels[chosen], self.penalty_)
