"""Reading audio: a file, a wav.scp entry or a segment of one, at a chosen rate, on Kaldi's scale of +-32768."""

import errno
import functools
import io
import math
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import soxr

from lidkit.errors import LidkitError
from lidkit.features.channels import mixed
from lidkit.features.long import Long, blocks_of, joined
from lidkit.features.resample import QUALITY
from lidkit.io.audio.decoders import decode
from lidkit.io.audio.sound import DAMAGED, Sound
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.wavscp import parse_entry
from lidkit.io.pipes import open_pipe
from lidkit.io.tables import places
from lidkit.notices import note

MAX_OVERSHOOT = 0.5  # seconds by which a segment may outlast its recording, as in Kaldi
FULL_SCALE = 32768
_LARGEST = 1e30  # a larger float would overflow on that scale
_RATES = range(1000, 1_000_000)

Entry = str | Path | IO[bytes]  # a wav.scp value, a file, or an open stream


class AudioError(LidkitError):
    """One recording or segment cannot be read."""


def _name(entry: Entry) -> str:
    if not isinstance(entry, str | Path):
        return str(getattr(entry, "name", "the stream"))
    source = parse_entry(entry)
    return str(source.path if source and not source.offset else entry)


def _spool(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """Copy the rest of a stream to disk: decoders need to seek, and memory is to stay constant."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    file.flush()
    return file


def _open(entry: Entry, name: str, stack: ExitStack) -> Sound:
    if not isinstance(entry, str | Path):
        return decode(_spool(entry, stack), name, stack)
    source = parse_entry(entry)
    if source is None:
        with open_pipe(str(entry)) as output:
            file = _spool(output, stack)
        return decode(file, name, stack)
    file = stack.enter_context(source.path.open("rb"))
    if source.offset:
        file.seek(source.offset)
        header = file.read(8)
        return _open(io.BytesIO(header + file.read(int.from_bytes(header[4:], "little"))), name, stack)
    sound = decode(file if file.seekable() else _spool(file, stack), name, stack)
    return sound if source.either_side and sound.channels == 1 else _select(sound, source.channel)


def _select(sound: Sound, channel: int | None) -> Sound:
    if channel is None:
        return sound
    if not 1 <= channel <= sound.channels:
        raise LidkitError(f"no channel {channel}: it has {sound.channels}, counted from 1")
    return Sound(sound.rate, 1, (block[:, channel - 1 : channel] for block in sound.blocks))


def _finite(sound: Sound, name: str) -> Iterator[np.ndarray]:
    """Yield the (frames, channels) blocks of a sound, with silence for any sample that is no number."""
    count, usable, said = 0, False, False
    for block in sound.blocks:
        finite = np.abs(block) < _LARGEST
        usable = usable or finite.any()
        if not finite.all():
            if usable and not said:
                note(f"{name} (at {(count + finite.all(axis=1).argmin()) / sound.rate:.1f} s)", DAMAGED)
                said = True
            block = np.where(np.abs(block) <= FULL_SCALE, block, 0)  # stray bytes make huge numbers too
        count += len(block)
        yield block
    if not usable:
        raise LidkitError("no audio: every sample is NaN or infinite" if count else "no audio: it has no samples")


@contextmanager
def open_audio(entry: Entry, channel: int | None = None) -> Iterator[Sound]:
    """A recording at its own rate, with all its channels or one. Any fault in reading it is an AudioError."""
    name = _name(entry)
    try:
        with ExitStack() as stack:
            sound = _select(_open(entry, name, stack), channel)
            if sound.rate not in _RATES:
                raise LidkitError(f"the header is damaged: it gives a rate of {sound.rate} Hz")
            yield sound._replace(blocks=_finite(sound, name))
    except LidkitError as error:
        raise AudioError(f"{name}: {error}") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):  # the machine's fault, not this recording's
            error.filename = error.filename or tempfile.gettempdir()
            raise
        relative = error.errno == errno.ENOENT and isinstance(entry, str) and not entry.startswith("/")
        hint = f". Paths start from {Path.cwd()}, and a command must end with |" if relative else ""
        raise AudioError(f"{name}: {error.strerror or error}{hint}") from None


def stream_audio(entry: Entry, rate: int, channel: int | None = None) -> Iterator[np.ndarray]:
    """A recording's samples in float32 blocks of (samples,), in constant memory. Channels are mixed unless chosen."""
    with open_audio(entry, channel) as sound:
        if sound.channels > 1:
            note(_name(entry), f"mixing its {sound.channels} channels")
        blocks = (block * np.float32(FULL_SCALE) for block in mixed(sound.blocks, sound.rate))
        yield from filter(len, blocks if sound.rate == rate else _resampled(blocks, sound.rate, rate))


def stream_channels(entry: Entry, rate: int) -> Iterator[np.ndarray]:
    """A recording's samples with its channels apart, in float32 blocks of (samples, channels), in constant memory."""
    with open_audio(entry) as sound:
        blocks = (np.ascontiguousarray(block * np.float32(FULL_SCALE)) for block in sound.blocks)
        yield from filter(len, blocks if sound.rate == rate else _resampled(blocks, sound.rate, rate, sound.channels))


def _resampled(blocks: Iterator[np.ndarray], from_rate: int, to_rate: int, *channels: int) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(from_rate, to_rate, math.prod(channels), quality=QUALITY)
    try:
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.empty((0, *channels), np.float32), last=True)
    finally:
        del resampler  # or an error's traceback may hold it to the end, when soxr reports it as leaked


def read_audio(entry: Entry, rate: int, channel: int | None = None) -> np.ndarray:
    """All the samples, float32 (samples,). A str is a wav.scp value, and a Path is only ever a file."""
    return np.concatenate([np.empty(0, np.float32), *stream_audio(entry, rate, channel)])


def read_utterances(data: DataDir, rate: int) -> Iterator[tuple[str, np.ndarray | AudioError]]:
    """Each utterance with its samples, or with the reason why it has none.

    They come recording by recording, in order of time, so that each recording is decoded once.
    """
    for utterance, samples in cut_utterances(data, rate):
        yield utterance, samples if isinstance(samples, AudioError) else np.array(samples)


def cut_utterances(
    data: DataDir, rate: int, stream: Callable[[str, int], Iterator[np.ndarray]] = stream_audio
) -> Iterator[tuple[str, Long | AudioError]]:
    """Each utterance with its samples, or with the reason why it has none. A long one stays on disk."""
    lines = functools.cache(lambda: places(data.path / "segments") if data.path else {})
    for recording, utterances in by_recording(data):
        cutter = Cutter(stream(data.wav[recording], rate), rate)
        for utterance in utterances:
            _, start, end = data.segment(utterance)
            try:
                samples = cutter.cut(start, end)
            except LidkitError as error:
                yield utterance, AudioError(f"recording {recording}: {error}")
                continue
            if overshoot := cutter.overshoot(start, end):
                place = lines().get(utterance, "segments")
                times = f"starts at {start:g}" if overshoot == math.inf else f"ends at {end:g}"
                fault = f"{place}: {utterance} {times} s, but {recording} lasts {cutter.length / rate:g} s"
                if overshoot > MAX_OVERSHOOT:
                    yield utterance, AudioError(f"{fault}. Correct the times, which are in seconds")
                    continue
                note(fault, "clipped")
            yield utterance, samples


def by_recording(data: DataDir) -> Iterator[tuple[str, list[str]]]:
    """The utterances of each recording, in order of start. The sides of a call follow each other."""
    members: dict[str, list[str]] = defaultdict(list)
    for utterance in data.utt2spk:
        members[data.segment(utterance).recording].append(utterance)
    files: dict[object, list[str]] = defaultdict(list)
    for recording in members:
        source = parse_entry(data.wav[recording]) if data.wav[recording].endswith("|") else None
        files[source.path if source else recording].append(recording)
    for sides in files.values():
        for recording in sides:
            yield recording, sorted(members[recording], key=lambda utterance: data.segment(utterance).start)


class Cutter:
    """Cuts a recording as it streams by. Times are in seconds, and no cut may start before the one before it."""

    def __init__(self, blocks: Iterator[np.ndarray], rate: int) -> None:
        self.length = 0  # samples read so far
        self._blocks = blocks
        self._rate = rate
        self._held: Long = np.empty(0, np.float32)  # the last of them, from the last cut's start
        self._fault: str | None = None
        self._ended = False

    def cut(self, start: float, end: float | None) -> Long:
        """The samples from start to end, or as many of them as there are."""
        first, stop = self._index(start), sys.maxsize if end is None else self._index(end)
        self._held, needed = self._held[first - self.length + len(self._held) :], max(stop, first + 1)
        if self.length < needed and not self._ended:
            self._held = joined(chain(blocks_of(self._held), self._read(first, needed)))
        if self.length < needed and self._fault:
            raise LidkitError(self._fault)
        return self._held[: max(stop - first, 0)]

    def overshoot(self, start: float, end: float | None) -> float:
        """By how long the last cut outlasted the recording: infinite if it lay wholly outside."""
        if start and self._index(start) >= self.length:
            return math.inf
        return 0.0 if end is None else max(self._index(end) - self.length, 0) / self._rate

    def _index(self, seconds: float) -> int:
        return round(min(seconds * self._rate, sys.maxsize))

    def _read(self, first: int, stop: int) -> Iterator[np.ndarray]:
        """Further blocks, without what lies before sample `first`, until sample `stop` is reached."""
        try:
            for block in self._blocks:
                at, self.length = self.length, self.length + len(block)
                if self.length > first:
                    yield block[max(first - at, 0) :]
                if self.length >= stop:
                    return
        except LidkitError as error:
            self._fault = str(error)  # of every cut that needs more
        self._ended = True
