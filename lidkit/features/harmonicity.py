"""A second opinion for the gate, since the network misses some speech that is distant or echoes.

A voice has harmonics that last a moment and then move. Those of notes and tones stay put, and noise has none.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FRAME, SHIFT = 512, 128  # samples at 8 kHz
BAND = slice(12, 140)  # bins: 190 to 2200 Hz
SMOOTHING = 13  # bins: about the distance between harmonics
MOMENT, SYLLABLE = 2, 8  # frames: 32 and 128 ms
CELL = 32_000  # samples judged together


def moves_like_speech(audio: np.ndarray) -> bool:
    """Whether most of these (samples,) at 8 kHz do. It takes a second to tell."""
    if len(audio) < CELL // 4:
        return False
    measures = np.array([_measures(cell) for cell in np.array_split(audio, max(len(audio) // CELL, 1))])
    briefly, for_long, change = measures.T
    return bool(np.mean((briefly > 0.12) & (briefly < 0.5) & (for_long < 0.2) & (change > 0.9)) > 0.5)


def _measures(audio: np.ndarray) -> tuple[float, float, float]:
    """How alike the harmonics are a moment apart and further apart, and how far the envelope moves in a syllable."""
    spectra = np.fft.rfft(sliding_window_view(audio, FRAME)[::SHIFT] * np.hanning(FRAME))[:, BAND]
    powers = np.abs(spectra) ** 2 + 1
    logs, energies = np.log(powers), powers.sum(axis=1)
    envelopes = sliding_window_view(logs, SMOOTHING, axis=1).mean(axis=2)
    ripples = logs[:, SMOOTHING // 2 : -(SMOOTHING // 2)] - envelopes
    ripples /= np.linalg.norm(ripples, axis=1, keepdims=True) + 1e-9
    loud = energies >= np.median(energies)

    def likeness(lag: int) -> float:
        """The mean correlation of frames this far apart."""
        return float((ripples[lag:] * ripples[:-lag]).sum(axis=1)[loud[lag:]].mean())

    throughout = float(np.square(ripples[loud].mean(axis=0)).sum())  # of any two frames: high for a beep that repeats
    steps = envelopes[SYLLABLE:] - envelopes[:-SYLLABLE]
    change = float(np.median(np.sqrt(np.square(steps).mean(axis=1))))
    return likeness(MOMENT), max(likeness(SYLLABLE), throughout), change
