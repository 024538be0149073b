"""A network's wide frames as fewer and whitened features, which a mixture of Gaussians can model."""

from dataclasses import dataclass

import numpy as np

from lidkit.features.normalize import by_frame
from lidkit.frontends.protocol import Frames, Sample

FRAMES, MOST_FEATURES = 100_000, 384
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
    def fit(cls, sample: Sample, seed: int) -> tuple["Projection", np.ndarray]:
        """Fit the principal components of as many frames from each segment. Those frames are returned, projected."""
        width, each = sample[0].values.shape[1], max(FRAMES // len(sample), 1)
        size = min(width // 2, MOST_FEATURES)  # language lies in directions of small variance, so half are kept
        generator, drawn, places = np.random.default_rng(seed), [], []
        sums, counts = np.zeros((POSITIONS, width)), np.zeros((POSITIONS, 1))
        for rows in (_normalised(frames)[: POSITIONS - 1] for frames in sample):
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

    def __call__(self, frames: Frames) -> np.ndarray:
        """One piece's frames, projected to (frames, D)."""
        centres = self.centres.take(frames.first + np.arange(len(frames.values)), axis=0, mode="clip")
        return _normalised(frames) @ self.matrix - centres


def _normalised(frames: Frames) -> np.ndarray:
    """The (frames, width) with each layer's frame normalised, as a network makes a few far larger than the rest."""
    return by_frame(frames.by_layer()).reshape(frames.values.shape)
