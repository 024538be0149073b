"""The i-vector as a pooling of any source's frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lidkit.frontends.cepstra import Cepstra
from lidkit.frontends.devices import BRIEFLY
from lidkit.frontends.ivector import gmm, sizes
from lidkit.frontends.ivector.gmm import Gmm
from lidkit.frontends.ivector.schedule import Schedule
from lidkit.frontends.ivector.variability import POSTERIOR_SCALE, RIDGE, TotalVariability
from lidkit.frontends.protocol import Frames


@dataclass(frozen=True, eq=False)
class Ubm:
    """The universal background model, together with the features that it was trained on."""

    source: Cepstra
    gmm: Gmm


@dataclass(frozen=True, eq=False)
class MixturePooling:
    """One whose statistics are each Gaussian's count and sum of frames."""

    gmm: Gmm

    @property
    def size(self) -> int:
        return len(self.gmm.means) + self.gmm.means.size

    def statistics(self, frames: Frames, device: str) -> np.ndarray:
        return self.gmm.statistics(frames.values, device).ravel()


@dataclass(frozen=True, eq=False)
class IVector(MixturePooling):
    variability: TotalVariability

    @classmethod
    def fit(cls, sample: Sequence[Frames], seed: int = 0) -> "IVector":
        """In one process, at the sizes that the sample supports. The recipe's steps share this work among jobs."""
        segments = [frames.values.astype(np.float32, copy=False) for frames in sample]
        frames = sum(map(len, segments))
        mixture = gmm.fit_stepwise(np.vstack(segments), sizes.gaussians_for(frames), seed)
        statistics = np.array([mixture.statistics(values) for values in segments])
        rank, objectives = sizes.rank_for(len(segments), 1, mixture.means.size), list[float]()
        shuffled = (statistics[row] for row in np.random.default_rng(seed).permutation(len(statistics)))
        variability = TotalVariability.principal(shuffled, sizes.START, rank, POSTERIOR_SCALE)
        while not Schedule.for_extractor(frames, variability.loadings.size).ended(objectives):
            batches = np.split(statistics, range(sizes.BATCH, len(statistics), sizes.BATCH))
            variability, objective = variability.improve(batches, RIDGE)
            objectives.append(objective)
        return cls(mixture, variability)

    def vectors(self, statistics: np.ndarray, seconds: np.ndarray, device: str) -> np.ndarray:
        statistics = statistics.reshape(len(statistics), len(self.gmm.means), -1)
        if device == BRIEFLY:
            return np.array([self.variability.extract_without_tables(one) for one in statistics])
        return self.variability.extract(statistics, device)

    def describe(self) -> dict[str, int]:
        gaussians, dim, rank = self.variability.loadings.shape
        return {"Features": dim, "Gaussians": gaussians, "Vector": rank}

    def memory(self) -> float:
        return sizes.extraction_bytes(*self.variability.loadings.shape)
