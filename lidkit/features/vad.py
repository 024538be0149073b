"""Speech or not, frame by frame, from energy."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

SILENT_POWER = 4  # mean square on the 16-bit scale: 84 dB below full scale, and above the dither


@dataclass(frozen=True)
class EnergyVad:
    """`range` keeps frames near the loudest; `kaldi` is compute-vad, with its options and defaults."""

    vad_type: Literal["range", "kaldi"] = "kaldi"
    vad_range_db: float = 30
    vad_energy_threshold: float = 5
    vad_energy_mean_scale: float = 0.5
    vad_frames_context: int = 0
    vad_proportion_threshold: float = 0.6

    def __call__(self, log_energy: np.ndarray, window_samples: int) -> np.ndarray:
        """(frames,) natural-log energies -> (frames,) booleans."""
        audible = log_energy > np.log(SILENT_POWER * window_samples)
        if not audible.any():
            return audible
        if self.vad_type == "range":
            loud = audible & (log_energy > log_energy.max() - self.vad_range_db * np.log(10) / 10)
        else:
            loud = log_energy > self.vad_energy_threshold + self.vad_energy_mean_scale * log_energy.mean()
        if not self.vad_frames_context and 0 < self.vad_proportion_threshold <= 1:
            return loud
        frames, total = np.arange(len(loud)), np.concatenate([[0], np.cumsum(loud)])
        start = np.maximum(frames - self.vad_frames_context, 0)
        stop = np.minimum(frames + self.vad_frames_context + 1, len(loud))
        return total[stop] - total[start] >= (stop - start).astype(np.float32) * self.vad_proportion_threshold
