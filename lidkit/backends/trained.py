"""A trained back end, as a model stores and applies it."""

from dataclasses import dataclass

import numpy as np

from lidkit.backends.class_moments import ClassStatistics
from lidkit.backends.fusion import Fusion
from lidkit.backends.layers import Layer
from lidkit.backends.probabilities import log_mean_exp

CHUNK = 8192  # vectors scored at a time


@dataclass(frozen=True, eq=False)
class Others:
    """A back end's scores for languages that are not its own."""

    scorer: Layer  # (segments, R) -> (segments, others), raw, and less the mean of its own languages' scores
    share: float = 0.0  # what an unknown language is expected to make up of them; 0 where they are only a sample


@dataclass(frozen=True, eq=False)
class Backend:
    """A trained back end, which turns (segments, R) vectors and (segments,) seconds of speech into scores."""

    languages: list[str]
    scorers: list[Layer]
    durations: list[float]  # the seconds of speech that each scorer was trained for, in ascending order
    calibration: Fusion | None = None
    others: Others | None = None
    statistics: ClassStatistics | None = None

    def raw_scores(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return (segments, languages) scores, each segment's from the scorer of the duration nearest its own."""
        scores = np.zeros((len(vectors), len(self.languages)))
        nearest = np.searchsorted(np.sqrt(np.multiply(self.durations[:-1], self.durations[1:])), seconds)  # by ratio
        for index, scorer in enumerate(self.scorers):
            rows = np.flatnonzero((nearest == index) & (seconds > 0))
            for start in range(0, len(rows), CHUNK):
                chunk = rows[start : start + CHUNK]
                scores[chunk] = scorer(vectors[chunk].astype(np.float64))  # raw scores can be large and close
        return scores

    def __call__(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return (segments, languages) scores: log-likelihoods if it is calibrated, and flat without speech."""
        scores = self.raw_scores(vectors, seconds)
        return self.calibration(scores[None], seconds) if self.calibration else scores

    def score_others(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return (segments,) log-likelihoods of the other languages together, on that scale; NaN if it knows none."""
        if not (self.others and self.calibration):
            return np.full(len(vectors), np.nan)
        return log_mean_exp(self.calibration.scales(seconds).T * self.others.scorer(vectors))
