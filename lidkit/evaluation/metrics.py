"""NIST's measures for language recognition. The table MEASURES, at the end, is the only list of them.

Throughout, `scores` is (segments, languages) of natural-log likelihoods, and `labels` is (segments,) of column
numbers, with OUT for a language outside the set. `out` is (segments,), the log likelihood of that class.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lidkit.backends.probabilities import log_sum_exp

OUT = -1
TARGET_PRIOR = 0.5
OUT_OF_SET_PRIOR = 0.2
PRIMARY_ODDS = (1, 9)  # against a target, at LRE17's and LRE22's priors of 0.5 and 0.1


def detection_llrs(scores: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The (segments, languages) log-likelihood ratios of each language against all others. Above 0 means accept."""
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
    """Every pairing of a segment with a language of the key, sorted once and then measured on any bootstrap draw.

    With `raw`, the scores are thresholded as they stand, as for an EER before any back end.
    """

    def __init__(
        self, scores: np.ndarray, labels: np.ndarray, out: np.ndarray | None = None, raw: bool = False
    ) -> None:
        self.scores, self.labels = scores, labels
        self.languages = np.unique(labels[labels != OUT])
        self.llrs = (scores if raw else detection_llrs(scores, out))[:, self.languages]
        self.is_target = labels[:, None] == self.languages
        self._errors = (self.llrs > 0) != self.is_target
        self._error_places = np.flatnonzero(self._errors)  # quicker to take by than the mask

        classes = scores if out is None else np.column_stack([scores, out])  # OUT indexes the last column
        truth = np.take_along_axis(classes, labels[:, None], axis=1)
        self.ranks = (classes >= truth).sum(axis=1)  # of each segment's own class, from 1; it loses any tie
        self.correct = self.ranks == 1
        self.bits = (log_sum_exp(classes) - truth[:, 0]) / np.log(2)

        # Cprimary is a closed-set measure, whatever the table.
        closed = self.llrs if raw or out is None else detection_llrs(scores)[:, self.languages]
        accepted = [closed > np.round(np.log(odds), 12) for odds in PRIMARY_ODDS]
        self._primary_misses = np.mean([(self.is_target & ~yes).sum(axis=1) for yes in accepted], axis=0)
        rivals = ~self.is_target & (labels != OUT)[:, None]
        self._primary_false_alarms = rivals * np.mean(list(map(np.multiply, PRIMARY_ODDS, accepted)), axis=0)

        self._bins = _bins(self.llrs.ravel(), self.is_target.ravel())
        self._bin_count = 2 * (self._bins.max(initial=0) // 2 + 1)
        self._count(np.ones(len(labels)))

    def _count(self, counts: np.ndarray) -> None:
        totals = np.bincount(self.labels + 1, counts)
        self.counts = counts  # how often each segment counts
        self.shares = counts / np.maximum(totals[self.labels + 1], 1)  # the same, as a proportion of its class
        self._present = totals[self.languages + 1] > 0  # a draw may miss a language
        self._cached_costs: np.ndarray | None = None

    def drawn(self, counts: np.ndarray) -> "Trials":
        """These trials with each segment counted as often as the (segments,) `counts` say."""
        trials = copy.copy(self)
        trials._count(counts)
        return trials

    def _costs(self) -> np.ndarray:
        """What an error on each of the (segments, languages) trials adds to Cavg."""
        if self._cached_costs is None:
            outside, present = self.labels == OUT, self._present.sum()
            out_prior = OUT_OF_SET_PRIOR if self.counts[outside].any() else 0
            rival_prior = (1 - TARGET_PRIOR - out_prior) / max(present - 1, 1)
            miss = TARGET_PRIOR * self.shares / max(present, 1)
            false_alarm = np.where(outside, out_prior, rival_prior) * self.shares / max(present, 1)
            self._cached_costs = np.where(self.is_target, miss[:, None], false_alarm[:, None]) * self._present
        return self._cached_costs

    def _sweep(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of misses and of false alarms at each threshold, from (segments, languages) weights."""
        rejected = np.zeros((2, self._bin_count // 2 + 1))
        np.cumsum(np.bincount(self._bins, weights.ravel(), self._bin_count).reshape(-1, 2).T, 1, out=rejected[:, 1:])
        return rejected[1], rejected[0, -1] - rejected[0]

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """Pooled miss and false-alarm rates at the curve's corners, (thresholds,) each."""
        miss, false_alarm = self._sweep(self.counts.repeat(len(self.languages)))
        return miss / max(miss[-1], 1), false_alarm / max(false_alarm[0], 1)

    def accuracy(self) -> float:
        return self.counts @ self.correct / self.counts.sum()

    def cavg(self) -> float:
        return float(self._costs().take(self._error_places).sum())

    def min_cavg(self) -> float:
        return np.add(*self._sweep(self._costs())).min()

    def eer(self) -> float:
        return convex_hull_eer(*self.roc())

    def cllr(self) -> float:
        return self.shares @ self.bits / self.shares.sum()

    def cprimary(self) -> float:
        present = self._present.sum()
        costs = self._primary_misses + self._primary_false_alarms @ self._present / max(present - 1, 1)
        return self.shares @ costs / max(present, 1)

    def cavg_by_language(self) -> np.ndarray:
        """The (languages,) detection costs with each of `languages` as the target. Their mean is Cavg."""
        return (self._costs() * self._errors * len(self.languages)).sum(axis=0)

    def measures(self) -> dict[str, float]:
        return {name: float(measure.compute(self)) for name, measure in MEASURES.items()}


class Measure(NamedTuple):
    """How a measure is computed, shown and judged. docs/scoring.md shows how to add one."""

    title: str
    compute: Callable[[Trials], float]  # it must weigh the segments by the trials' `counts` or `shares`
    percent: bool = True  # whether people are shown it in per cent; TSV and JSON always have the fraction
    higher_is_better: bool = False
    decimals: int = 2  # in results.txt, where a measure in per cent always has one
    heading: str = ""  # in results.txt, if not the title
    label: str = ""  # in the output of steps/score.py, if not the title


MEASURES = {
    "accuracy": Measure("Accuracy", Trials.accuracy, higher_is_better=True, heading="accuracy", label="accuracy"),
    "cavg": Measure("Cavg", Trials.cavg),
    "min_cavg": Measure("Minimum Cavg", Trials.min_cavg, heading="min Cavg", label="minimum Cavg"),
    "eer": Measure("EER", Trials.eer, label="pooled EER"),
    "cllr": Measure("Cllr", Trials.cllr, percent=False, label="Cllr, bits"),
    "cprimary": Measure("Cprimary", Trials.cprimary, percent=False, decimals=3),
}
