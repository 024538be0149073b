"""A score for "none of these languages".

Strike a development segment's own language from its scores, and the rest look as an unknown language's would. From
such rows it learns what to make of the scores' shape, and of each system's score for other languages.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lidkit.backends.probabilities import log_mean_exp

PENALTY = 1e-3
SHAPE = 4  # signs


class Witnesses(NamedTuple):
    """What the systems say of some segments, as calibrated log-likelihoods."""

    scores: np.ndarray  # (systems, segments, languages)
    others: np.ndarray  # (systems, segments); NaN for a system with no score for other languages


def _signs(fused: np.ndarray, seconds: np.ndarray, witnesses: Witnesses | None) -> np.ndarray:
    """(segments, SHAPE + systems): how far one language stands out, and then each system's odds on other languages."""
    second, best = np.sort(fused, axis=1)[:, -2:].T
    shape = [log_mean_exp(fused) - fused.mean(axis=1), best - second, seconds / (seconds + 5), seconds > 0]
    return np.column_stack([*shape, *(witnesses.others - log_mean_exp(witnesses.scores) if witnesses else [])])


@dataclass(frozen=True, eq=False)
class OutOfSet:
    weights: np.ndarray  # (SHAPE,)
    informed: np.ndarray | None = None  # (SHAPE + systems,), used instead where the systems that it weighs have a say

    def __call__(self, fused: np.ndarray, seconds: np.ndarray, witnesses: Witnesses | None = None) -> np.ndarray:
        """Calibrated (segments, languages) log-likelihoods -> (segments,), on the same scale."""
        signs = _signs(fused, seconds, witnesses)
        odds = signs[:, :SHAPE] @ self.weights
        if witnesses and self.informed is not None:
            better = np.where(self.informed != 0, signs, 0) @ self.informed
            odds = np.where(np.isnan(better), odds, better)
        return log_mean_exp(fused) + odds

    @classmethod
    def fit(
        cls,
        fused: np.ndarray,
        labels: np.ndarray,
        seconds: np.ndarray,
        witnesses: Witnesses | None = None,
        shares: np.ndarray | None = None,
    ) -> "OutOfSet | None":
        """None for two languages, where striking one leaves nothing to compare.

        `shares`, (systems,), is what a struck language would make up of each system's other languages.
        """
        from sklearn.linear_model import LogisticRegression

        count, languages = fused.shape
        if languages < 3:
            return None

        def without(columns: np.ndarray) -> np.ndarray:
            kept, left = np.arange(languages) != columns[:, None], None
            if witnesses:
                with np.errstate(divide="ignore", invalid="ignore"):
                    struck = witnesses.scores[:, ~kept] + np.log(0 if shares is None else shares[:, None])
                    others = np.logaddexp(witnesses.others, struck)
                left = Witnesses(witnesses.scores[:, kept].reshape(-1, count, languages - 1), others)
            return _signs(fused[kept].reshape(count, -1), seconds, left)

        rivals = (labels + 1 + np.arange(count) % (languages - 1)) % languages
        signs, outside = np.vstack([without(labels), without(rivals)]), np.arange(2 * count) < count

        def weigh(used: np.ndarray) -> np.ndarray:
            model = LogisticRegression(
                C=1 / (PENALTY * len(signs)), fit_intercept=False, solver="newton-cholesky", tol=1e-8
            )
            weights = np.zeros(len(used))
            weights[used] = model.fit(signs[:, used], outside).coef_[0]
            return weights

        used, shape = np.isfinite(signs).all(axis=0), np.arange(signs.shape[1]) < SHAPE
        while used[SHAPE:].any():
            if (informed := weigh(used))[SHAPE:].min() >= 0:
                return cls(weigh(shape)[:SHAPE], informed)
            used[SHAPE + informed[SHAPE:].argmin()] = False  # to sound like another language never speaks against it
        return cls(weigh(shape)[:SHAPE])
