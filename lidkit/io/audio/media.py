"""Compressed audio and the sound of videos, through FFmpeg's libraries, with the track and times of a player."""

import io
import mmap
import os
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from lidkit.errors import LidkitError
from lidkit.features.channels import mixed
from lidkit.io.audio.sound import BLOCK, DAMAGED, TRUNCATED, Sound, file_size
from lidkit.notices import note

# In seconds.
_JITTER = 0.1  # a timestamp that is off by less marks no gap
_SPLICE = 600  # in a broadcast format, a longer jump is a new clock and no gap
_LONGEST_GAP = 3600  # where the file gives no duration to judge a timestamp by
_DAY = 86400  # no gap is longer, whatever a damaged header says
_RESTART = 1  # a timestamp that is earlier by more starts a joined file
_SHORTFALL = 0.5  # by which the content may end before the declared duration

_PAUSE_BYTES = 6  # AMR marks a pause with packets this small, which FFmpeg's decoder refuses
_TRIES = 1000
_COUNTED = ("aac", "ac3", "dts", "eac3", "loas", "mp3", "ogg")  # their timestamps go wrong if the rate changes
_OGG_START = b"OggS\0\2"
_OGG_PAGE_BYTES = 65307  # at most
_GAPS = "audio is missing; silence keeps its place"
# Before 19, which needs Python 3.11, PyAV refuses a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

Faults = dict[str, float]  # each kind that was met, and the time at which it first was
Piece = av.AudioFrame | float  # sound, or seconds of silence


class _File(io.FileIO):
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Seek, or return -1: a damaged header may lead anywhere, and PyAV would print the exception."""
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


def decode(file: IO[bytes], name: str, stack: ExitStack, ignore_length: bool) -> Sound:
    """The default sound track, in the rate and channels that it starts with. A WAV header's length may be ignored."""
    faults: Faults = {}
    pieces = stack.enter_context(closing(_pieces(file, name, {"ignore_length": "1"} if ignore_length else {}, faults)))
    lead = 0.0
    for piece in pieces:
        if isinstance(piece, av.AudioFrame):
            stack.callback(_note_the_worst, faults, name)
            rate, channels = piece.sample_rate, piece.layout.nb_channels
            return Sound(rate, channels, _blocks(chain([lead, piece], pieces), rate, channels))
        lead += piece
    raise LidkitError("no audio: it has no samples that can be decoded")


def _note_the_worst(faults: Faults, name: str) -> None:
    if worst := next((kind for kind in (TRUNCATED, DAMAGED, _GAPS) if kind in faults), None):
        note(f"{name} (at {faults[worst]:.1f} s)", worst)


def _open(file: IO[bytes], name: str, options: dict[str, str], stack: ExitStack) -> InputContainer:
    stream = stack.enter_context(_File(os.dup(file.fileno())))
    stream.seek(0)
    suffix = Path(name).suffix
    stream.name = f"audio{suffix if suffix[1:].isalnum() else ''}"  # formats such as GSM are known only by it
    # With no protocol allowed, a playlist cannot make FFmpeg open other files or addresses.
    options = options | {"protocol_whitelist": "none"}
    try:
        return stack.enter_context(av.open(stream, "r", container_options=options, **_ANY_TAGS))
    except (av.FFmpegError, OSError) as error:
        raise LidkitError(f"not audio, or damaged ({error.strerror})") from None


def _track(container: InputContainer, name: str) -> av.AudioStream:
    if not (tracks := [track for track in container.streams.audio if track.codec_context]):
        raise LidkitError("no audio: it has no sound track that can be decoded")
    chosen = max(tracks, key=lambda track: (Disposition.default in track.disposition, track.codec_context.channels))
    if (count := len(container.streams.audio)) > 1:
        number = container.streams.audio.index(chosen) + 1
        note(f"{name} (track {number} of {count})", "several sound tracks; the default one is read")
    return chosen


def _pieces(file: IO[bytes], name: str, options: dict[str, str], faults: Faults) -> Generator[Piece, None, None]:
    """Yield the frames and silences of the whole file, opening it again at each join of Ogg files."""
    start, time = 0, 0.0
    try:
        while start >= 0:
            with ExitStack() as stack:
                container = _open(file, name, options | {"skip_initial_bytes": str(start)}, stack)
                time, broke_at = yield from _play(container, _track(container, name), time, faults)
                is_ogg = container.format.name == "ogg"
            start = _next_ogg(file, max(broke_at, start)) if is_ogg and broke_at is not None else -1
        if is_ogg and _ends_within_a_page(file):
            faults.setdefault(TRUNCATED, time)
        elif broke_at is not None:
            faults.setdefault(DAMAGED, time)
    except LidkitError:
        if not time:
            raise
        faults.setdefault(DAMAGED, time)


def _play(
    container: InputContainer, track: av.AudioStream, time: float, faults: Faults
) -> Generator[Piece, None, tuple[float, int | None]]:
    """A track's sound from `time` on. Returns the time at its end, and the last byte reached if reading broke off."""
    origin = (container.start_time or 0) / av.time_base
    timed, clock_rate = True, track.codec_context.sample_rate if container.format.name in _COUNTED else None
    spliced = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)
    longest = _SPLICE if spliced else min((container.duration or 0) / av.time_base or _LONGEST_GAP, _DAY)
    if track.codec_context.name == "flac":
        track.codec_context.options = {"err_detect": "crccheck+explode"}
    shift, position, last = time - origin, 0, {}  # the last packet of each stream
    try:
        for packet in _packets(container):
            if packet.pts is not None:
                last[packet.stream_index] = packet
            if packet.stream is not track:
                continue
            position = packet.pos or position
            try:
                frames = track.decode(packet)
            except av.FFmpegError:
                if packet.size > _PAUSE_BYTES and not re.search(rb"ID3[\2-\4]\0|^TAG", bytes(packet)):  # as at a join
                    faults.setdefault(DAMAGED, time)
                lost = min(float((packet.duration or 0) * packet.time_base), 1.0)
                time += lost
                yield lost
                continue
            for frame in frames:
                timed = timed and clock_rate in (None, frame.sample_rate)
                late = frame.time + shift - time if timed and frame.pts is not None else 0
                if not -_RESTART < late <= longest:
                    shift -= late
                elif late > _JITTER:
                    if time:  # to start after the picture is no fault
                        faults.setdefault(_GAPS, time)
                    time += late
                    yield late
                time += frame.samples / frame.sample_rate
                yield frame
    except (av.FFmpegError, OSError):
        return time, position
    ends = [float(((packet.pts or 0) + (packet.duration or 0)) * packet.time_base) for packet in last.values()]
    if max(time + origin, *ends, 0) < _declared_duration(container, track) - _SHORTFALL:
        faults.setdefault(TRUNCATED, time)
    return time, None


def _packets(container: InputContainer) -> Iterator[av.Packet]:
    """The file's packets. Reading goes on after a damaged stretch, for a limited number of tries."""
    tries = _TRIES
    while True:
        try:
            for packet in container.demux():
                tries = _TRIES
                yield packet
            return
        except av.InvalidDataError:
            if not (tries := tries - 1):
                raise


def _declared_duration(container: InputContainer, track: av.AudioStream) -> float:
    """The seconds that the file's header declares, or 0 where FFmpeg only guesses them from its size."""
    duration, kind = (container.duration or 0) / av.time_base, container.format.name
    beyond_size = kind == "mp3" and duration * (track.codec_context.bit_rate or 0) / 8 > (container.size or 0)
    return duration if beyond_size or kind.startswith(("matroska", "mov", "flac", "flv", "wv")) else 0


def _next_ogg(file: IO[bytes], position: int) -> int:
    """Where the next of several joined Ogg files starts, or -1. FFmpeg breaks off if its rate or codec differs."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(_OGG_START, position + 1)


def _ends_within_a_page(file: IO[bytes]) -> bool:
    tail = os.pread(file.fileno(), _OGG_PAGE_BYTES, max(file_size(file) - _OGG_PAGE_BYTES, 0))
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    count = sum(page[26:27])  # of its segments, whose sizes follow
    return len(page) < 27 + count + sum(page[27 : 27 + count])


def _blocks(pieces: Iterator[Any], rate: int, channels: int) -> Iterator[np.ndarray]:
    """Convert pieces to (frames, channels) arrays at one rate, though a stream may change its rate and channels."""

    def form(piece: Piece) -> tuple[str, str, int] | None:
        return None if isinstance(piece, float) else (piece.format.name, piece.layout.name, piece.sample_rate)

    for sounding, run in groupby(pieces, form):
        if not sounding:
            length = round(sum(run) * rate)
            yield from (np.zeros((min(length - at, BLOCK), channels), np.float32) for at in range(0, length, BLOCK))
            continue
        for block in _converted(run, rate):
            if block.shape[1] != channels:
                block = np.repeat(next(mixed([block], rate))[:, None], channels, axis=1)
            yield block


def _converted(frames: Iterator[av.AudioFrame], rate: int) -> Iterator[np.ndarray]:
    """Convert frames that share a format, a layout and a rate to float32 (frames, channels) at `rate`."""
    converter = av.AudioResampler("flt", rate=rate)  # not planar: older PyAV crashes on eight planes
    for gathered in chain(_gathered(frames), [None]):
        for frame in converter.resample(gathered):
            yield frame.to_ndarray().reshape(frame.samples, -1)


def _gathered(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    """Join many short frames into a few long ones, since each conversion has its cost."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # or the queue would insist that they follow on
        queue.write(frame)
        yield from queue.read_many(BLOCK) if queue.samples >= BLOCK else ()
    if queue.samples:
        yield queue.read()
