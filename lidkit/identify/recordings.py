"""The audio that names and arrays stand for. Each kind gives named parts, and each part its (samples, channels).

Only `--data` may run a command: a FILE may be anything that a glob caught.
"""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Final, Literal, Protocol, cast

import numpy as np

from lidkit.corpora.folders import audio_files
from lidkit.corpora.manifest import is_manifest
from lidkit.corpora.reading import is_data_dir, read_data
from lidkit.errors import LidkitError
from lidkit.features.channels import mixed
from lidkit.features.long import Long, joined
from lidkit.features.resample import resample
from lidkit.features.speech import MAX_SAMPLE
from lidkit.io.audio import (
    FULL_SCALE,
    AudioError,
    Entry,
    by_recording,
    cut_utterances,
    open_audio,
    stream_audio,
    stream_channels,
)
from lidkit.io.audio.live import open_live
from lidkit.io.audio.suffixes import AUDIO_SUFFIXES
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.wavscp import parse_entry
from lidkit.io.files import read_text
from lidkit.io.tables import read_table
from lidkit.script import describe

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


log = logging.getLogger(__name__)
STANDARD_INPUT = "-"


def of_file(name: str) -> list[Audio]:
    """An audio file, a folder of them, standard input, or the files that a wav.scp names."""
    path = Path(name)
    if name == STANDARD_INPUT:
        return [Recording(name, sys.stdin.buffer)]
    if path.is_dir():
        return _in_folder(path)
    if path.suffix.lower() != ".scp":
        return [Recording(name, path)]
    refusal = f"it is a command, which is run only if you ask with --data {name}"
    return [
        Recording(key, entry) if parse_entry(entry) else Refused(key, f"recording {key}: {refusal}")
        for key, entry in _wav_scp(path).items()
    ]


def of_data(name: str) -> list[Audio]:
    """A data directory, a manifest, a folder, a wav.scp or a list of paths. None needs labels."""
    path = Path(name)
    if path.is_dir() and not is_data_dir(path):
        return _in_folder(path)
    if not path.is_dir() and path.suffix.lower() in AUDIO_SUFFIXES:
        return [Recording(name, path)]
    if not path.is_dir() and path.suffix.lower() == ".scp":
        return [Recording(key, entry) for key, entry in _wav_scp(path).items()]
    if not path.is_dir() and not is_manifest(path):
        return _listed(path)
    data = read_data(path, needs=["wav.scp"])
    if not data.segments:
        return [Recording(key, data.wav[data.segment(key).recording]) for key in data.utt2spk]
    return [Segments(data.subset(utterances)) for _, utterances in by_recording(data)]


def or_refusal(find: Callable[[str], list[Audio]], name: str) -> list[Audio]:
    """A name that leads to nothing is one more bad input, so that the rest go on."""
    try:
        return find(name)
    except (LidkitError, OSError) as error:
        return [Refused(name, describe(error))]


def _in_folder(folder: Path) -> list[Audio]:
    if not (files := audio_files(folder)):
        hint = f" For a data directory, give --data {folder}." if is_data_dir(folder) else ""
        raise LidkitError(f"{folder} holds no audio files.{hint}")
    return [Recording(str(file), file) for file in files]


def _wav_scp(path: Path) -> dict[str, str]:
    if not (table := read_table(path)):
        raise LidkitError(f"{path} lists no recordings.")
    if path.with_name("segments").exists():
        log.info(f"{path}: each recording is identified whole. For its segments, give --data {path.parent}")
    return table


def _listed(listing: Path) -> list[Audio]:
    """A path on each line. It starts from the current folder or, if nothing is there, from the list's."""
    recordings: list[Audio] = []
    for line in read_text(listing).split("\n"):
        name = line.lstrip("\ufeff").strip()
        if len(name) > 1 and name[0] == name[-1] and name[0] in "'\"":
            name = name[1:-1]
        spellings = [os.path.expanduser(one) for one in (name, name.replace("\\", "/"))]  # noqa: PTH111 (safe for ~a.wav)
        places = [folder / spelling for folder in (Path(), listing.parent) for spelling in spellings]
        found = next(filter(os.path.isfile, places), None)
        if found or (name and not name.startswith("#")):
            recordings.append(Recording(name, found or places[0]))
    if not recordings:
        raise LidkitError(f"{listing} lists no recordings.")
    return recordings
