"""What the back ends share: scikit-learn's interface, and cross-validation over speakers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lidkit.backends.fusion import cross_entropy
from lidkit.backends.layers import Affine, Layer
from lidkit.backends.probabilities import log_posteriors
from lidkit.backends.trained import Others
from lidkit.data.split import speaker_folds

FLOATS = [np.float64, np.float32]


class LanguageClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose fit ends in `scorer_`, a plain array function from vectors to one score a class.

    The scores are not calibrated, so `predict_proba`, their softmax, only ranks. See `lidkit.backends.fusion`.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> "LanguageClassifier":
        """Fit to vectors (segments, R) and their languages. `groups` names each segment's speaker."""
        X, y = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("a classifier needs two classes or more, and these labels hold only one class")
        speakers = np.arange(len(X)) if groups is None else numbered(groups)
        self.scorer_ = self._fit(X, labels, speakers)
        return self

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        raise NotImplementedError

    def others(self, vectors: np.ndarray | None) -> Others | None:
        """Return its scorer of other languages, if it has one. `vectors` (segments, R) are a sample of them."""
        return None

    def settled(self) -> "LanguageClassifier":
        """Return an unfitted copy, in which each setting that this fit chose for itself is fixed at that choice."""
        chosen = {name: getattr(self, f"{name}_", value) for name, value in self.get_params().items()}
        return type(self)(**chosen)

    def scores(self, X: Any) -> np.ndarray:
        """Return (segments, classes) scores, even for two classes."""
        check_is_fitted(self)
        return self.scorer_(validate_data(self, X, dtype=FLOATS, reset=False))

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self.scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(log_posteriors(self.scores(X).astype(np.float64)))

    def predict(self, X: Any) -> np.ndarray:
        best = self.scores(X).argmax(axis=1)
        return self.classes_[best]


def numbered(names: Any) -> np.ndarray:
    """Number the names in sorted order. np.unique would sort every repeat too, slowly for Python's strings."""
    names = np.asarray(names).tolist()
    place = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([place[name] for name in names])


def one_against_rest(coefficients: np.ndarray, intercepts: np.ndarray) -> Affine:
    """Make a layer of a scikit-learn linear model, which for two classes has only the second's row."""
    if len(coefficients) == 1:
        return Affine(np.vstack([-coefficients, coefficients]).T / 2, np.hstack([-intercepts, intercepts]) / 2)
    return Affine(coefficients.T, intercepts)


def sample(labels: np.ndarray, limit: int) -> np.ndarray:
    """Draw the indices of about `limit` segments at most, with every language among them, and always the same."""
    drawn = np.random.default_rng(0).permutation(len(labels))[:limit]
    return np.union1d(drawn, np.unique(labels, return_index=True)[1])


def cross_validate(
    candidates: Sequence[float],
    fit: Callable[[np.ndarray, np.ndarray], Sequence[Layer]],
    data: Sequence[np.ndarray],
    folds: int,
    limit: int,
) -> float:
    """Choose the candidate with the least cross-entropy on held-out speakers; the middle one if none can be held out.

    `data` is vectors, labels and speakers, of which `limit` are used. `fit(vectors, labels)` gives one scorer
    for each candidate. Each is judged at its best scale, as calibration will follow.
    """
    chosen = sample(data[1], limit)
    vectors, labels, speakers = (array[chosen] for array in data)
    if not (masks := speaker_folds(labels, speakers, folds)):
        return candidates[len(candidates) // 2]
    scores = [[scorer(vectors[held]) for scorer in fit(vectors[~held], labels[~held])] for held in masks]
    truth = np.concatenate([labels[held] for held in masks])
    losses = [_best_cross_entropy(np.vstack(parts), truth) for parts in zip(*scores, strict=True)]
    return candidates[int(np.argmin(np.round(losses, 4)))]


def _best_cross_entropy(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the loss of (segments, languages) scores at their best scale."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores = scores / max(scores.std(), 1e-12)
    return minimize_scalar(lambda x: cross_entropy(x * scores, labels)[0], bounds=(0, 10), options={"xatol": 0.01}).fun
