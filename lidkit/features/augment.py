"""Altered copies of training audio. A perturbation is a word: none, noise, reverb, or speed with a factor."""

import re
import zlib

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.long import Long, joined, split

NONE = "none"
SNR_DB = (8, 25)
REVERB_SECONDS = (0.2, 0.7)


def speed_of(perturbation: str) -> float:
    """The speed factor, 1 for the other kinds. Also the check that the word means something."""
    if perturbation in (NONE, "noise", "reverb"):
        return 1.0
    match = re.fullmatch(r"speed(\d+(?:\.\d+)?)", perturbation)
    if not (match and 0.5 <= float(match[1]) <= 2):
        raise LidkitError(f"unknown perturbation {perturbation!r}. Use noise, reverb, or speed0.5 to speed2.")
    return float(match[1])


def perturb(samples: Long, rate: int, perturbation: str, name: str) -> Long:
    """(samples,) -> (samples,), piece by piece. What is random depends on the utterance's `name` alone."""
    if perturbation == NONE or len(samples) < 2:
        return samples
    generator, pieces = np.random.default_rng(zlib.crc32(name.encode())), map(np.asarray, split(samples, rate))
    if perturbation == "noise":
        noise = _coloured_noise(generator)
        return joined(piece + np.resize(noise, len(piece)) * piece.std() for piece in pieces)
    if perturbation == "reverb":
        room = _room(generator, rate)
        return joined(_convolve(piece, room) for piece in pieces)
    import soxr

    return joined(soxr.resample(piece, rate * speed_of(perturbation), rate) for piece in pieces)


def _coloured_noise(generator: np.random.Generator) -> np.ndarray:
    """A loop of noise, anywhere from white to brown, at a level relative to a signal of unit power."""
    spectrum = generator.standard_normal(2**16 + 2, np.float32).view(np.complex64)
    noise = np.fft.irfft(spectrum * (np.arange(len(spectrum), dtype=np.float32) + 75) ** -generator.uniform(0, 1))
    return (noise / noise.std() * 10 ** (-generator.uniform(*SNR_DB) / 20)).astype(np.float32)


def _room(generator: np.random.Generator, rate: int) -> np.ndarray:
    """An impulse response: the direct sound, and a tail of decaying noise up to 12 dB weaker."""
    time = np.arange(rate // 2) / rate
    response = generator.standard_normal(len(time)) * 10 ** (-3 * time / generator.uniform(*REVERB_SECONDS))
    response *= 10 ** (-generator.uniform(0, 12) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    from scipy import fft  # scipy.signal takes a second to import

    size = fft.next_fast_len(len(samples) + len(response), real=True)
    return fft.irfft(fft.rfft(samples, size) * fft.rfft(response.astype(np.float32), size), size)[: len(samples)]
