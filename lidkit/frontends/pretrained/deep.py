"""Deep i-vectors: our own UBM and extractor on a network's frames, at the sizes that a sample supports.

The settings follow cross-validation over training speakers of two corpora: see benchmarks/deep_ivectors.py.
"""

from collections.abc import Iterable

import numpy as np

from lidkit.frontends.ivector import gmm, sizes
from lidkit.frontends.ivector.gmm import Gmm
from lidkit.frontends.ivector.variability import POSTERIOR_SCALE, RIDGE, TotalVariability
from lidkit.frontends.projected import Projection

FEATURES, GAUSSIANS, RANK, ITERATIONS = 384, 64, 400, 1  # at most
UBM_FRAMES = 100_000


def features_for(width: int) -> int:
    """Language lies in directions of small variance, so half of them are kept."""
    return min(width // 2, FEATURES)


def fit_ubm(pieces: Iterable[np.ndarray], count: int, width: int, seed: int) -> tuple[Projection, Gmm]:
    """From as many frames of each of `count` pieces."""
    projection, values = Projection.fit(pieces, width, features_for(width), max(UBM_FRAMES // count, 1), seed)
    mixture = gmm.initialize(values, min(sizes.gaussians_for(len(values)), GAUSSIANS), seed)
    for _ in range(gmm.ITERATIONS):
        mixture = mixture.update(mixture.accumulate([values]))
    return projection, mixture


def statistics_of(pieces: Iterable[np.ndarray], count: int, projection: Projection, mixture: Gmm) -> np.ndarray:
    """(count, C, 1 + D)."""
    row = np.dtype((np.float32, (len(mixture.means), 1 + mixture.means.shape[1])))
    return np.fromiter((mixture.statistics(projection(frames)) for frames in pieces), row, count)


def fit_variability(statistics: np.ndarray, rank: int = RANK, iterations: int = ITERATIONS) -> TotalVariability:
    rank = max(min(rank, len(statistics) // 4, statistics[0, :, 1:].size // 2), 2)
    variability = TotalVariability.principal(statistics, len(statistics), rank, POSTERIOR_SCALE)
    for _ in range(iterations):
        batches = np.split(statistics, range(sizes.BATCH, len(statistics), sizes.BATCH))
        variability = variability.improve(batches, RIDGE)[0]
    return variability
