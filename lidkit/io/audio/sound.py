"""What the audio decoders share. Each takes a file on disk, gives a Sound, and raises LidkitError."""

import io
import os
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import soundfile

from lidkit.errors import LidkitError

BLOCK = 1 << 16  # frames
WIDTHS = {"PCM_U8": 1, "PCM_S8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}  # bytes
WIDTHS |= {"FLOAT": 4, "DOUBLE": 8}
_SLACK = 64  # bytes; some writers count their header, or round up an estimate


class Sound(NamedTuple):
    """An open recording. Its blocks are float32 (frames, channels) within +-1, decoded on demand."""

    rate: int
    channels: int
    blocks: Iterator[np.ndarray]


def file_size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def truncated(share: float) -> LidkitError:
    return LidkitError(f"truncated: it holds {share:.0%} of the audio that its header declares. Copy it again")


def check_size(present: int, declared: int) -> None:
    if present < declared - _SLACK:
        raise truncated(present / declared)


def raw(file: IO[bytes], start: int, rate: int, channels: int, coding: str, endian: str) -> Sound:
    """Uncompressed samples, from byte `start` to the end of the file."""
    step = BLOCK * channels * WIDTHS[coding]
    layout = {"samplerate": rate, "channels": channels, "subtype": coding, "endian": endian, "format": "RAW"}
    pieces = (io.BytesIO(os.pread(file.fileno(), step, at)) for at in range(start, file_size(file), step))
    blocks = (soundfile.read(piece, dtype="float32", always_2d=True, **layout)[0] for piece in pieces)
    return Sound(rate, channels, blocks)
