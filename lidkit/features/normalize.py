"""Normalisation of (frames, features) matrices by their own statistics."""

from statistics import NormalDist

import numpy as np

VARIANCE_FLOOR = 1e-10


def by_utterance(features: np.ndarray, variance: bool = True) -> np.ndarray:
    average = np.full(len(features), 1 / len(features), features.dtype)
    centred = features - average @ features
    if variance:
        centred /= np.sqrt(np.maximum(np.einsum("ij,ij->j", centred, centred) / len(features), VARIANCE_FLOOR))
    return centred


def by_frame(features: np.ndarray) -> np.ndarray:
    """Normalise each frame by its own mean and variance, as a network's layer norm does."""
    centred = features - features.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + 1e-5)


def _windows(count: int, length: int) -> tuple[np.ndarray, int]:
    """The start of the window centred on each frame, moved inwards at the ends, and its length."""
    length = min(length, count)
    return np.clip(np.arange(count) - length // 2, 0, count - length), length


def sliding(features: np.ndarray, window: int, variance: bool = True) -> np.ndarray:
    """Normalise each frame by a window around it, as Kaldi's apply-cmvn-sliding --center=true does."""
    start, length = _windows(len(features), window)

    def average(values: np.ndarray) -> np.ndarray:
        total = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values, axis=0, dtype=np.float64, out=total[1:])
        return (total[length:] - total[:-length])[start] / length

    mean = average(features)
    centred = features - mean
    if variance:
        centred /= np.sqrt(np.maximum(average(np.square(features, dtype=np.float64)) - mean**2, VARIANCE_FLOOR))
    return centred.astype(np.float32)


def warp(features: np.ndarray, window: int) -> np.ndarray:
    """Feature warping: each value becomes the normal quantile of its rank in a sliding window."""
    start, length = _windows(len(features), window)
    rank = np.zeros(features.shape, np.int32)
    for offset in range(length):
        rank += features[start + offset] < features
    quantiles = [NormalDist().inv_cdf((place + 0.5) / length) for place in range(length)]
    return np.array(quantiles, np.float32)[rank]
