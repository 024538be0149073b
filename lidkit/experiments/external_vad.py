"""Speech decisions from outside, as stretches of time that any window length and any speed can read off."""

import numpy as np

from lidkit.features.mfcc import Mfcc


def stretches(speech: np.ndarray, step: float) -> np.ndarray:
    """(steps,) booleans of `step` seconds each -> (stretches, 2) starts and ends in seconds."""
    return step * np.flatnonzero(np.diff(speech, prepend=False, append=False)).reshape(-1, 2)


def frame_decisions(spoken: np.ndarray, frames: int, mfcc: Mfcc, speed: float = 1.0) -> np.ndarray:
    """(frames,) booleans: whether each frame's centre lies in a stretch. The stretches may overlap.

    They are in the time of the unperturbed audio, which a copy runs through at its `speed`.
    """
    first = (mfcc.frame_length if mfcc.snip_edges else mfcc.frame_shift) / 2
    centres = speed * (first + mfcc.frame_shift * np.arange(frames)) / 1000
    starts, ends = np.sort(spoken, axis=0).T
    return np.searchsorted(starts, centres, "right") > np.searchsorted(ends, centres, "right")
