"""Speech or not, frame by frame, from energy."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

SILENT_POWER = 4  # mean square on the 16-bit scale: 84 dB below full scale, and above the dither
DECIBELS = 10 / np.log(10)  # in a unit of natural-log energy
FRAME = 0.01  # seconds

# The local rule. Lengths are in frames, and levels in dB. benchmarks/loud_moments.py measures what they achieve.
SMOOTHING = 5
BLOCK = 20  # about a syllable
LIVELY = 7  # the level moves by more than this within a block of speech, and by less in a pause or in steady noise
STEADY = 1  # and by less than this in a tone
TURN, PASSAGE = 11, 21  # the lively blocks that make a talker's short turn, and that outvote a loud moment
QUANTILE = 0.75  # of their peaks: the level of the speech
HEADROOM = 5  # the loudest frame of a clip of speech lies about this far above that level
CORE = 6  # a loud moment lasts until it has fallen this far below it
LOUD, DEAFENING = 8, 15  # above the level: too loud to count as speech, and too loud to give an encoder
MARGIN = 10  # beside a loud moment, where deltas still reach it
LEAST = 12  # frames that stay near the level. With fewer it is that of clicks, and the loud moment is a lone word


@dataclass(frozen=True)
class EnergyVad:
    """`local` keeps frames near the level of the speech around them, and `range` those near the loudest of all.

    `kaldi` is compute-vad, with its options and defaults.
    """

    vad_type: Literal["local", "range", "kaldi"] = "kaldi"
    vad_range_db: float = 30
    vad_energy_threshold: float = 5
    vad_energy_mean_scale: float = 0.5
    vad_frames_context: int = 0
    vad_proportion_threshold: float = 0.6

    def __call__(self, log_energy: np.ndarray, window_samples: int) -> np.ndarray:
        """(frames,) natural-log energies -> (frames,) booleans."""
        silence = np.log(SILENT_POWER * window_samples)
        if not (audible := log_energy > silence).any():
            return audible
        if self.vad_type == "kaldi":
            speech = log_energy > self.vad_energy_threshold + self.vad_energy_mean_scale * log_energy.mean()
        else:
            levels = _levels(log_energy, window_samples)
            loudest, moments = _follow_speech(levels, LOUD) if self.vad_type == "local" else _follow_loudest(levels)
            speech = audible & (levels > loudest - self.vad_range_db) & ~moments
        if not self.vad_frames_context and 0 < self.vad_proportion_threshold <= 1:
            return speech
        frames, total = np.arange(len(speech)), np.concatenate([[0], np.cumsum(speech)])
        start = np.maximum(frames - self.vad_frames_context, 0)
        stop = np.minimum(frames + self.vad_frames_context + 1, len(speech))
        return total[stop] - total[start] >= (stop - start).astype(np.float32) * self.vad_proportion_threshold


def _frame_energies(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """(samples,) -> frames of 10 ms that do not overlap, (frames, length), and their log energies, (frames,)."""
    length = round(FRAME * rate)
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    return frames, np.log(length * frames.var(axis=1, dtype=np.float64) + 1e-10)


def speech_frames(samples: np.ndarray, rate: int) -> np.ndarray:
    """(samples,) on the 16-bit scale -> a boolean for each 10 ms, by the local rule."""
    frames, log_energy = _frame_energies(samples, rate)
    return EnergyVad("local")(log_energy, frames.shape[1])


def mute_loud_moments(samples: np.ndarray, rate: int) -> tuple[np.ndarray, float]:
    """(samples,) on the 16-bit scale -> the same with silence for what is far above the speech, and its seconds.

    This is the local rule for networks, which take pauses too and scale their input by its loudest part.
    """
    frames, log_energy = _frame_energies(samples, rate)
    length = frames.shape[1]
    if not (speech := EnergyVad("local")(log_energy, length)).any():
        return samples, 0.0
    if (muted := _follow_speech(_levels(log_energy, length), DEAFENING)[1]).any():
        muted = np.pad(np.repeat(muted, length), (0, len(samples) % length), mode="edge")
        samples = np.where(muted, frames[speech].mean(), samples)  # zeros would click, against a constant offset
    return samples, int(speech.sum()) * FRAME


def _levels(log_energy: np.ndarray, window_samples: int) -> np.ndarray:
    """(frames,) log energies -> levels in dB above silence."""
    return np.maximum(log_energy - np.log(SILENT_POWER * window_samples), 0) * DECIBELS


def _follow_loudest(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return levels.max(), np.zeros(len(levels), bool)


def _follow_speech(levels: np.ndarray, loud: float) -> tuple[np.ndarray, np.ndarray]:
    """(frames,) levels -> that of the loudest speech around each frame, and which frames are loud moments.

    Only lively blocks have a say in the level. So a beep has two votes however long it is, and a pause has none.
    """
    count = len(levels)
    padded = levels.take(np.arange(-(SMOOTHING // 2), count + -count % BLOCK + SMOOTHING // 2), mode="clip")
    smooth = np.convolve(padded, np.full(SMOOTHING, 1 / SMOOTHING), "valid")
    blocks = smooth.reshape(-1, BLOCK)
    peaks = blocks.max(axis=1)
    lively = peaks - blocks.min(axis=1) > LIVELY
    if not lively.any():
        return _follow_loudest(levels)

    frames, centres = np.arange(count), (np.flatnonzero(lively) + 0.5) * BLOCK
    turn, passage = (np.interp(frames, centres, _running_quantile(peaks[lively], size)) for size in (TURN, PASSAGE))
    steady = np.ptp(padded[SMOOTHING // 2 :][: blocks.size].reshape(-1, BLOCK), axis=1) < STEADY
    steady[-1] &= blocks.size == count  # padding is steady too
    high = np.maximum(smooth[:count], levels) > passage - CORE
    moments = _runs_with(high, (levels > passage + loud) | np.repeat(steady, BLOCK)[:count])
    near = high & ~moments
    if (near[SMOOTHING:] & near[:-SMOOTHING]).sum() < LEAST:
        return _follow_loudest(levels)
    return np.minimum(turn, passage) + HEADROOM, moments


def _running_quantile(values: np.ndarray, size: int) -> np.ndarray:
    """The upper quartile of the `size` values around each value. At the ends the window moves inwards."""
    size = min(size, len(values))
    windows = values[np.arange(len(values) - size + 1)[:, None] + np.arange(size)]
    quantiles = np.sort(windows, axis=1)[:, round(QUANTILE * (size - 1))]
    return quantiles.take(np.arange(len(values)) - size // 2, mode="clip")


def _runs_with(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The unbroken runs of `mask` that hold a seed, each widened by the margin."""
    if not (seeds := seeds & mask).any():
        return seeds
    run = np.cumsum(~mask)
    chosen = mask & np.isin(run, run[seeds])
    return np.convolve(chosen, np.ones(2 * MARGIN + 1))[MARGIN:-MARGIN] > 0
