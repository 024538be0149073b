"""NIST's measures for language recognition.

Throughout, `scores` is (segments, languages) of natural-log likelihoods, and `labels` is (segments,) of column
numbers, with OUT for a language outside the set. `out` is (segments,), the log likelihood of that class.
"""

import numpy as np

from lidkit.backends.probabilities import log_sum_exp

OUT = -1
TARGET_PRIOR = 0.5
OUT_OF_SET_PRIOR = 0.2
MEASURES = ("accuracy", "cavg", "min_cavg", "eer", "cllr", "cprimary")
PRIMARY_ODDS = (1, 9)  # against a target, at LRE17's and LRE22's priors of 0.5 and 0.1


def detection_llrs(scores: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """(segments, languages): each language against all the alternatives. Above 0 means accept."""
    scores = np.asarray(scores, np.float64)
    top = scores.max(axis=1, keepdims=True)
    scores = scores - top  # so that a flat row gives exactly 0
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    likelihoods = np.exp(scores)
    others = likelihoods.sum(axis=1, keepdims=True) - likelihoods
    others[rows, best] = 1
    rivals = np.log(others / (scores.shape[1] - 1))
    # For the best language that subtraction cancels, so its rivals are summed afresh.
    losers = scores.copy()
    losers[rows, best] = -np.inf
    rivals[rows, best] = log_sum_exp(losers) - np.log(scores.shape[1] - 1)
    if out is not None:
        share = OUT_OF_SET_PRIOR / (1 - TARGET_PRIOR)
        rivals = np.logaddexp(np.log1p(-share) + rivals, np.log(share) + out[:, None] - top)
    return np.round(scores - rivals, 12)


def convex_hull_eer(miss: np.ndarray, false_alarm: np.ndarray) -> float:
    """Where the convex hull of a ROC meets the diagonal. Both are (thresholds,), from accept-all to reject-all."""
    # Keep one hull vertex on each side of the diagonal, and move one inwards while any point lies below their chord.
    low, high = 0, len(miss) - 1
    while True:
        rise, fall = miss[high] - miss[low], false_alarm[low] - false_alarm[high]
        cost = fall * miss[low : high + 1] + rise * false_alarm[low : high + 1]
        best = low + int(cost.argmin())
        if cost[best - low] >= min(cost[0], cost[-1]) - 1e-15:
            return float(cost[0] / (rise + fall))
        low, high = (best, high) if miss[best] < false_alarm[best] else (low, best)


def _bins(llrs: np.ndarray, is_target: np.ndarray) -> np.ndarray:
    """For (trials,), twice the number of useful thresholds below each, plus 1 for a target.

    A threshold is of no use within a run of only targets or only non-targets, and most trials lie in such runs.
    """
    level = np.unique(llrs, return_inverse=True)[1]
    share = np.bincount(level, is_target) / np.bincount(level)
    useful = (share[1:] != share[:-1]) | (share[1:] % 1 > 0)
    return 2 * np.concatenate([[0], np.cumsum(useful)])[level] + is_target


class Trials:
    """Every pairing of a segment with a language of the key, sorted once and measured under any weighting.

    `counts`, where taken, is (segments,): how often each segment is drawn, as in a bootstrap.
    With `raw`, the scores are thresholded as they stand, as for an EER before any back end.
    """

    def __init__(
        self, scores: np.ndarray, labels: np.ndarray, out: np.ndarray | None = None, raw: bool = False
    ) -> None:
        self.labels = labels
        self.languages = np.unique(labels[labels != OUT])
        self.llrs = (scores if raw else detection_llrs(scores, out))[:, self.languages]
        self.is_target = labels[:, None] == self.languages
        self._errors = (self.llrs > 0) != self.is_target

        classes = scores if out is None else np.column_stack([scores, out])  # OUT indexes the last column
        truth = np.take_along_axis(classes, labels[:, None], axis=1)
        self.correct = (classes >= truth).sum(axis=1) == 1  # a tie is not a hit
        self.bits = (log_sum_exp(classes) - truth[:, 0]) / np.log(2)

        # Cprimary is a closed-set measure, whatever the table.
        closed = self.llrs if raw or out is None else detection_llrs(scores)[:, self.languages]
        accepted = [closed > np.round(np.log(odds), 12) for odds in PRIMARY_ODDS]
        self._primary_misses = np.mean([(self.is_target & ~yes).sum(axis=1) for yes in accepted], axis=0)
        rivals = ~self.is_target & (labels != OUT)[:, None]
        self._primary_false_alarms = rivals * np.mean(list(map(np.multiply, PRIMARY_ODDS, accepted)), axis=0)

        self._bins = _bins(self.llrs.ravel(), self.is_target.ravel())
        self._bin_count = 2 * (self._bins.max(initial=0) // 2 + 1)

    def _class_shares(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each segment's share of its class, and which of the languages were drawn at all."""
        totals = np.bincount(self.labels + 1, counts)
        return counts / np.maximum(totals[self.labels + 1], 1), totals[self.languages + 1] > 0

    def _costs(self, counts: np.ndarray) -> np.ndarray:
        """(segments, languages): what an error on each trial adds to Cavg."""
        shares, drawn = self._class_shares(counts)
        outside = self.labels == OUT
        out_prior = OUT_OF_SET_PRIOR if counts[outside].any() else 0
        rival_prior = (1 - TARGET_PRIOR - out_prior) / max(drawn.sum() - 1, 1)
        priors = np.where(self.is_target, TARGET_PRIOR, np.where(outside, out_prior, rival_prior)[:, None])
        return priors * shares[:, None] * drawn / max(drawn.sum(), 1)

    def _sweep(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of misses and of false alarms at each threshold, from (segments, languages) weights."""
        rejected = np.zeros((2, self._bin_count // 2 + 1))
        np.cumsum(np.bincount(self._bins, weights.ravel(), self._bin_count).reshape(-1, 2).T, 1, out=rejected[:, 1:])
        return rejected[1], rejected[0, -1] - rejected[0]

    def roc(self, counts: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Pooled miss and false-alarm rates at the curve's corners, (thresholds,) each."""
        miss, false_alarm = self._sweep(self._counts(counts).repeat(len(self.languages)))
        return miss / max(miss[-1], 1), false_alarm / max(false_alarm[0], 1)

    def cavg(self, counts: np.ndarray | None = None) -> float:
        return float(self._costs(self._counts(counts))[self._errors].sum())

    def measures(self, counts: np.ndarray | None = None) -> dict[str, float]:
        counts = self._counts(counts)
        costs, (shares, drawn) = self._costs(counts), self._class_shares(counts)
        primary = self._primary_misses + self._primary_false_alarms @ drawn / max(drawn.sum() - 1, 1)
        return {
            "accuracy": float(counts @ self.correct / counts.sum()),
            "cavg": float(costs[self._errors].sum()),
            "min_cavg": float(np.add(*self._sweep(costs)).min()),
            "eer": convex_hull_eer(*self.roc(counts)),
            "cllr": float(shares @ self.bits / shares.sum()),
            "cprimary": float(shares @ primary / max(drawn.sum(), 1)),
        }

    def by_language(self) -> dict[str, np.ndarray]:
        """Measures of each of `languages`, (languages,) each. Their Cavg and Cllr average to the overall ones."""
        sizes = self.is_target.sum(axis=0)
        costs = self._costs(self._counts(None)) * self._errors * len(self.languages)
        return {
            "n": sizes,
            "accuracy": self.correct @ self.is_target.astype(float) / sizes,
            "cavg": costs.sum(axis=0),
            "cllr": self.bits @ self.is_target / sizes,
        }

    def _counts(self, counts: np.ndarray | None) -> np.ndarray:
        return np.ones(len(self.labels)) if counts is None else counts
