"""Confidence intervals by drawing speakers, since one speaker's segments succeed and fail together."""

from collections.abc import Iterator, Sequence

import numpy as np

from lidkit.evaluation.metrics import MEASURES, Trials

DRAWS = 200


def speaker_draws(speakers: Sequence[str], draws: int = DRAWS) -> Iterator[np.ndarray]:
    """(segments,) counts for each draw of the speakers with replacement. Every call gives the same draws."""
    names, speaker_of = np.unique(np.asarray(speakers), return_inverse=True)
    generator = np.random.default_rng(0)
    for _ in range(draws):
        yield np.bincount(generator.integers(len(names), size=len(names)), minlength=len(names))[speaker_of]


def interval(samples: Sequence[float]) -> tuple[float, float]:
    """The middle 95 %."""
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def intervals(trials: Trials, speakers: Sequence[str], draws: int = DRAWS) -> dict[str, tuple[float, float]]:
    """The 95 % interval of each measure."""
    samples = [trials.measures(counts) for counts in speaker_draws(speakers, draws)]
    return {name: interval([sample[name] for sample in samples]) for name in MEASURES}
