"""Audio from files or arrays, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.channels import mixed
from lidkit.features.pieces import PIECE_SECONDS
from lidkit.features.resample import resample
from lidkit.io.audio import AudioError, Entry, stream_audio

MAX_FLOAT = 64  # floats may overshoot 1, but those beyond this are on another scale
MAX_SAMPLE = 1e12  # the powers of larger samples overflow


@dataclass(frozen=True)
class Recording:
    """A file, a wav.scp value or a stream."""

    name: str
    entry: Entry
    channel: int | None = None

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        for block in stream_audio(self.entry, rate, self.channel):
            if np.abs(block).max() > MAX_SAMPLE:
                raise AudioError(f"{self.name}: its samples are far beyond full scale")
            yield block


@dataclass(frozen=True, eq=False)
class Samples:
    """An array: floats within +-1, or 16- or 32-bit integers. Of two axes, the shorter is the channels'."""

    array: np.ndarray
    rate: int
    channel: int | None = None

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        samples = resample(self._mono(), self.rate, rate)
        step = PIECE_SECONDS * rate
        return (samples[start : start + step] for start in range(0, len(samples), step))

    def _mono(self) -> np.ndarray:
        array = self.array
        if array.ndim not in (1, 2) or not array.size:
            raise LidkitError(f"audio is (samples,) or (samples, channels), and not empty; this is {array.shape}.")
        if not self.rate >= 1000:
            raise LidkitError(f"the rate is in Hz, such as 16000, not {self.rate}.")
        if array.dtype in (np.int16, np.int32):
            full_scale = np.iinfo(array.dtype).max + 1
        elif array.dtype.kind == "f" and np.abs(array).max() <= MAX_FLOAT:
            full_scale = 1
        else:
            raise LidkitError(
                f"samples are finite floats from -1 to 1, int16 or int32; these are {array.dtype} from {array.min()} "
                f"to {array.max()}. Divide them by their full scale, such as 32768."
            )
        channels = np.atleast_2d(array.T if array.shape[0] > array.shape[-1] else array)
        if self.channel is not None:
            if not 1 <= self.channel <= len(channels):
                raise LidkitError(f"no channel {self.channel}: the array has {len(channels)}, counted from 1.")
            channels = channels[self.channel - 1 : self.channel]
        return next(mixed([channels.T.astype(np.float32)], round(self.rate))) * np.float32(32768 / full_scale)


Audio = Recording | Samples
