"""A pooling of wide frames, such as a network's, after a projection to fewer and whitened features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lidkit.features.normalize import by_frame
from lidkit.frontends.protocol import Frames, Pooling

POSITIONS = 1201  # 24 s of a network's frames, and one for any beyond
PRIOR = 10  # pieces: a position that fewer reach keeps close to the mean of all frames


@dataclass(frozen=True, eq=False)
class Projection:
    """Each frame is normalised, loses the mean of its position, and is projected.

    A network adds its position to each frame. In Whisper's third layer that is over a third of the variance, on which
    a mixture would spend its Gaussians.
    """

    matrix: np.ndarray  # (width, D)
    centres: np.ndarray  # (positions, D), already projected; the last serves all later positions

    @classmethod
    def fit(
        cls, pieces: Iterable[np.ndarray], width: int, size: int, each: int, seed: int
    ) -> tuple["Projection", np.ndarray]:
        """On `size` principal components, with unit variance. It draws `each` frames a piece, and returns them too."""
        generator, drawn, places = np.random.default_rng(seed), [], []
        sums, counts = np.zeros((POSITIONS, width)), np.zeros((POSITIONS, 1))
        for rows in (_normalised(piece[: POSITIONS - 1]) for piece in pieces):
            sums[: len(rows)] += rows
            counts[: len(rows)] += 1
            places.append(generator.permutation(len(rows))[:each])
            drawn.append(rows[places[-1]])
        centres = ((sums + PRIOR * sums.sum(axis=0) / counts.sum()) / (counts + PRIOR)).astype(np.float32)
        rows = np.vstack(drawn)
        rows -= centres[np.concatenate(places)]
        variances, directions = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
        matrix = (directions / np.sqrt(np.maximum(variances, 1e-6)))[:, ::-1][:, :size].astype(np.float32, order="C")
        return cls(matrix, centres @ matrix), rows @ matrix

    def __call__(self, values: np.ndarray, first: int = 0) -> np.ndarray:
        """One piece's (frames, width) or (frames, layers, width), from position `first` on -> (frames, D)."""
        centres = self.centres.take(first + np.arange(len(values)), axis=0, mode="clip")
        return _normalised(values) @ self.matrix - centres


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
        return self.pooling.statistics(frames._replace(values=self.projection(frames.values, frames.first)), device)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        return self.pooling.vectors(statistics, seconds, device)

    def describe(self) -> dict[str, int]:
        return self.pooling.describe()

    def memory(self) -> float:
        return self.pooling.memory()
