"""What counts as speech in an utterance. Training, scoring and `identify` all decide it here, and in the same way.

The gate finds the *gaps*: long stretches of silence, tones, music or noise. What is left is joined up, and everything
after this takes it for the whole utterance. Only times that users see are those of the utterance with its gaps.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lidkit.features import augment
from lidkit.features.gate import speech_spans
from lidkit.features.long import Long, blocks_of, joined, split
from lidkit.features.neural_vad import RATE
from lidkit.features.resample import resample
from lidkit.features.vad import speech_frames

MAX_SAMPLE = 1e12  # the powers of larger samples overflow


@dataclass(frozen=True, eq=False)
class Gaps:
    """The stretches of an utterance that the gate drops."""

    times: np.ndarray  # (gaps, 2): their starts and ends in seconds, in order

    @classmethod
    def find(cls, audio: Long, rate: int, gate: bool = True) -> "Gaps":
        """The gaps in (samples,) on the 16-bit scale. Without the `gate`, there are none."""
        edges, start = [0], 0
        for piece in split(audio, rate):
            spans = speech_spans(np.asarray(piece), rate) if gate else [slice(0, len(piece))]
            edges += [start + edge for span in spans for edge in (span.start, span.stop)]
            start += len(piece)
        pairs = np.reshape([*edges, start], (-1, 2))
        return cls(pairs[pairs[:, 0] < pairs[:, 1]] / rate)

    @classmethod
    def parse(cls, text: str) -> "Gaps":
        """From a value of the table utt2gaps, which has each gap's start and end."""
        return cls(np.array([] if text == "none" else text.split(), float).reshape(-1, 2))

    def __str__(self) -> str:
        return " ".join(f"{time:.6f}" for time in self.times.ravel()) or "none"

    @property
    def lengths(self) -> np.ndarray:
        return self.times[:, 1] - self.times[:, 0]

    def between(self, audio: Long, rate: int) -> list[slice]:
        """The parts of the utterance's samples that are kept."""
        edges = [0, *(round(time * rate) for time in self.times.ravel().tolist()), len(audio)]
        return [slice(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]

    def to_speech(self, time: float) -> float:
        """A time in the utterance -> that in its speech."""
        return time - float(np.clip(time - self.times[:, 0], 0, self.lengths).sum())

    def to_utterance(self, times: np.ndarray) -> np.ndarray:
        """Times in the speech -> those in the utterance. At a joint, that is the end of the gap."""
        dropped = np.append(0, self.lengths.cumsum())
        return times + dropped[np.searchsorted(self.times[:, 0] - dropped[:-1], times, "right")]


NO_GAPS = Gaps(np.empty((0, 2)))


@dataclass(frozen=True, eq=False)
class Speech:
    """An utterance without its gaps."""

    samples: Long  # (samples,) on the 16-bit scale
    rate: int
    gaps: Gaps = NO_GAPS
    features: Any = None  # where they were stored beforehand: what the source would make of the samples

    @classmethod
    def of(cls, audio: Long, rate: int, gaps: Gaps) -> "Speech":
        if len(gaps.times):
            audio = joined(block for span in gaps.between(audio, rate) for block in blocks_of(audio[span]))
        return cls(audio, rate, gaps)

    @classmethod
    def stored(cls, features: Any, gaps: Gaps = NO_GAPS) -> "Speech":
        return cls(np.empty(0, np.float32), RATE, gaps, features)

    def at(self, rate: int) -> Long:
        """The samples at that rate."""
        if rate == self.rate:
            return self.samples
        return joined(resample(np.asarray(piece), self.rate, rate) for piece in split(self.samples, self.rate))

    def perturbed(self, perturbation: str, name: str) -> "Speech":
        """An altered copy, which has the same gaps, at its own speed."""
        samples = augment.perturb(self.samples, self.rate, perturbation, name)
        return Speech(samples, self.rate, Gaps(self.gaps.times / augment.speed_of(perturbation)))

    @cached_property
    def decisions(self) -> np.ndarray:
        """A boolean for each 10 ms, which is false in pauses. Cuts go by these, so they are the same for any model."""
        return np.concatenate([speech_frames(np.asarray(piece), RATE) for piece in split(self.at(RATE), RATE)])
