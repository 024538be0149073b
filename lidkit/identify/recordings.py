"""Audio from files or arrays. Each kind gives named parts, and each part its (samples, channels)."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Final, Literal, Protocol, cast

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.channels import mixed
from lidkit.features.long import Long, joined
from lidkit.features.resample import resample
from lidkit.features.speech import MAX_SAMPLE
from lidkit.io.audio import FULL_SCALE, AudioError, Entry, cut_utterances, open_audio, stream_audio, stream_channels
from lidkit.io.audio.live import open_live
from lidkit.io.datadir import DataDir

MAX_FLOAT = 64  # floats may overshoot 1, but those beyond this are on another scale
MIN_RATE = 1000
EACH: Final = "each"
Channel = int | Literal["each"] | None  # one, counted from 1; all, apart; or all, mixed
Part = tuple[str, Long | AudioError]


class Audio(Protocol):
    @property
    def names(self) -> list[str]:
        """The names of its parts."""

    def parts(self, rate: int, channel: Channel) -> Iterator[Part]:
        """Each part's name, with its samples on the 16-bit scale or the reason why it has none."""


@dataclass(frozen=True)
class Recording:
    """A file, a wav.scp value or a stream."""

    name: str
    entry: Entry

    @property
    def names(self) -> list[str]:
        return [self.name]

    def parts(self, rate: int, channel: Channel) -> Iterator[Part]:
        audio: Long | AudioError
        try:
            audio = joined(_read(self.name, channel, self.entry, rate))
        except AudioError as error:
            audio = AudioError(f"recording {self.name}: {error}" if isinstance(self.entry, str) else error)
        yield self.name, audio


@dataclass(frozen=True)
class Segments:
    """The utterances of one recording, which is decoded once for all of them."""

    data: DataDir

    @property
    def names(self) -> list[str]:
        return list(self.data.utt2spk)

    def parts(self, rate: int, channel: Channel) -> Iterator[Part]:
        return cut_utterances(self.data, rate, partial(_read, min(self.data.wav), channel))


@dataclass(frozen=True)
class Refused:
    """An input that is known to be bad before it is read."""

    name: str
    reason: str

    @property
    def names(self) -> list[str]:
        return [self.name]

    def parts(self, rate: int, channel: Channel) -> Iterator[Part]:
        yield self.name, AudioError(self.reason)


@dataclass(frozen=True, eq=False)
class Samples:
    """An array: floats within +-1, or 16- or 32-bit integers. Of two axes, the shorter is the channels'."""

    array: np.ndarray
    rate: int

    @property
    def names(self) -> list[str]:
        return [""]

    def parts(self, rate: int, channel: Channel) -> Iterator[Part]:
        array = self.array.T if self.array.ndim == 2 and len(self.array) < self.array.shape[1] else self.array
        if not array.size:
            raise LidkitError(f"audio is (samples,) or (samples, channels), and not empty; this is {array.shape}.")
        yield "", resample(chosen(scaled(array), self.rate, channel), self.rate, rate)


@contextmanager
def arriving(
    audio: str | PathLike[str] | IO[bytes] | Iterable[np.ndarray], rate: int | None, raw: str | None
) -> Iterator[tuple[Iterator[np.ndarray], int]]:
    """The (samples, channels) blocks of live audio, on the 16-bit scale, and their rate."""
    with ExitStack() as stack:
        if isinstance(audio, str | PathLike) and not raw and not Path(audio).is_fifo():
            sound = stack.enter_context(open_audio(Path(audio)))
        elif isinstance(audio, str | PathLike):
            sound = open_live(stack.enter_context(Path(audio).open("rb")), raw, rate)
        elif hasattr(audio, "read"):
            sound = open_live(cast(IO[bytes], audio), raw, rate)
        elif not rate or rate < MIN_RATE:
            raise LidkitError("arrays need their sample rate in Hz: stream(arrays, 8000).")
        else:
            yield (
                (scaled(np.asarray(array)) for array in ([audio] if isinstance(audio, np.ndarray) else audio)),
                round(rate),
            )
            return
        yield (block.clip(-MAX_FLOAT, MAX_FLOAT) * np.float32(FULL_SCALE) for block in sound.blocks), sound.rate


def scaled(array: np.ndarray) -> np.ndarray:
    """A user's (samples,) or (samples, channels) -> float32 (samples, channels) on the 16-bit scale."""
    if array.ndim not in (1, 2):
        raise LidkitError(f"audio is (samples,) or (samples, channels); this is {array.shape}.")
    if array.dtype in (np.int16, np.int32):
        full_scale = np.iinfo(array.dtype).max + 1
    elif array.dtype.kind == "f" and np.abs(array).max(initial=0) <= MAX_FLOAT:
        full_scale = 1
    else:
        raise LidkitError(
            f"samples are finite floats from -1 to 1, int16 or int32; these are {array.dtype} from {array.min()} "
            f"to {array.max()}. Divide them by their full scale, such as 32768."
        )
    return (array if array.ndim == 2 else array[:, None]).astype(np.float32) * np.float32(FULL_SCALE / full_scale)


def chosen(samples: np.ndarray, rate: float, channel: Channel) -> np.ndarray:
    """(samples, channels) -> the same with the channels that are asked for."""
    if not rate >= MIN_RATE:
        raise LidkitError(f"the rate is in Hz, such as 16000, not {rate}.")
    if channel is None:
        return next(mixed([samples], round(rate)))[:, None]
    if channel != EACH and not 1 <= channel <= samples.shape[1]:
        raise LidkitError(f"no channel {channel}: the audio has {samples.shape[1]}, counted from 1.")
    return samples if channel == EACH else samples[:, channel - 1 : channel]


def _read(name: str, channel: Channel, entry: Entry, rate: int) -> Iterator[np.ndarray]:
    for block in stream_channels(entry, rate) if channel == EACH else stream_audio(entry, rate, channel):
        if np.abs(block).max() > MAX_SAMPLE:
            raise AudioError(f"{name}: its samples are far beyond full scale")
        yield block.reshape(len(block), -1)
