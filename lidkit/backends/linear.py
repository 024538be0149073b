"""The linear back ends: the Gaussian classifier, LDA + WCCN + cosine, logistic regression, and a map of scores."""

import logging

import numpy as np

from lidkit.backends.base import LanguageClassifier, cross_validate, one_against_rest, sample
from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.layers import Affine, Chain, Layer, UnitLength, sphere, unit_length
from lidkit.backends.probabilities import log_posteriors
from lidkit.backends.trained import Others

log = logging.getLogger(__name__)
SHRINKAGES = (0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
PENALTIES = (3e-5, 3e-4, 3e-3)
CLAIMED = 0.3  # the weight in a class from which another recogniser's language counts as that class's own


def _shrinkage(vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray, through: Layer) -> float:
    """Choose the covariance shrinkage with which a Gaussian classifier does best on held-out speakers."""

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
    """The base of classifiers with a shared covariance. `shrinkage` is from 0 to 1; None cross-validates it."""

    def __init__(self, shrinkage: float | None = None, length_norm: bool = True) -> None:
        self.shrinkage = shrinkage
        self.length_norm = length_norm

    def _moments(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> tuple[Layer, ClassMoments]:
        first = sphere(vectors) if self.length_norm else Chain([])
        self.shrinkage_ = _shrinkage(vectors, labels, speakers, first) if self.shrinkage is None else self.shrinkage
        return first, ClassMoments.of(vectors, labels, first)


class GaussianClassifier(CovarianceClassifier):
    """One Gaussian for each language, with a shared covariance. Scores are log-likelihoods."""

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        self.first_, self.moments_ = self._moments(vectors, labels, speakers)
        return Chain([self.first_, self.moments_.log_likelihoods(self.shrinkage_)])

    def others(self, vectors: np.ndarray | None) -> Others | None:
        """Fit one more Gaussian to all other languages, since each has too little speech for its own."""
        if vectors is None:
            return None
        means, count = np.vstack([self.first_(vectors).mean(axis=0), self.moments_.means]), len(self.classes_)
        scorer = ClassMoments(means, self.moments_.within).log_likelihoods(self.shrinkage_)
        contrast = Affine(np.append(1, np.full(count, -1 / count))[:, None], np.zeros(1))
        return Others(Chain([self.first_, scorer, contrast]))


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

        first = sphere(vectors)

        def fit(vectors: np.ndarray, labels: np.ndarray, penalty: float) -> Layer:
            model = LogisticRegression(C=1 / (penalty * len(vectors)), class_weight="balanced", max_iter=1000, tol=1e-5)
            model.fit(first(vectors).astype(np.float64), labels)
            return Chain([first, one_against_rest(model.coef_, model.intercept_)])

        self.penalty_ = self.penalty or cross_validate(
            PENALTIES, lambda x, y: [fit(x, y, p) for p in PENALTIES], (vectors, labels, speakers), 3, 10_000
        )
        chosen = sample(labels, self.max_vectors)
        return fit(vectors[chosen], labels[chosen], self.penalty_)


class MappingClassifier(LanguageClassifier):
    """A back end for vectors that are already scores: another recogniser's, over languages of its own.

    A class's score is the weighted mean of the scores of the languages that its training speech is taken for.
    It learns so little that it keeps what the other recogniser knows, and it needs no language's name.
    """

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        posteriors = np.exp(log_posteriors(vectors))
        taken_for = np.column_stack([posteriors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
        weights = taken_for**2  # so that the odd confusion counts for little
        self.weights_ = weights / weights.sum(axis=0)
        return Affine(self.weights_, np.zeros(weights.shape[1], weights.dtype))

    def others(self, vectors: np.ndarray | None) -> Others | None:
        """Score the other recogniser's languages that no class claims. An unknown language is likely among them."""
        free = self.weights_.max(axis=1) < CLAIMED
        if not free.any() or len(free) <= len(self.classes_):
            return None
        weights = np.eye(len(free))[:, free] - self.weights_.mean(axis=1, keepdims=True)
        return Others(Affine(weights, np.zeros(free.sum())), share=1 / free.sum())
