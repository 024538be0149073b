"""Vectors so alike that they must come from the same audio, whatever its level, coding or trimming."""

import numpy as np

from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.layers import sphere, unit_length

ALIKE = 0.88  # a cosine. Different clips seldom pass 0.7, and a copy in another coding is near 0.95
BLOCK = 1024  # vectors compared with the others at a time


def twins(vectors: np.ndarray) -> list[tuple[int, int]]:
    """Of (segments, R), each row that nearly repeats an earlier one, after the nearest such."""
    # Whitening plays down the few directions of a voice or a channel, along which different clips are alike.
    covariance = ClassMoments.of(vectors, np.zeros(len(vectors), int), first := sphere(vectors)).shrunk(0.2)
    points = unit_length(first(vectors) @ np.linalg.cholesky(np.linalg.inv(covariance))).astype(np.float32)
    by_chance = np.sqrt(1 - (10 * len(points) ** 2) ** (-2 / max(points.shape[1] - 1, 0.1)))  # in few dimensions
    least, pairs = max(ALIKE, by_chance + 1e-6), []
    for start in range(0, len(points), BLOCK):
        cosines = np.tril(points[start : start + BLOCK] @ points[: start + BLOCK].T, start - 1)
        pairs += [(int(cosines[row].argmax()), start + int(row)) for row in np.flatnonzero(cosines.max(axis=1) > least)]
    return pairs
