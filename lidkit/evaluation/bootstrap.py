"""Confidence intervals by drawing speakers, since one speaker's segments succeed and fail together."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from lidkit.evaluation.metrics import MEASURES, OUT, Trials

DRAWS = 200
MIN_SPEAKERS = 3  # in each language: draws of fewer show little or nothing of how its speakers vary


def speaker_draws(speakers: Sequence[str], draws: int = DRAWS) -> Iterator[np.ndarray]:
    """(segments,) counts for each draw of the speakers with replacement. Every call gives the same draws."""
    names, speaker_of = np.unique(np.asarray(speakers), return_inverse=True)
    generator = np.random.default_rng(0)
    for _ in range(draws):
        yield np.bincount(generator.integers(len(names), size=len(names)), minlength=len(names))[speaker_of]


def too_few_speakers(labels: np.ndarray, speakers: Sequence[str]) -> list[int]:
    """The languages, among (segments,) labels, whose few speakers would make any interval falsely narrow."""
    counts = Counter(label for label, _ in set(zip(labels.tolist(), speakers, strict=True)) if label != OUT)
    return sorted(label for label, count in counts.items() if count < MIN_SPEAKERS)


def interval(samples: Sequence[float]) -> tuple[float, float]:
    """The middle 95 %."""
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def intervals(trials: Trials, speakers: Sequence[str], draws: int = DRAWS) -> dict[str, tuple[float, float]]:
    """The 95 % interval of each measure. It is NaN where speakers are too few, or the draws do not differ."""
    found = dict.fromkeys(MEASURES, (np.nan, np.nan))
    if too_few_speakers(trials.labels, speakers):
        return found
    samples = [trials.measures(counts) for counts in speaker_draws(speakers, draws)]
    ends = {name: interval([sample[name] for sample in samples]) for name in MEASURES}
    return found | {name: (low, high) for name, (low, high) in ends.items() if high - low > 1e-12}
