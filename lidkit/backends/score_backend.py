"""The window-length paper's back end, from a classifier's raw scores to log-likelihoods fit for fusion."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize
from sklearn.covariance import ledoit_wolf_shrinkage

from lidkit.backends.base import LanguageClassifier
from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.fusion import count_voices, cross_entropy
from lidkit.backends.layers import Affine, Chain, Layer

MIN_COHORT = 4  # divided by their own deviation, two scores keep only a sign, and three only an angle
MIN_SHRINKAGE = 1e-3  # T-normalised scores sum to zero, so their covariance is singular however many they are


def _divide(values: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    return values / np.where(deviations > 1e-12, deviations, 1)


def zt_norm(scores: np.ndarray, development: np.ndarray) -> np.ndarray:
    """Standardise (segments, models) scores over the `development` segments (Z), then over the models (T).

    With fewer than `MIN_COHORT` models, T-norm only removes the mean.
    """
    scores = _divide(scores - development.mean(axis=0), development.std(axis=0))
    scores -= scores.mean(axis=1, keepdims=True)
    return _divide(scores, scores.std(axis=1, keepdims=True)) if scores.shape[1] >= MIN_COHORT else scores


class DiscriminativeGaussian(LanguageClassifier):
    """One Gaussian for each language, with a shared covariance; then the means maximise mutual information.

    Three things keep it from learning a small development set by heart, and fade as that set grows:
    the covariance is shrunk (`shrinkage`; None takes Ledoit and Wolf's); with `tie`, and one score for each class,
    the means are drawn to a pattern that all languages share; and their discriminative move has a Gaussian prior,
    of `deviation` within-class deviations. With `deviation=0` the back end is generative.
    """

    def __init__(self, shrinkage: float | None = None, tie: bool = True, deviation: float = 0.1) -> None:
        self.shrinkage = shrinkage
        self.tie = tie
        self.deviation = deviation

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        moments = ClassMoments.of(vectors, labels, Chain([]))
        voices = count_voices(labels, speakers)
        self.shrinkage_ = self.shrinkage
        if self.shrinkage_ is None:
            self.shrinkage_ = ledoit_wolf_shrinkage(vectors - moments.means[labels], assume_centered=True)
            # One more segment's worth of the total variance, since a few segments may have none within their classes.
            floor = vectors.var(axis=0).mean() / len(vectors) * np.eye(vectors.shape[1])
            moments = ClassMoments(moments.means, moments.within + floor)
        variances, axes = eigh(moments.shrunk(max(self.shrinkage_, MIN_SHRINKAGE)))
        whiten = axes / np.sqrt(variances)

        means = _tied(moments, voices) if self.tie and vectors.shape[1] == len(voices) else moments.means
        means = means @ whiten
        if self.deviation:
            means = _maximize_information(vectors @ whiten, labels, means, 1 / (voices.sum() * self.deviation**2))
        return Affine(whiten @ means.T, -np.square(means).sum(axis=1) / 2)


def _tied(moments: ClassMoments, voices: np.ndarray) -> np.ndarray:
    """Draw the (L, L) means to one value for a language's own score and one for the rest, as James and Stein would.

    They keep the share of their departure from that pattern that sampling noise does not explain.
    """
    own = np.eye(len(voices), dtype=bool)
    pattern = np.where(own, moments.means[own].mean(), moments.means[~own].mean())
    departure = moments.means - pattern
    noise = np.trace(moments.within) * np.sum(1 / voices)
    return pattern + departure * max(1 - noise / max(np.square(departure).sum(), 1e-12), 0)


def _maximize_information(points: np.ndarray, labels: np.ndarray, start: np.ndarray, penalty: float) -> np.ndarray:
    """Find the (classes, R) means of unit Gaussians with the least cross-entropy on `points`, held near `start`."""

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        means = flat.reshape(start.shape)
        loss, gradient = cross_entropy(points @ means.T - np.square(means).sum(axis=1) / 2, labels)
        slope = gradient.T @ points - gradient.sum(axis=0)[:, None] * means
        return loss + penalty * np.square(means - start).sum() / 2, (slope + penalty * (means - start)).ravel()

    return minimize(objective, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape)
