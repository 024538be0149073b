"""Choosing a decoder: libsndfile for WAV and its like, since it starts quickly, and FFmpeg for all the rest."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from lidkit.errors import LidkitError
from lidkit.io.audio import sphere
from lidkit.io.audio.sound import BLOCK, WIDTHS, Sound, check_size, file_size, raw
from lidkit.io.audio.suffixes import HEADERLESS
from lidkit.notices import note

_HEADER = re.compile(rb"RIFF|FORM|\.snd|fLaC|OggS|ID3[\2-\4]")  # which overrules the name of a headerless format
_COMPRESSED = re.compile(rb"fLaC|OggS|ID3|\xff")  # libsndfile reads these too, but only up to a join or a fault
TAG = re.compile(rb"RIFF|LIST|ID3[\2-\4]|APET")
_SIZE_IN_LOG = re.compile(r"(?:SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
_TRAILING_BYTES = 1024  # so few after the samples are padding


def decode(file: IO[bytes], name: str, stack: ExitStack) -> Sound:
    """Open a file on disk. Whatever that takes is closed with `stack`."""
    magic = os.pread(file.fileno(), 12, 0)
    if not magic:
        raise LidkitError("no audio: it is empty")
    if magic.startswith(sphere.MAGIC):
        return sphere.decode(file, name)
    if (headerless := HEADERLESS.get(Path(name).suffix.lower())) and not _HEADER.match(magic):
        coding, rate = headerless
        return raw(file, 0, rate, 1, coding)
    is_wav = magic.startswith(b"RIFF") and magic.endswith(b"WAVE")
    start = _start_if_unbounded(file, name) if is_wav else None
    sound = None if _COMPRESSED.match(magic) else _libsndfile(file, stack)
    if sound and start and sound.subtype in WIDTHS:
        return raw(file, start, sound.samplerate, sound.channels, sound.subtype)
    if sound and not start and sound.frames and not sound.subtype.startswith("MPEG"):
        if not is_wav and (sizes := _SIZE_IN_LOG.search(sound.extra_info)) and not is_placeholder(int(sizes[1])):
            check_size(name, int(sizes[2]), int(sizes[1]))
        return Sound(sound.samplerate, sound.channels, _blocks(sound))
    from lidkit.io.audio import media  # FFmpeg takes a while to load

    return media.decode(file, name, stack, ignore_length=bool(start) or magic.startswith(b"RF64"))


def _libsndfile(file: IO[bytes], stack: ExitStack) -> soundfile.SoundFile | None:
    try:
        # It starts from the descriptor's position, and closes it even on failure.
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        return stack.enter_context(soundfile.SoundFile(os.dup(file.fileno())))
    except soundfile.LibsndfileError:
        return None


def is_placeholder(size: int) -> bool:
    """Whether this is a length that programs write when they cannot go back to fill in the real one."""
    return size == 0 or 0x7F000000 <= size <= 0x80000000 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size > 2**62


def _chunks(file: IO[bytes], position: int) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk of a WAV file from this byte on: its name, where its content starts, and its declared size."""
    while len(header := os.pread(file.fileno(), 8, position)) == 8:
        label, size = struct.unpack("<4sI", header)
        yield label, position + 8, size
        position += 8 + size + size % 2


def _start_if_unbounded(file: IO[bytes], name: str) -> int | None:
    """The first byte of a WAV file's samples, if they run to its end without the header saying so."""
    start, size = next(((start, size) for label, start, size in _chunks(file, 12) if label == b"data"), (None, 0))
    if start is None or is_placeholder(size):
        return start
    check_size(name, file_size(file) - start, size)
    if file_size(file) - start - size <= _TRAILING_BYTES:
        return None
    for end in (start + size, start + size + size % 2):  # not every writer pads
        label, content, length = next(_chunks(file, end))
        if label == b"RIFF":
            note(name, "several WAV files joined; only the first is read")
        if TAG.match(label) or (re.match(rb"[\w ]{4}", label) and content + length <= file_size(file)):
            return None
    note(name, "longer than its header says, and read to the end")
    return start


def _blocks(sound: soundfile.SoundFile) -> Iterator[np.ndarray]:
    short = sound.subtype in ("PCM_16", "ULAW", "ALAW")  # NumPy scales these thrice as fast as libsndfile
    try:
        while len(block := sound.read(BLOCK, dtype="int16" if short else "float32", always_2d=True)):
            yield block * np.float32(2**-15) if short else block
    except soundfile.LibsndfileError as error:
        raise LidkitError(f"damaged ({error.error_string.rstrip('.')}). Copy it again") from None
