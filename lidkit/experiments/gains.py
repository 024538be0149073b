"""The studies' comparisons as relative gains, and the window paper's t-test."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from lidkit.evaluation.comparison import BETTER, TOO_FEW, Measured, difference
from lidkit.evaluation.results import Row

SUBSETS = 20
VERDICTS = {BETTER: "appears", TOO_FEW: TOO_FEW}


def balanced_subsets(labels: np.ndarray) -> list[np.ndarray]:
    """(segments,) counts of 0 and 1 for `SUBSETS` disjoint subsets, or as many as can each hold every language."""
    count = min(SUBSETS, np.unique(labels, return_counts=True)[1].min())
    shuffled = np.random.default_rng(0).permutation(len(labels))
    subset_of = np.empty(len(labels), int)
    subset_of[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return [(subset_of == subset).astype(int) for subset in range(count)]


def paired_t_test(first: np.ndarray, second: np.ndarray) -> float:
    """The two-tailed p-value; not a number for fewer than two pairs, or pairs that all differ alike."""
    return float(stats.ttest_rel(first, second).pvalue) if np.ptp(first - second) > 1e-12 else math.nan


def relative_gain(baseline: Measured, system: Measured) -> dict[str, float]:
    """The share of the baseline's error that the system removes, with the ends of its 95 % interval."""
    gain, low, high = np.divide(difference(system, baseline)[:3], baseline.value or math.nan).tolist()
    return {"gain": gain, "gain_low": low, "gain_high": min(high, 1.0)}


def compare(names: Row, baseline: Measured, system: Measured, printed: Sequence[float] = ()) -> Row:
    """A row of gains.tsv, with no t-test. `printed` has the paper's gains on LRE 2007 and 2009, if it gives them."""
    lre07, lre09 = [*printed, math.nan, math.nan][:2]
    row = names | {"baseline_error": baseline.value, "system_error": system.value} | relative_gain(baseline, system)
    verdict = VERDICTS.get(difference(baseline, system).verdict, "does not appear")
    row |= {"t_test_p": math.nan, "t_test_subsets": 0}
    return row | {"verdict": verdict, "paper_lre07": lre07, "paper_lre09": lre09}
