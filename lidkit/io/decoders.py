"""Decoding audio files, whose format is told from their content. A fault is a LidkitError."""

import functools
import io
import os
import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import IO, NamedTuple

import numpy as np
import soundfile

from lidkit.errors import LidkitError

BLOCK = 1 << 16  # frames
_WIDTHS = {"PCM_U8": 1, "PCM_S8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
_WIDTHS |= {"FLOAT": 4, "DOUBLE": 8}
_SLACK = 64  # bytes; some writers count their header, or round up an estimate
_UNKNOWN_LENGTH = 2**62  # libsndfile reports more frames than this


class Sound(NamedTuple):
    """An open recording. Its blocks are float32 (frames, channels) within +-1, decoded on demand."""

    rate: int
    channels: int
    blocks: Iterator[np.ndarray]


def decode(file: IO[bytes], stack: ExitStack) -> Sound:
    """Open a file on disk. Whatever that takes is closed with `stack`."""
    file.seek(0)
    magic = file.read(16)
    if not magic:
        raise LidkitError("no audio: it is empty")
    if magic.startswith(b"NIST_1A"):
        return _sphere(file)
    try:
        # libsndfile starts from the descriptor's position, and closes it even on failure.
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        sound = stack.enter_context(_Forward(os.dup(file.fileno())))
    except soundfile.LibsndfileError as error:
        return _media(file, stack, error.error_string)
    if magic.startswith(b"RIFF"):
        start, declared = _wav_data(file)
        present = _size(file) - start
        if not _placeholder(declared):
            _check_length(present, declared)
        elif sound.subtype in _WIDTHS:
            return _raw(file, start, present, sound.samplerate, sound.channels, sound.subtype, "LITTLE")
    elif found := re.search(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", sound.extra_info):
        if not _placeholder(int(found[1])):
            _check_length(int(found[2]), int(found[1]))
    return Sound(sound.samplerate, sound.channels, _blocks(sound))


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _check_length(present: int, declared: int) -> None:
    if present < declared - _SLACK:
        raise _truncated(present / declared)


def _truncated(share: float) -> LidkitError:
    return LidkitError(f"truncated: it holds {int(100 * share)} % of the audio in its header. Copy it again")


def _placeholder(size: int) -> bool:
    """Whether this is a length that programs write when they cannot go back to fill in the real one."""
    return size == 0 or 0x7F000000 <= size <= 0x80000000 or size >= 0xFFFF0000


def _wav_data(file: IO[bytes]) -> tuple[int, int]:
    """Where the samples start, and their declared size in bytes."""
    position = 12
    while len(header := os.pread(file.fileno(), 8, position)) == 8:
        name, size = struct.unpack("<4sI", header)
        if name == b"data":
            return position + 8, size
        position += 8 + size + size % 2
    raise LidkitError("the WAV header is damaged")


class _Forward(soundfile.SoundFile):
    """soundfile seeks after each read if it can. That damages MP3, and fails on FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


def _blocks(sound: soundfile.SoundFile) -> Iterator[np.ndarray]:
    count = 0
    try:
        while len(block := sound.read(BLOCK, dtype="float32", always_2d=True)):
            count += len(block)
            yield block
    except soundfile.LibsndfileError as error:
        raise LidkitError(f"truncated or damaged ({error.error_string}). Copy it again") from None
    if count < sound.frames < _UNKNOWN_LENGTH and sound.format != "MP3":
        raise _truncated(count / sound.frames)


def _raw(file: IO[bytes], start: int, size: int, rate: int, channels: int, coding: str, endian: str) -> Sound:
    """Uncompressed samples, in `size` bytes from `start`."""
    step = BLOCK * channels * _WIDTHS[coding]
    layout = {"samplerate": rate, "channels": channels, "subtype": coding, "endian": endian, "format": "RAW"}
    pieces = (os.pread(file.fileno(), min(step, size - done), start + done) for done in range(0, size, step))
    blocks = (
        soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, **layout)[0] for data in pieces
    )
    return Sound(rate, channels, blocks)


def _sphere(file: IO[bytes]) -> Sound:
    file.seek(0)
    try:
        start = int(file.read(16).split()[1])
        header = file.read(max(start - 16, 0)).decode("latin-1").partition("end_head")[0]
        fields = dict(re.findall(r"^(\w+) +-\w+ +(\S+)", header, re.MULTILINE))
        rate, channels = round(float(fields["sample_rate"])), int(fields.get("channel_count", 1))
        name, _, packing = fields.get("sample_coding", "pcm").lower().partition(",")
        width = int(fields.get("sample_n_bytes", 2 if name == "pcm" else 1))
        declared = int(fields.get("sample_count", 0)) * channels * width
        if min(rate, channels) < 1:
            raise ValueError
    except (IndexError, KeyError, ValueError):
        raise LidkitError("the SPHERE header is damaged") from None
    if "shorten" in packing:
        return Sound(rate, channels, _shorten_blocks(file, channels))
    pcm = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}.get(width)
    coding = {"pcm": pcm, "ulaw": "ULAW", "mulaw": "ULAW", "alaw": "ALAW"}.get(name.replace("-", ""))
    order = fields.get("sample_byte_format", "")
    if packing or not coding or (width > 1 and not order.isdecimal()):
        raise LidkitError(
            f"cannot decode SPHERE coded as {fields.get('sample_coding')} in byte order {order!r}"
        )
    present = max(_size(file) - start, 0)
    if present * channels != declared:  # old two-channel headers count the samples of both sides
        _check_length(present, declared)
    endian = "LITTLE" if order.startswith("0") else "BIG"
    return _raw(file, start, min(declared, present) or present, rate, channels, coding, endian)


def _shorten_blocks(file: IO[bytes], channels: int) -> Iterator[np.ndarray]:
    file.seek(0)
    samples = _unshorten(file.read()).reshape(-1, channels)
    for start in range(0, len(samples), BLOCK):
        yield samples[start : start + BLOCK] / np.float32(32768)


@functools.lru_cache(maxsize=1)  # this is slow, and the other side of the call usually comes next
def _unshorten(sphere: bytes) -> np.ndarray:
    """The interleaved 16-bit samples of a whole SPHERE file."""
    import desphere

    try:
        header = desphere.SphereHeader.parse(sphere)
        if program := shutil.which("sph2pipe"):
            with tempfile.NamedTemporaryFile() as copy:
                copy.write(sphere)
                copy.flush()
                done = subprocess.run([program, "-f", "wav", "-p", copy.name], capture_output=True, input=b"")
            # Where sph2pipe has trouble, desphere says what it is.
            if (
                done.returncode == 0
                and len(done.stdout) == 44 + 2 * header.sample_count * header.channel_count
            ):
                return np.frombuffer(done.stdout, "<i2", offset=44)
        return np.frombuffer(desphere.transcode_bytes(sphere), "<i2", offset=44)
    except desphere.DesphereError as error:
        raise LidkitError(f"truncated or damaged shorten data ({error}). Copy it again") from None


def _media(file: IO[bytes], stack: ExitStack, complaint: str) -> Sound:
    """What libsndfile cannot read and FFmpeg can: M4A, WebM and the sound of videos."""
    try:
        import av
    except ImportError:
        raise LidkitError(
            f"cannot be decoded ({complaint.rstrip('.')}). M4A, WebM and the like need PyAV: "
            "install lidkit's `media` extra, or run `pip install av`"
        ) from None

    def frames() -> Iterator[av.AudioFrame]:
        try:
            # With no protocol allowed, a playlist cannot make FFmpeg open other files or addresses.
            container = stack.enter_context(av.open(stream, "r", options={"protocol_whitelist": "none"}))
            if not container.streams.audio:
                raise LidkitError("no audio: it has no sound track")
            converter = av.AudioResampler(format="fltp", frame_size=BLOCK)
            for frame in chain(container.decode(audio=0), [None]):
                yield from converter.resample(frame)
        except (av.FFmpegError, ValueError) as error:
            raise LidkitError(f"not audio, or damaged ({getattr(error, 'strerror', error)})") from None

    stream = stack.enter_context(io.FileIO(os.dup(file.fileno())))
    stream.seek(0)
    decoded = frames()
    if (first := next(decoded, None)) is None:
        raise LidkitError("no audio: it has no samples")
    blocks = (frame.to_ndarray().T for frame in chain([first], decoded))
    return Sound(first.sample_rate, len(first.layout.channels), blocks)
