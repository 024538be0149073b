"""Altered copies of training audio. A perturbation is a word: none, noise, reverb, or speed with a factor."""

import re
import zlib

import numpy as np

from lidkit.errors import LidkitError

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


def perturb(samples: np.ndarray, rate: int, perturbation: str, name: str) -> np.ndarray:
    """(samples,) -> (samples,). What is random depends on the utterance's `name` alone."""
    if perturbation == NONE or len(samples) < 2:
        return samples
    generator = np.random.default_rng(zlib.crc32(name.encode()))
    if perturbation == "noise":
        return samples + np.resize(_coloured_noise(generator), len(samples)) * samples.std()
    if perturbation == "reverb":
        return _convolve(samples, _room(generator, rate))
    import soxr

    return soxr.resample(samples, rate * speed_of(perturbation), rate)


def _coloured_noise(generator: np.random.Generator) -> np.ndarray:
    """A loop of noise, anywhere from white to brown, at a level relative to a signal of unit power."""
    spectrum = np.fft.rfft(generator.standard_normal(2**16))
    noise = np.fft.irfft(spectrum * (np.arange(len(spectrum)) + 75.0) ** -generator.uniform(0, 1))
    return (noise / noise.std() * 10 ** (-generator.uniform(*SNR_DB) / 20)).astype(np.float32)


def _room(generator: np.random.Generator, rate: int) -> np.ndarray:
    """An impulse response: the direct sound, and a tail of decaying noise up to 12 dB weaker."""
    time = np.arange(rate // 2) / rate
    response = generator.standard_normal(len(time)) * 10 ** (-3 * time / generator.uniform(*REVERB_SECONDS))
    response *= 10 ** (-generator.uniform(0, 12) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response


def _convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    size = 1 << (len(samples) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))[: len(samples)].astype(np.float32)
