"""A score for "none of these languages", learnt with no such data.

Strike a development segment's own language from its scores, and the rest look as an unknown language's would.
"""

from dataclasses import dataclass

import numpy as np

from lidkit.backends.probabilities import log_sum_exp

PENALTY = 1e-3


def _evidence(scores: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of the mean likelihood, (segments,), and (segments, 4) signs of how far one language stands out."""
    inside = log_sum_exp(scores) - np.log(scores.shape[1])
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return inside, np.column_stack([inside - scores.mean(axis=1), best - second, seconds / (seconds + 5), seconds > 0])


@dataclass(frozen=True, eq=False)
class OutOfSet:
    weights: np.ndarray  # (4,)

    def __call__(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Calibrated (segments, languages) log-likelihoods -> (segments,), on the same scale."""
        inside, signs = _evidence(scores, seconds)
        return inside + signs @ self.weights

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, seconds: np.ndarray) -> "OutOfSet | None":
        """None for two languages, where striking one leaves nothing to compare."""
        from sklearn.linear_model import LogisticRegression

        count, languages = scores.shape
        if languages < 3:
            return None

        def without(columns: np.ndarray) -> np.ndarray:
            return _evidence(scores[np.arange(languages) != columns[:, None]].reshape(count, -1), seconds)[1]

        rivals = (labels + 1 + np.arange(count) % (languages - 1)) % languages
        signs, outside = np.vstack([without(labels), without(rivals)]), np.arange(2 * count) < count
        model = LogisticRegression(
            C=1 / (PENALTY * len(signs)), fit_intercept=False, solver="newton-cholesky", tol=1e-8
        )
        return cls(model.fit(signs, outside).coef_[0])
