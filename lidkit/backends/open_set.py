"""A score for "none of these languages".

Strike a development segment's own language from its scores, and the rest look as an unknown language's would. From
such rows it learns what to make of the scores' shape, and of each system's score for other languages.

All are calibrated log-likelihoods: `fused` is (segments, languages), the systems' `scores` (systems, segments,
languages), and their scores for `others` (systems, segments), with NaN for a system that has none.
"""

from dataclasses import dataclass

import numpy as np

from lidkit.backends.probabilities import log_mean_exp

PENALTY = 1e-3
SHAPE = 4  # the features that describe the shape of the fused scores


def _features(fused: np.ndarray, seconds: np.ndarray, scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return (segments, SHAPE + systems): how far one language stands out, and each system's odds on other ones."""
    second, best = np.sort(fused, axis=1)[:, -2:].T
    shape = [log_mean_exp(fused) - fused.mean(axis=1), best - second, seconds / (seconds + 5), seconds > 0]
    return np.column_stack([*shape, *(others - log_mean_exp(scores))])


@dataclass(frozen=True, eq=False)
class OutOfSet:
    """A logistic regression that gives the odds of a language outside the model."""

    weights: np.ndarray  # (SHAPE,)
    informed: np.ndarray | None = None  # (SHAPE + systems,), used instead where the systems that it weighs have a say

    def __call__(self, fused: np.ndarray, seconds: np.ndarray, scores: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return (segments,) out-of-set log-likelihoods, on the scale of `fused`."""
        features = _features(fused, seconds, scores, others)
        odds = features[:, :SHAPE] @ self.weights
        if self.informed is not None:
            better = np.where(self.informed != 0, features, 0) @ self.informed
            odds = np.where(np.isnan(better), odds, better)
        return log_mean_exp(fused) + odds

    @classmethod
    def fit(
        cls,
        fused: np.ndarray,
        labels: np.ndarray,
        seconds: np.ndarray,
        scores: np.ndarray,
        others: np.ndarray,
        shares: np.ndarray | float = 0.0,
    ) -> "OutOfSet | None":
        """Fit to development segments. Return None for two languages, where striking one leaves nothing to compare.

        `shares`, (systems,), is what a struck language would make up of each system's other languages.
        """
        from sklearn.linear_model import LogisticRegression

        count, languages = fused.shape
        if languages < 3:
            return None

        def without(columns: np.ndarray) -> np.ndarray:
            left = np.arange(languages) != columns[:, None]
            with np.errstate(divide="ignore", invalid="ignore"):
                wider = np.logaddexp(others, scores[:, ~left] + np.log(shares).reshape(-1, 1))
            rest = scores[:, left].reshape(-1, count, languages - 1)
            return _features(fused[left].reshape(count, -1), seconds, rest, wider)

        rivals = (labels + 1 + np.arange(count) % (languages - 1)) % languages
        features, outside = np.vstack([without(labels), without(rivals)]), np.arange(2 * count) < count
        model = LogisticRegression(C=1 / (PENALTY * 2 * count), fit_intercept=False, solver="newton-cholesky", tol=1e-8)
        weights = model.fit(features[:, :SHAPE], outside).coef_[0]
        used = np.isfinite(features).all(axis=0)
        while used[SHAPE:].any():
            informed = np.zeros(len(used))
            informed[used] = model.fit(features[:, used], outside).coef_[0]
            if informed[SHAPE:].min() >= 0:
                return cls(weights, informed)
            used[SHAPE + informed[SHAPE:].argmin()] = False  # to sound like another language never speaks against it
        return cls(weights)
