"""The papers' source of frames: mel cepstra and their shifted deltas, where the VAD finds speech."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lidkit.features.long import Long, joined, split
from lidkit.features.mfcc import Mfcc
from lidkit.features.sdc import Sdc
from lidkit.features.vad import EnergyVad
from lidkit.frontends.devices import CPU
from lidkit.frontends.protocol import MAIN, Frames, Source, Streams


@dataclass(frozen=True, eq=False)
class Features:
    """An utterance's cepstra and speech decisions. A slice has the same frames of both."""

    cepstra: Long  # (frames, N)
    speech: np.ndarray  # (frames,) booleans

    def __len__(self) -> int:
        return len(self.speech)

    def __getitem__(self, frames: slice) -> "Features":
        return Features(self.cepstra[frames], self.speech[frames])


@dataclass(frozen=True)
class Analysis:
    """What turns samples into the cepstra and speech decisions that a feature directory stores."""

    mfcc: Mfcc
    vad: EnergyVad | None  # None where the decisions came from elsewhere

    def __call__(self, samples: Long) -> Features:
        decisions = []

        def pieces() -> Iterator[np.ndarray]:
            assert self.vad, "features made with an external VAD cannot be made again from audio alone"
            for part in split(self.mfcc.frames_of(len(samples)), frame_rate(self)):
                cepstra, log_energy = self.mfcc(samples, part)
                decisions.append(self.vad(log_energy, self.mfcc.window_samples))
                yield cepstra

        return Features(joined(pieces()), np.concatenate(decisions))


def frame_rate(analysis: Analysis | None) -> float:
    """Frames a second. Another program's features are taken to have Kaldi's default."""
    return 1000 / (analysis.mfcc if analysis else Mfcc).frame_shift


@dataclass(frozen=True)
class Cepstra(Source):
    analysis: Analysis | None  # None for features that another program made
    sdc: Sdc

    @property
    def sample_rate(self) -> int:  # type: ignore[override]
        assert self.analysis
        return self.analysis.mfcc.sample_frequency

    @property
    def obstacle(self) -> str:
        whole = self.analysis and self.analysis.vad
        return "" if whole else "it was trained on features or speech decisions that another program made"

    @property
    def row_rate(self) -> float:
        return frame_rate(self.analysis)

    def analyse(self, samples: Long) -> Features:
        """An utterance's features, which are computed before it is cut, so that a cut keeps its speech decisions."""
        assert self.analysis
        return self.analysis(samples)

    def forward(self, piece: Features, device: str = CPU) -> Streams:
        values = self.sdc(np.asarray(piece.cepstra), piece.speech)
        times = np.flatnonzero(piece.speech)[: len(values)] / self.row_rate
        return {MAIN: Frames(values, len(values) / self.row_rate, times)}


def plain(sample_rate: int) -> Cepstra:
    """Cepstra and their deltas, not normalised, so that a pooling of their moments has something to go by."""
    sdc = Sdc(delta_window=1, num_blocks=1, normalization="none")
    return Cepstra(Analysis(Mfcc(sample_rate, use_energy=False), EnergyVad("local")), sdc)
