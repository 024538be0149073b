"""The universal background model, together with the features that it was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lidkit.features.mfcc import Mfcc
from lidkit.features.sdc import Sdc
from lidkit.features.vad import EnergyVad
from lidkit.frontends.devices import CPU
from lidkit.frontends.ivector.gmm import Gmm


@dataclass(frozen=True)
class Analysis:
    """What turns samples into the cepstra and speech decisions that a feature directory stores."""

    mfcc: Mfcc
    vad: EnergyVad | None  # None where the decisions came from elsewhere

    def __call__(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(samples,) -> cepstra (frames, N) and speech (frames,) booleans."""
        assert self.vad, "features made with an external VAD cannot be made again from audio alone"
        cepstra, log_energy = self.mfcc(samples)
        return cepstra, self.vad(log_energy, self.mfcc.window_samples)


def frame_rate(analysis: Analysis | None) -> float:
    """Frames a second. Another program's features are taken to have Kaldi's default."""
    return 1000 / (analysis.mfcc if analysis else Mfcc).frame_shift


@dataclass(frozen=True, eq=False)
class Ubm:
    analysis: Analysis | None  # None for features that another program made
    sdc: Sdc
    gmm: Gmm

    @property
    def num_ceps(self) -> int:
        return self.gmm.means.shape[1] // (self.sdc.num_blocks + 1)

    def statistics(self, cepstra: np.ndarray, speech: np.ndarray, device: str = CPU) -> np.ndarray:
        """(C, 1 + D): each Gaussian's count, and its sum of frames, centred and scaled by that Gaussian."""
        statistics = self.gmm.first_order(self.sdc(cepstra, speech), device=device)
        centres, scales = self._standardization
        statistics -= statistics[:, :1] * centres
        statistics *= scales
        return statistics

    @cached_property
    def _standardization(self) -> tuple[np.ndarray, np.ndarray]:
        """(C, 1 + D) centres and scales, whose first column leaves the counts as they are."""
        return np.insert(self.gmm.means, 0, 0, axis=1), np.insert(self.gmm.variances**-0.5, 0, 1, axis=1)
