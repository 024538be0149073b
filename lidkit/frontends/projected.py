"""A pooling of wide frames, such as a network's, after a projection to fewer and whitened features."""

from dataclasses import dataclass

import numpy as np

from lidkit.features.normalize import by_frame
from lidkit.frontends.protocol import Frames, Pooling


@dataclass(frozen=True, eq=False)
class Projection:
    matrix: np.ndarray  # (width, D)
    offsets: np.ndarray  # (D,)

    @classmethod
    def fit(cls, values: np.ndarray, size: int) -> "Projection":
        """On the `size` principal components of these frames, each scaled to unit variance."""
        rows = _normalised(values)
        rows -= (centre := rows.mean(axis=0, dtype=np.float64).astype(np.float32))
        variances, directions = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
        matrix = (directions / np.sqrt(np.maximum(variances, 1e-6)))[:, ::-1][:, :size].astype(np.float32, order="C")
        return cls(matrix, -centre @ matrix)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(frames, width) or (frames, layers, width) -> (frames, D)."""
        return _normalised(values) @ self.matrix + self.offsets


def _normalised(values: np.ndarray) -> np.ndarray:
    """A network makes a few frames far larger than the rest."""
    return by_frame(values.astype(np.float32, copy=False)).reshape(len(values), -1)


@dataclass(frozen=True, eq=False)
class Projected:
    projection: Projection
    pooling: Pooling

    @property
    def size(self) -> int:
        return self.pooling.size

    def statistics(self, frames: Frames, device: str) -> np.ndarray:
        return self.pooling.statistics(frames._replace(values=self.projection(frames.values)), device)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        return self.pooling.vectors(statistics, seconds, device)

    def describe(self) -> dict[str, int]:
        return self.pooling.describe()

    def memory(self) -> float:
        return self.pooling.memory()
