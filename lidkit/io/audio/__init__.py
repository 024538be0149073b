"""Reading audio: any file or wav.scp entry, as one channel at a chosen rate, on Kaldi's scale of +-32768."""

import errno
import functools
import io
import logging
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import soxr

from lidkit.errors import LidkitError
from lidkit.features.resample import QUALITY
from lidkit.io.audio.cutting import Cutter, by_recording
from lidkit.io.audio.decoders import decode
from lidkit.io.audio.sound import Sound
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.wavscp import parse_entry, wav_entry
from lidkit.io.pipes import open_pipe
from lidkit.io.tables import places

__all__ = [
    "AudioError",
    "channel_count",
    "open_audio",
    "read_audio",
    "read_utterances",
    "stream_audio",
    "wav_entry",
]
log = logging.getLogger(__name__)

MAX_OVERSHOOT = 0.5  # seconds by which a segment may outlast its recording, as in Kaldi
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
    """The rest of a stream, on disk: decoders need to seek, and memory is to stay constant."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    file.flush()
    return file


def _open(entry: Entry, stack: ExitStack) -> Sound:
    if not isinstance(entry, str | Path):
        return decode(_spool(entry, stack), stack)
    source = parse_entry(entry)
    if source is None:
        with open_pipe(str(entry)) as output:
            file = _spool(output, stack)
        return decode(file, stack)
    file = stack.enter_context(source.path.open("rb"))
    if source.offset:
        file.seek(source.offset)
        header = file.read(8)
        return _open(io.BytesIO(header + file.read(int.from_bytes(header[4:], "little"))), stack)
    sound = decode(file if file.seekable() else _spool(file, stack), stack)
    return sound if source.either_side and sound.channels == 1 else _select(sound, source.channel)


def _select(sound: Sound, channel: int | None) -> Sound:
    if channel is None:
        return sound
    if not 1 <= channel <= sound.channels:
        raise LidkitError(f"no channel {channel}: it has {sound.channels}, counted from 1")
    return Sound(sound.rate, 1, (block[:, channel - 1 : channel] for block in sound.blocks))


@contextmanager
def open_audio(entry: Entry, channel: int | None = None) -> Iterator[Sound]:
    """A recording at its own rate, with all its channels or one. Any fault in reading it is an AudioError."""
    try:
        with ExitStack() as stack:
            yield _select(_open(entry, stack), channel)
    except LidkitError as error:
        raise AudioError(f"{_name(entry)}: {error}") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):  # the machine's fault, not this recording's
            error.filename = error.filename or tempfile.gettempdir()
            raise
        relative = error.errno == errno.ENOENT and isinstance(entry, str) and not entry.startswith("/")
        hint = f". Paths start from {Path.cwd()}, and a command must end with |" if relative else ""
        raise AudioError(f"{_name(entry)}: {error.strerror or error}{hint}") from None


def channel_count(path: Path | str) -> int:
    """The number of channels in a file, from its header."""
    with open_audio(Path(path)) as sound:
        return sound.channels


def stream_audio(entry: Entry, rate: int, channel: int | None = None) -> Iterator[np.ndarray]:
    """The samples in float32 blocks, in constant memory. Channels are mixed unless one is chosen."""
    with open_audio(entry, channel) as sound:
        if sound.rate not in _RATES:
            raise LidkitError(f"the header is damaged: it gives a rate of {sound.rate} Hz")
        if sound.channels > 1:
            log.warning("%s: mixing its %d channels", _name(entry), sound.channels)
        blocks = _mixed(sound)
        if sound.rate != rate:
            blocks = _resampled(blocks, sound.rate, rate)
        yield from filter(len, blocks)


def _mixed(sound: Sound) -> Iterator[np.ndarray]:
    count = 0
    for block in sound.blocks:
        with np.errstate(over="ignore", invalid="ignore"):
            samples = functools.reduce(np.add, block.T) * np.float32(32768 / sound.channels)
        if not (finite := np.isfinite(samples)).all():
            raise LidkitError(f"a sample at {(count + finite.argmin()) / sound.rate:.2f} s is NaN or infinite")
        count += len(samples)
        yield samples
    if not count:
        raise LidkitError("no audio: it has no samples")


def _resampled(blocks: Iterator[np.ndarray], from_rate: int, to_rate: int) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(from_rate, to_rate, 1, quality=QUALITY)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def read_audio(entry: Entry, rate: int, channel: int | None = None) -> np.ndarray:
    """All the samples, float32 (samples,). A str is a wav.scp value, and a Path is only ever a file."""
    return np.concatenate([np.empty(0, np.float32), *stream_audio(entry, rate, channel)])


def read_utterances(data: DataDir, rate: int) -> Iterator[tuple[str, np.ndarray | AudioError]]:
    """Each utterance with its samples, or with the reason why it has none.

    They come recording by recording, in order of time, so that each recording is decoded once.
    """
    lines = functools.cache(lambda: places(data.path / "segments") if data.path else {})
    for recording, utterances in by_recording(data):
        cutter = Cutter(stream_audio(data.wav[recording], rate), rate)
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
                log.warning("%s: clipped", fault)
            yield utterance, samples
