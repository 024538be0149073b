"""The papers' source of frames: mel cepstra and their shifted deltas, where the VAD finds speech."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lidkit.features.long import Long, joined
from lidkit.features.mfcc import Mfcc
from lidkit.features.pieces import split
from lidkit.features.sdc import Sdc
from lidkit.features.vad import EnergyVad
from lidkit.frontends.protocol import MAIN, Frames, Source, Streams


@dataclass(frozen=True)
class Analysis:
    """What turns samples into the cepstra and speech decisions that a feature directory stores."""

    mfcc: Mfcc
    vad: EnergyVad | None  # None where the decisions came from elsewhere

    def __call__(self, samples: Long) -> tuple[Long, np.ndarray]:
        """(samples,) -> cepstra (frames, N) and speech (frames,) booleans."""
        decisions = []

        def pieces() -> Iterator[np.ndarray]:
            assert self.vad, "features made with an external VAD cannot be made again from audio alone"
            for part in split(self.mfcc.frames_of(len(samples)), frame_rate(self)):
                cepstra, log_energy = self.mfcc(samples, part)
                decisions.append(self.vad(log_energy, self.mfcc.window_samples))
                yield cepstra

        return joined(pieces()), np.concatenate(decisions)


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

    def frames(self, samples: np.ndarray) -> Frames:
        assert self.analysis
        return self.stack(*self.analysis(samples))

    def stack(self, cepstra: Long, speech: np.ndarray) -> Frames:
        """Of one piece's cepstra (frames, N) and speech (frames,)."""
        values, rate = self.sdc(np.asarray(cepstra), speech), frame_rate(self.analysis)
        return Frames(values, len(values) / rate, np.flatnonzero(speech)[: len(values)] / rate)

    def recall(self, cepstra: Long, speech: np.ndarray) -> Iterator[Streams]:
        """What hearing a segment would give, from its stored features."""
        rate = frame_rate(self.analysis)
        for piece in zip(split(cepstra, rate), split(speech, rate), strict=True):
            yield {MAIN: self.stack(*piece)}


def plain(sample_rate: int) -> Cepstra:
    """Cepstra and their deltas, not normalised, so that a pooling of their moments has something to go by."""
    sdc = Sdc(delta_window=1, num_blocks=1, normalization="none")
    return Cepstra(Analysis(Mfcc(sample_rate, use_energy=False), EnergyVad("local")), sdc)
