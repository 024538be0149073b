"""Mel cepstra as Kaldi defines them, with any window length."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lidkit.errors import LidkitError
from lidkit.features.long import Long

BLOCK = 384  # frames at a time: they stay in the cache
EPSILON = np.finfo(np.float32).eps


@dataclass(frozen=True)
class Mfcc:
    """The options of Kaldi's compute-mfcc-feats, with its defaults but for the rate. Lengths are in ms."""

    sample_frequency: int = 8000
    frame_length: float = 25
    frame_shift: float = 10
    snip_edges: bool = True  # false centres the frames of every window length alike
    dither: float = 1
    remove_dc_offset: bool = True
    preemphasis_coefficient: float = 0.97
    window_type: Literal["povey", "hamming", "hanning", "rectangular", "sine", "blackman"] = "povey"
    min_dft_length: float = 0  # ours: 32 gives every window a 256-point DFT at 8 kHz
    num_mel_bins: int = 23
    low_freq: float = 20
    high_freq: float = 0  # 0 or less counts back from half the sample rate
    num_ceps: int = 13
    cepstral_lifter: float = 22
    use_energy: bool = True
    raw_energy: bool = True  # false takes the energy after pre-emphasis and the window
    energy_floor: float = 0
    blackman_coeff: float = 0.42
    round_to_power_of_two: bool = True

    def __post_init__(self) -> None:
        if not (self._samples(self.frame_length) >= 2 and self._samples(self.frame_shift) >= 1):
            raise LidkitError("--frame-length and --frame-shift are in milliseconds, and must span some samples")
        if not 0 <= self.low_freq < self._top_frequency <= self.sample_frequency / 2:
            raise LidkitError(
                f"--low-freq and --high-freq must lie between 0 and {self.sample_frequency / 2:g} Hz, "
                f"as the sample rate is {self.sample_frequency} Hz"
            )
        if not 1 <= self.num_ceps <= self.num_mel_bins:
            raise LidkitError("--num-ceps must be between 1 and --num-mel-bins")

    def __call__(self, samples: Long, part: range | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(samples,) on the 16-bit scale -> cepstra (frames, num_ceps) and log energy (frames,), of all or a `part`."""
        frames = self._frames(samples, part or self.frames_of(len(samples)))
        cosines, sines, mel, dct = self._matrices
        cepstra = np.empty((len(frames), self.num_ceps), np.float32)
        energy = np.empty(len(frames), np.float32)
        for start in range(0, len(frames), BLOCK):
            rows = slice(start, start + BLOCK)
            block = frames[rows].T.copy()  # (window, frames), so that every operation runs along whole rows
            if self.remove_dc_offset:
                block -= np.full(len(block), 1 / len(block), np.float32) @ block
            energy[rows] = np.einsum("ij,ij->j", block, block)
            block[1:] -= self.preemphasis_coefficient * block[:-1]
            block[0] *= 1 - self.preemphasis_coefficient
            if not self.raw_energy:
                energy[rows] = self._window() ** 2 @ block**2
            # About the window's centre, cosines are even and sines odd, so folding the frame halves the products.
            front, back = block[: cosines.shape[1]], block[::-1][: cosines.shape[1]]
            real, imaginary = cosines @ (front + back), sines @ (front - back)
            power = np.add(np.square(real, out=real), np.square(imaginary, out=imaginary), out=real)
            cepstra[rows] = np.log(np.maximum(mel @ power, EPSILON)).T @ dct
        log_energy = np.log(np.maximum(energy, max(float(EPSILON), self.energy_floor)))
        if self.use_energy:
            cepstra[:, 0] = log_energy
        return cepstra, log_energy

    def frames_of(self, samples: int) -> range:
        """The numbers of the frames that so many samples give."""
        length, shift = self.window_samples, self._samples(self.frame_shift)
        if samples < length:
            return range(0)
        return range(1 + (samples - length) // shift if self.snip_edges else (samples + shift // 2) // shift)

    @property
    def window_samples(self) -> int:
        return self._samples(self.frame_length)

    @property
    def _top_frequency(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    def _samples(self, milliseconds: float) -> int:
        return int(self.sample_frequency * milliseconds / 1000)

    def _frames(self, samples: Long, part: range) -> np.ndarray:
        """A (frames, window) view of the dithered signal, which is mirrored at its ends."""
        length, shift = self.window_samples, self._samples(self.frame_shift)
        if not part:
            return np.empty((0, length), np.float32)
        start = part.start * shift + (0 if self.snip_edges else shift // 2 - length // 2)
        stop = start + (len(part) - 1) * shift + length
        signal = np.asarray(samples[max(start, 0) : stop + length], np.float32)
        if self.dither:
            signal = _dithered(signal, max(start, 0), self.dither)
        if start < 0 or stop > len(samples):
            signal = np.concatenate([signal[: max(-start, 0)][::-1], signal, signal[-length:][::-1]])
        return sliding_window_view(signal, length)[::shift][: len(part)]

    @cached_property
    def _matrices(self) -> tuple[np.ndarray, ...]:
        """Folded frames to in-band real parts, and to imaginary ones; powers to mel bands; log bands to cepstra."""
        length = self.window_samples
        dft_size = max(length, self._samples(self.min_dft_length))
        if self.round_to_power_of_two:
            dft_size = 1 << (dft_size - 1).bit_length()
        mel = self._mel_filters(np.arange(dft_size // 2) * self.sample_frequency / dft_size)
        bins = np.flatnonzero(mel.any(axis=1))

        offsets = np.arange((length + 1) // 2) - (length - 1) / 2  # from the centre, which folding counts twice
        window = self._window()[: len(offsets)] * np.where(offsets, 1, 0.5)
        angles = 2 * np.pi / dft_size * np.outer(bins, offsets)

        order, size = np.arange(self.num_ceps), self.num_mel_bins
        dct = np.sqrt(np.where(order, 2, 1) / size) * np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, order))
        if self.cepstral_lifter:
            dct *= 1 + self.cepstral_lifter / 2 * np.sin(np.pi * order / self.cepstral_lifter)
        matrices = window * np.cos(angles), window * np.sin(angles), mel[bins].T, dct
        return tuple(matrix.astype(np.float32, order="C") for matrix in matrices)

    def _window(self) -> np.ndarray:
        length = self.window_samples
        phase, level = np.linspace(0, 2 * np.pi, length), self.blackman_coeff
        return {
            "povey": np.hanning(length) ** 0.85,
            "hamming": np.hamming(length),
            "hanning": np.hanning(length),
            "rectangular": np.ones(length),
            "sine": np.sin(phase / 2),
            "blackman": level - np.cos(phase) / 2 + (0.5 - level) * np.cos(2 * phase),
        }[self.window_type]

    def _mel_filters(self, frequencies: np.ndarray) -> np.ndarray:
        """(frequencies, num_mel_bins) triangles, evenly spaced in mel."""
        low, high = np.log1p(np.array([self.low_freq, self._top_frequency]) / 700)
        edges, spacing = np.linspace(low, high, self.num_mel_bins + 2, retstep=True)
        filters = np.maximum(0, 1 - np.abs(np.log1p(frequencies / 700)[:, None] - edges[1:-1]) / spacing)
        if not filters.any(axis=0).all():
            raise LidkitError("a mel filter holds no DFT bin: lower --num-mel-bins or raise --min-dft-length")
        return filters


def _dithered(signal: np.ndarray, start: int, level: float) -> np.ndarray:
    """A copy of samples that begin `start` samples in, with a loop of noise added."""
    signal, noise = signal.copy(), np.float32(level) * _dither_noise()
    for at in range(-(start % len(noise)), len(signal), len(noise)):
        part = signal[max(at, 0) : at + len(noise)]
        part += noise[max(-at, 0) :][: len(part)]
    return signal


@cache
def _dither_noise() -> np.ndarray:
    """The same for every utterance, so that features depend on the audio alone, not on its name or its job."""
    return np.random.RandomState(0).standard_normal(2**16 + 1).astype(np.float32)  # this generator never changes
