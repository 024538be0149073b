"""The bootstrap. It draws speakers, since one speaker's segments succeed and fail together."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lidkit.errors import some
from lidkit.evaluation.metrics import OUT, Trials

DRAWS = 200
PERCENTILES = (2.5, 97.5)  # the ends of an interval
MIN_SPEAKERS = 3  # in each language: draws of fewer show little or nothing of how its speakers vary
BETTER, WORSE, SAME, UNCLEAR, TOO_FEW = "better", "worse", "the same", "no clear difference", "too few speakers"


class Measured(NamedTuple):
    """A measure of one system, on a test set and on each draw of its speakers. Too few speakers give no draws."""

    value: float
    draws: np.ndarray
    speakers: int

    def interval(self, name: str) -> dict[str, float]:
        """The ends of the middle 95 % of the draws, as NAME_low and NAME_high. Both are NaN if there is no spread."""
        low, high = np.percentile(self.draws, PERCENTILES).tolist() if len(self.draws) else (0, 0)
        low, high = (low, high) if high - low > 1e-12 else (math.nan, math.nan)
        return {f"{name}_low": low, f"{name}_high": high}


def too_few_speakers(labels: np.ndarray, speakers: Sequence[str], languages: Sequence[str] = ()) -> str:
    """A phrase that names the languages whose few speakers would make an interval falsely narrow; empty if none do."""
    counts = Counter(label for label, _ in set(zip(labels.tolist(), speakers, strict=True)) if label != OUT)
    few = sorted(label for label, count in counts.items() if count < MIN_SPEAKERS)
    named = some(languages[number] for number in few) if languages else "a language"
    return f"fewer than {MIN_SPEAKERS} test speakers in {named}" if few else ""


class Bootstrap:
    """Draws with replacement of one test set's speakers. Every system meets the same draws, so comparisons are paired.

    `labels` and `speakers` are (segments,). If the speakers are too few, there are no draws.
    """

    def __init__(self, labels: np.ndarray, speakers: Sequence[str], draws: int = DRAWS) -> None:
        names, self._speaker_of = np.unique(np.asarray(speakers), return_inverse=True)
        self.speakers = count = len(names)
        generator, draws = np.random.default_rng(0), 0 if too_few_speakers(labels, speakers) else draws
        self._draws = [np.bincount(generator.integers(count, size=count), minlength=count) for _ in range(draws)]

    def __iter__(self) -> Iterator[np.ndarray]:
        """For each draw, the (segments,) counts of how often it has each segment."""
        return (counts[self._speaker_of] for counts in self._draws)

    def measure(self, trials: Trials, compute: Callable[[Trials], float]) -> Measured:
        return Measured(compute(trials), np.array([compute(trials.drawn(counts)) for counts in self]), self.speakers)

    def measures(self, trials: Trials) -> dict[str, Measured]:
        """All the measures at once, which lets them share their work on each draw."""
        drawn = [trials.drawn(counts).measures() for counts in self]
        return {
            name: Measured(value, np.array([one[name] for one in drawn]), self.speakers)
            for name, value in trials.measures().items()
        }


class Difference(NamedTuple):
    """How a measure differs between two systems that met the same draws."""

    value: float  # the second system's measure, less the first's
    low: float  # the ends of its 95 % interval, which are NaN where the draws show no spread
    high: float
    verdict: str  # on the second system


def difference(first: Measured, second: Measured, higher_is_better: bool = False) -> Difference:
    """Judge the second system against the first. Percentiles are too narrow for few speakers, hence Student's t."""
    from scipy.special import stdtrit  # slow to import, and scoring one system does not need it

    value, draws, count = second.value - first.value, second.draws - first.draws, first.speakers
    if not len(draws):
        return Difference(value, math.nan, math.nan, TOO_FEW)
    margin = float(stdtrit(count - 1, 0.975) * np.std(draws, ddof=1) * math.sqrt(count / (count - 1)))
    if abs(value) > margin + 1e-12:
        verdict = BETTER if (value > 0) == higher_is_better else WORSE
    else:
        verdict = UNCLEAR if margin > 1e-12 else SAME
    return Difference(value, *((value - margin, value + margin) if margin > 1e-12 else (math.nan, math.nan)), verdict)
