"""Changing the sample rate."""

import numpy as np
import soxr

QUALITY = "HQ"  # MQ is no faster, and LQ loses the top of the telephone band


def resample(samples: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """(samples,) at another rate, as float32."""
    samples = np.ascontiguousarray(samples, np.float32)
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate, QUALITY)
