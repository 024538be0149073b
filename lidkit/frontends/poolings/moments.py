"""The plainest pooling: the frames' mean and deviation."""

from dataclasses import dataclass

import numpy as np

from lidkit.features.normalize import by_frame
from lidkit.frontends.protocol import Frames, Pooling, Sample

MIN_DEVIATION = 1e-4


@dataclass(frozen=True, eq=False)
class Moments(Pooling):
    """Each piece's moments, averaged by its seconds of speech, and then standardised."""

    centre: np.ndarray  # (R,)
    spread: np.ndarray  # (R,)
    deviation: bool = True  # whether the deviation follows the mean
    normalised: bool = False  # whether it is that of normalised frames, as a network makes a few very large

    @classmethod
    def fit(cls, sample: Sample, seed: int = 0, deviation: bool = True) -> "Moments":
        normalised = sample[0].layers > 0
        rows = np.array([moments(frames, deviation, normalised) for frames in sample], np.float64)
        return cls(*standardization(rows), deviation, normalised)

    @classmethod
    def fit_mean(cls, sample: Sample, seed: int = 0) -> "Moments":
        return cls.fit(sample, deviation=False)

    @classmethod
    def fit_raw(cls, sample: Sample, seed: int = 0) -> "Moments":
        return cls.raw(sample[0].values.shape[1])

    @classmethod
    def raw(cls, size: int) -> "Moments":
        """The mean as it is, for frames whose scale has a meaning, such as log-probabilities."""
        return cls(np.zeros(size), np.ones(size), deviation=False)

    @property
    def size(self) -> int:
        return len(self.centre)

    def statistics(self, frames: Frames, device: str) -> np.ndarray:
        return frames.seconds * (moments(frames, self.deviation, self.normalised) - self.centre)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        return statistics / np.maximum(seconds, 1e-9)[:, None] / self.spread

    def describe(self) -> dict[str, int]:
        return {"Vector": self.size}


def moments(frames: Frames, deviation: bool = True, normalised: bool = False) -> np.ndarray:
    """The mean and then the deviation of (frames, D), as (2D,). Of a network's frames, each layer's in turn."""
    values = frames.by_layer()
    mean = values.mean(axis=0)
    return (np.hstack([mean, (by_frame(values) if normalised else values).std(axis=0)]) if deviation else mean).ravel()


def standardization(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the spread of (segments, R), each (R,)."""
    return rows.mean(axis=0), np.maximum(rows.std(axis=0), MIN_DEVIATION)
