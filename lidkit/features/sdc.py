"""Shifted delta cepstra, and the order in which they are normalised and stripped of pauses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features import normalize

MIN_SPEECH_FRAMES = 10  # fewer have no statistics to be normalised by, and count as no speech


@dataclass(frozen=True)
class Sdc:
    """Stored cepstra to model input. In N-d-P-k, N is the width of the cepstra; the rest have Kaldi's names."""

    delta_window: int = 2
    block_shift: int = 3
    num_blocks: int = 7
    delta_type: Literal["difference", "slope"] = "difference"  # the textbook's, or Kaldi's
    normalization: Literal["utterance", "sliding", "warp", "none"] = "utterance"
    norm_vars: bool = True
    cmn_window: int = 300
    normalize_first: bool = False  # Kaldi normalises the cepstra, pauses and all; the papers, the speech's SDC

    def __post_init__(self) -> None:
        if min(self.delta_window, self.block_shift, self.cmn_window) < 1 or self.num_blocks < 0:
            raise LidkitError("--delta-window, --block-shift and --cmn-window must be 1 or more; --num-blocks, 0")

    def __call__(self, cepstra: np.ndarray, speech: np.ndarray) -> np.ndarray:
        """(frames, N) and (frames,) booleans -> (speech frames, N * (k + 1))."""
        frames = np.flatnonzero(speech)
        if len(frames) < MIN_SPEECH_FRAMES:
            return np.empty((0, cepstra.shape[1] * (self.num_blocks + 1)), np.float32)
        if self.normalize_first:
            return self._stack(self._normalize(cepstra), frames)
        return self._normalize(self._stack(cepstra, frames))

    def _stack(self, cepstra: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The cepstra of the chosen frames, each followed by its blocks of deltas. The ends repeat."""
        reach, ahead = self.delta_window, self.block_shift * np.arange(self.num_blocks)
        count = len(cepstra) + ahead.max(initial=0)
        padded = cepstra.take(np.arange(-reach, count + reach), axis=0, mode="clip").astype(np.float32, copy=False)

        def difference(lag: int) -> np.ndarray:
            return padded[reach + lag :][:count] - padded[reach - lag :][:count]

        if self.delta_type == "difference":
            deltas = difference(reach)
        else:
            lags = range(1, reach + 1)
            deltas = np.sum([lag * difference(lag) for lag in lags], axis=0) / (2 * sum(lag**2 for lag in lags))
        rows = frames[:, None] + np.concatenate([[reach], len(padded) + ahead])
        return np.vstack([padded, deltas]).take(rows, axis=0).reshape(len(frames), -1)

    def _normalize(self, features: np.ndarray) -> np.ndarray:
        match self.normalization:
            case "utterance":
                return normalize.by_utterance(features, self.norm_vars)
            case "sliding":
                return normalize.sliding(features, self.cmn_window, self.norm_vars)
            case "warp":
                return normalize.warp(features, self.cmn_window)
        return features
