"""Choosing a decoder by a file's content, and catching the damage that libsndfile passes over."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import soundfile

from lidkit.errors import LidkitError
from lidkit.io.audio import media, sphere
from lidkit.io.audio.sound import BLOCK, WIDTHS, Sound, check_size, file_size, raw, truncated

_UNKNOWN_LENGTH = 2**62  # libsndfile then reports more frames than this
_TRAILING_TAGS = 1024  # bytes
_SIZE_IN_LOG = re.compile(r"(?:SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")


class _Forward(soundfile.SoundFile):
    """soundfile seeks after each read if it can. That damages MP3, and fails on FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


def decode(file: IO[bytes], stack: ExitStack) -> Sound:
    """Open a file on disk. Whatever that takes is closed with `stack`."""
    magic = os.pread(file.fileno(), 8, 0)
    if not magic:
        raise LidkitError("no audio: it is empty")
    if magic.startswith(sphere.MAGIC):
        return sphere.decode(file)
    try:
        # libsndfile starts from the descriptor's position, and closes it even on failure.
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        sound = stack.enter_context(_Forward(os.dup(file.fileno())))
    except soundfile.LibsndfileError as error:
        return media.decode(file, stack, f"cannot be decoded ({error.error_string.rstrip('.')})")
    log = sound.extra_info
    if magic.startswith(b"RIFF"):
        start, declared = _wav_data(file)
        if not _is_placeholder(declared):
            check_size(file_size(file) - start, declared)
        elif sound.subtype in WIDTHS:
            return raw(file, start, sound.samplerate, sound.channels, sound.subtype, "LITTLE")
    elif (sizes := _SIZE_IN_LOG.search(log)) and not _is_placeholder(int(sizes[1])):
        check_size(int(sizes[2]), int(sizes[1]))
    elif "lacks an end-of-stream bit" in log and "Junk after the last page" in log:
        raise LidkitError("truncated: it ends in the middle of an Ogg page. Copy it again")
    return Sound(sound.samplerate, sound.channels, _blocks(sound, file, stack))


def _is_placeholder(size: int) -> bool:
    """Whether this is a length that programs write when they cannot go back to fill in the real one."""
    return size == 0 or 0x7F000000 <= size <= 0x80000000 or 0xFFFF0000 <= size <= 0xFFFFFFFF or size > 2**62


def _wav_data(file: IO[bytes]) -> tuple[int, int]:
    """Where the samples start, and their declared size in bytes."""
    position = 12
    while len(header := os.pread(file.fileno(), 8, position)) == 8:
        name, size = struct.unpack("<4sI", header)
        if name == b"data":
            return position + 8, size
        position += 8 + size + size % 2
    raise LidkitError("the WAV header is damaged")


def _declares_length(sound: soundfile.SoundFile, file: IO[bytes]) -> bool:
    """Whether the length is the file's own word. For MP3 it is a guess, unless the first frame gives it."""
    if not sound.subtype.startswith("MPEG"):
        return sound.frames < _UNKNOWN_LENGTH
    tag = os.pread(file.fileno(), 10, 0)
    start = sum(byte << 7 * place for place, byte in enumerate(tag[:5:-1])) if tag.startswith(b"ID3") else 0
    return bool(re.search(b"Xing|Info", os.pread(file.fileno(), 64, start)))


def _blocks(sound: soundfile.SoundFile, file: IO[bytes], stack: ExitStack) -> Iterator[np.ndarray]:
    count, short = 0, sound.subtype in ("PCM_16", "ULAW", "ALAW")  # NumPy scales these thrice as fast as libsndfile
    try:
        while len(block := sound.read(BLOCK, dtype="int16" if short else "float32", always_2d=True)):
            count += len(block)
            yield block * np.float32(2**-15) if short else block
    except soundfile.LibsndfileError as error:
        raise LidkitError(f"truncated or damaged ({error.error_string.rstrip('.')}). Copy it again") from None
    if count < sound.frames - sound.samplerate // 10 and _declares_length(sound, file):
        raise truncated(count / sound.frames)
    # libsndfile stops at an MP3's guessed length, and after the first of several joined files.
    unread = file_size(file) - os.lseek(file.fileno(), 0, os.SEEK_CUR)
    if sound.format in ("MP3", "OGG") and unread > _TRAILING_TAGS:
        complaint = f"only the first {count / sound.samplerate:.1f} s can be decoded"
        whole = media.decode(file, stack, complaint, sound.samplerate)
        if whole.channels != sound.channels:
            raise LidkitError(f"{complaint}. Convert it to WAV")
        for block in whole.blocks:
            yield block[max(count, 0) :]
            count -= len(block)
