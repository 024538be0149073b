"""Whether one system is really better than another: a paired bootstrap over speakers, and the paper's t-test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from lidkit.evaluation.bootstrap import speaker_draws
from lidkit.evaluation.results import Row

SUBSETS = 20


@dataclass(frozen=True)
class Measured:
    """One system's error on a test set, on each draw of its speakers, and on each of its disjoint subsets."""

    value: float
    draws: np.ndarray
    subsets: np.ndarray
    speakers: int


class Resampling:
    """The draws and subsets of one test set. All systems meet the same ones, so comparisons are paired."""

    def __init__(self, speakers: np.ndarray, subsets: Sequence[np.ndarray] = ()) -> None:
        self.speakers, self.subsets = len(set(speakers)), subsets
        self.draws = list(speaker_draws(speakers.tolist()))

    def __call__(self, error: Callable[[np.ndarray], float]) -> Measured:
        """`error` takes (segments,) counts: how often each segment is drawn."""
        draws, subsets = (np.array([error(counts) for counts in group]) for group in (self.draws, self.subsets))
        return Measured(error(np.ones(len(self.draws[0]))), draws, subsets, self.speakers)


def balanced_subsets(labels: np.ndarray) -> list[np.ndarray]:
    """(segments,) counts of 0 and 1 for `SUBSETS` disjoint subsets, or as many as can each hold every language."""
    count = min(SUBSETS, np.unique(labels, return_counts=True)[1].min())
    shuffled = np.random.default_rng(0).permutation(len(labels))
    subset_of = np.empty(len(labels), int)
    subset_of[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return [(subset_of == subset).astype(int) for subset in range(count)]


def paired_t_test(first: np.ndarray, second: np.ndarray) -> float:
    """The two-tailed p-value; not a number for fewer than two pairs, or pairs that all differ alike."""
    return float(stats.ttest_rel(first, second).pvalue) if len(first) and np.ptp(first - second) > 1e-12 else math.nan


def relative_gain(baseline: Measured, system: Measured) -> dict[str, float]:
    """The share of the baseline's error that the system removes, with the ends of its 95 % interval.

    Percentiles are too narrow for few speakers, so the interval is Student's, on the bootstrap's standard error.
    """
    count, gain, margin = baseline.speakers, math.nan, math.nan
    if baseline.value > 0:
        gain = 1 - system.value / baseline.value
    if baseline.value > 0 and count > 1:
        error = np.std(baseline.draws - system.draws, ddof=1) * math.sqrt(count / (count - 1))
        margin = float(stats.t.ppf(0.975, count - 1) * error / baseline.value)
    return {"gain": gain, "gain_low": gain - margin, "gain_high": min(gain + margin, 1.0)}


def compare(names: Row, baseline: Measured, system: Measured, printed: Sequence[float] = ()) -> Row:
    """A row of gains.tsv. `printed` has the paper's gains on LRE 2007 and 2009, as far as it gives them."""
    gain = relative_gain(baseline, system)
    lre07, lre09 = [*printed, math.nan, math.nan][:2]
    return {
        **names,
        "baseline_error": baseline.value,
        "system_error": system.value,
        **gain,
        "t_test_p": paired_t_test(baseline.subsets, system.subsets),
        "t_test_subsets": len(baseline.subsets),
        "verdict": "appears" if gain["gain_low"] > 0 else "does not appear",
        "paper_lre07": lre07,
        "paper_lre09": lre09,
    }
