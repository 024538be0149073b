"""The plainest pooling: the frames' mean and deviation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lidkit.features.normalize import by_frame
from lidkit.frontends.protocol import Frames

MIN_DEVIATION = 1e-4


@dataclass(frozen=True, eq=False)
class Moments:
    """Each piece's moments, averaged by its seconds of speech, and then standardised."""

    centre: np.ndarray  # (R,)
    spread: np.ndarray  # (R,)
    deviation: bool = True  # whether the deviation follows the mean
    normalised: bool = False  # whether it is that of normalised frames, for sources with a few very large ones

    @classmethod
    def fit(
        cls, sample: Sequence[Frames], seed: int = 0, deviation: bool = True, normalised: bool = False
    ) -> "Moments":
        rows = np.array([moments(frames.values, deviation, normalised) for frames in sample], np.float64)
        return cls(rows.mean(axis=0), np.maximum(rows.std(axis=0), MIN_DEVIATION), deviation, normalised)

    @classmethod
    def unchanged(cls, size: int) -> "Moments":
        """For a stream whose one frame is already the vector."""
        return cls(np.zeros(size), np.ones(size), deviation=False)

    @property
    def size(self) -> int:
        return len(self.centre)

    def statistics(self, frames: Frames, device: str) -> np.ndarray:
        return frames.seconds * (moments(frames.values, self.deviation, self.normalised) - self.centre)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        return statistics / np.maximum(seconds, 1e-9)[:, None] / self.spread

    def describe(self) -> dict[str, int]:
        return {"Vector": self.size}

    def memory(self) -> float:
        return 0


def moments(values: np.ndarray, deviation: bool = True, normalised: bool = False) -> np.ndarray:
    """(frames, D) -> the mean and then the deviation, (2D,). Of (frames, layers, D), each layer's in turn."""
    mean = values.mean(axis=0)
    return (np.hstack([mean, (by_frame(values) if normalised else values).std(axis=0)]) if deviation else mean).ravel()
