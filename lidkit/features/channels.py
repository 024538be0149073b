"""Mixing channels into one without cancelling what they share."""

from collections.abc import Iterable, Iterator

import numpy as np

OPPOSED = -0.2  # the correlation below which two channels carry one sound with opposite signs
LAG = 0.0005  # seconds. Differences over this time favour speech above hum and offsets
FADE = 0.005  # seconds for a change of sign, so that it makes no click


def mixed(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """float32 (frames, channels) -> (frames,): the mean, with any channel inverted while it opposes another."""
    window = 1 << rate.bit_length() - 2  # up to half a second, and a power of two, as the lengths of blocks are
    before = None
    for block in blocks:
        if block.shape[1] == 1:
            yield block[:, 0]
            continue
        samples = np.empty(len(block), np.float32)
        for start in range(0, len(block), window):
            part, mix = block[start : start + window], samples[start : start + window]
            weights = _signs(part, max(round(LAG * rate), 1)) / part.shape[1]
            mix[:] = part @ weights
            if before is not None and (before != weights).any():
                fading = part[: round(FADE * rate)] @ (before - weights)
                mix[: len(fading)] += fading * np.linspace(1, 0, len(fading))
            before = weights
        yield samples


def _signs(part: np.ndarray, lag: int) -> np.ndarray:
    """(frames, channels) -> (channels,) of +-1. Each channel follows the earlier one that is most like it."""
    changes = np.subtract(part[lag:], part[:-lag], dtype=np.float64)
    products = changes.T @ changes
    sizes = np.sqrt(products.diagonal()) + 1e-30
    signs = np.ones(len(sizes), np.float32)
    for channel in range(1, len(signs)):
        correlations = signs[:channel] * products[channel, :channel] / (sizes[channel] * sizes[:channel])
        if correlations[np.abs(correlations).argmax()] < OPPOSED:
            signs[channel] = -1
    return signs
