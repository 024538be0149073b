"""The i-vector front end: from samples to one vector."""

from dataclasses import dataclass

import numpy as np

from lidkit.frontends.devices import CPU
from lidkit.frontends.ivector.ubm import Ubm, frame_rate
from lidkit.frontends.ivector.variability import TotalVariability


@dataclass(frozen=True, eq=False)
class Extractor:
    ubm: Ubm
    variability: TotalVariability

    @property
    def sample_rate(self) -> int:
        assert self.ubm.analysis
        return self.ubm.analysis.mfcc.sample_frequency

    def summarize(self, samples: np.ndarray) -> np.ndarray:
        """(samples,) -> statistics (C, 1 + D). Those of a long recording's pieces add up."""
        assert self.ubm.analysis
        return self.ubm.statistics(*self.ubm.analysis(samples))

    def vectors(self, summaries: np.ndarray, device: str = CPU) -> tuple[np.ndarray, np.ndarray]:
        """(segments, C, 1 + D) -> i-vectors (segments, R), and seconds of speech (segments,)."""
        frames = np.round(summaries[:, :, 0].sum(axis=1, dtype=np.float64))
        return self.variability.extract(summaries, device), frames / frame_rate(self.ubm.analysis)
