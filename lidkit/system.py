"""Systems, and the model that fuses them. The recipe and `identify` both score through these."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lidkit.backends.layers import Layer
from lidkit.fusion import Fusion
from lidkit.open_set import OutOfSet

CHUNK = 8192  # vectors scored at a time


class FrontEnd(Protocol):
    """Audio to one vector a segment."""

    @property
    def sample_rate(self) -> int: ...

    def summarize(self, samples: np.ndarray) -> np.ndarray:
        """(samples,) on the 16-bit scale -> statistics of a fixed shape, which add up over pieces of audio."""

    def vectors(self, summaries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(segments, ...) statistics -> vectors (segments, R), and seconds of speech (segments,)."""


@dataclass(frozen=True, eq=False)
class Backend:
    """Vectors to scores."""

    languages: list[str]
    scorers: list[Layer]
    durations: list[float]  # the seconds of speech that each scorer was trained for
    calibration: Fusion | None = None

    def raw_scores(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """(segments, languages), each from the scorer of the duration nearest its own."""
        scores, nearest = (
            np.zeros((len(vectors), len(self.languages))),
            nearest_duration(seconds, self.durations),
        )
        for index, scorer in enumerate(self.scorers):
            rows = np.flatnonzero((nearest == index) & (seconds > 0))
            for start in range(0, len(rows), CHUNK):
                chunk = rows[start : start + CHUNK]
                scores[chunk] = scorer(vectors[chunk].astype(np.float64))  # raw scores can be large and close
        return scores

    def __call__(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """(segments, languages) log-likelihoods, if it is calibrated; flat where there is no speech."""
        scores = self.raw_scores(vectors, seconds)
        return self.calibration(scores[None], seconds) if self.calibration else scores


def nearest_duration(seconds: np.ndarray, durations: list[float]) -> np.ndarray:
    """(segments,) indices into ascending `durations`. Nearness is by ratio."""
    return np.searchsorted(np.sqrt(np.multiply(durations[:-1], durations[1:])), seconds)


@dataclass(frozen=True, eq=False)
class FinalFusion:
    """The last stage: several systems' scores to closed-set and open-set log-likelihoods."""

    languages: list[str]
    fusion: Fusion
    out_of_set: OutOfSet | None

    def __call__(self, scores: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """(systems, segments, languages) and (systems, segments) -> (segments, languages) and (segments,)."""
        duration = seconds.mean(axis=0)
        fused = self.fusion(scores, duration)
        return fused, self.out_of_set(fused, duration) if self.out_of_set else None


@dataclass(frozen=True, eq=False)
class System:
    name: str
    front_end: str  # one of the model's `front_end_names`
    backend: Backend


@dataclass(frozen=True, eq=False)
class Model:
    """What exp/model holds."""

    front_end_names: list[str]
    front_ends: list[FrontEnd]
    systems: list[System]
    final: FinalFusion

    @property
    def languages(self) -> list[str]:
        return self.final.languages

    def score(self, summaries: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Each front end's (segments, ...) statistics -> log-likelihoods, out-of-set ones, and seconds of speech."""
        vectors = {
            name: front_end.vectors(summary)
            for name, front_end, summary in zip(self.front_end_names, self.front_ends, summaries, strict=True)
        }
        scores = np.array([system.backend(*vectors[system.front_end]) for system in self.systems])
        seconds = np.array([vectors[system.front_end][1] for system in self.systems])
        return *self.final(scores, seconds), seconds.mean(axis=0)
