"""What the audio decoders share. Each takes a file on disk and its name, gives a Sound, and raises LidkitError."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
import soundfile

from lidkit.notices import note

BLOCK = 1 << 16  # frames
WIDTHS = {"PCM_U8": 1, "PCM_S8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}  # bytes
WIDTHS |= {"FLOAT": 4, "DOUBLE": 8}
_SLACK = 64  # bytes; some writers count their header, or round up an estimate

TRUNCATED = "truncated, and read as far as it goes"
DAMAGED = "damaged; the rest is read"


class Sound(NamedTuple):
    """An open recording. Its blocks are float32 (frames, channels) within +-1, decoded on demand."""

    rate: int
    channels: int
    blocks: Iterator[np.ndarray]


def file_size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def check_size(name: str, present: int, declared: int) -> None:
    if 0 < present < declared - _SLACK:
        note(f"{name} ({present / declared:.0%} is there)", TRUNCATED)


def pcm(pieces: Iterable[bytes], rate: int, channels: int, coding: str, endian: str = "LITTLE") -> Iterator[np.ndarray]:
    """Decode uncompressed samples with no header, piece by piece, to float32 (frames, channels) within +-1."""
    layout = {"samplerate": rate, "channels": channels, "subtype": coding, "endian": endian, "format": "RAW"}
    held = b""  # a piece may end within a frame
    for piece in pieces:
        held += piece
        if whole := len(held) - len(held) % (channels * WIDTHS[coding]):
            yield soundfile.read(io.BytesIO(held[:whole]), dtype="float32", always_2d=True, **layout)[0]
            held = held[whole:]


def raw(file: IO[bytes], start: int, rate: int, channels: int, coding: str, endian: str = "LITTLE") -> Sound:
    """The uncompressed samples from byte `start` to the end of the file."""
    step = BLOCK * channels * WIDTHS[coding]
    pieces = (os.pread(file.fileno(), step, at) for at in range(start, file_size(file), step))
    return Sound(rate, channels, pcm(pieces, rate, channels, coding, endian))
