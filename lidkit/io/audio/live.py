"""Audio as it arrives on a pipe: a WAV stream, or samples with no header. Nothing waits for more than has come."""

import math
import struct
from collections.abc import Iterator
from typing import IO

import numpy as np

from lidkit.errors import LidkitError
from lidkit.io.audio.decoders import TAG, is_placeholder
from lidkit.io.audio.sound import BLOCK, Sound, pcm

RAW = {"s16le": "PCM_16", "ulaw": "ULAW", "alaw": "ALAW"}
TELEPHONE_RATE = 8000
_EXTENSIBLE = 0xFFFE  # the true format code then comes later
_CODINGS = {(1, 8): "PCM_U8", (1, 16): "PCM_16", (1, 24): "PCM_24", (1, 32): "PCM_32"}  # by format code and bits
_CODINGS |= {(3, 32): "FLOAT", (3, 64): "DOUBLE", (6, 8): "ALAW", (7, 8): "ULAW"}
_REMEDY = "Give --raw for telephone samples, or pipe it through: ffmpeg -i - -f wav -"


def open_live(stream: IO[bytes], raw: str | None = None, rate: int | None = None) -> Sound:
    """The sound of a stream. One without a WAV header has a single channel, in the coding `raw`."""
    if raw not in (None, *RAW):
        raise LidkitError(f"raw samples are {', '.join(RAW)}; not {raw!r}.")
    if raw == "s16le" and not rate:
        raise LidkitError("s16le samples need their rate, such as --rate 8000.")
    if raw and rate and not 1000 <= rate < 1_000_000:
        raise LidkitError(f"the rate is in Hz, such as 8000, not {rate}.")
    if not (start := _exactly(stream, 12)):
        raise LidkitError("no audio: the stream is empty.")
    if start.endswith(b"WAVE") and start.startswith((b"RIFF", b"RF64")):
        rate, channels, coding, size = _header(stream)
        start = b""
    elif raw:
        rate, channels, coding, size = rate or TELEPHONE_RATE, 1, RAW[raw], math.inf
    else:
        raise LidkitError(f"the stream is not WAV. {_REMEDY}")
    blocks = pcm(_arriving(stream, start, size), rate, channels, coding)
    return Sound(rate, channels, (np.where(np.isfinite(block), block, 0) for block in blocks))


def _exactly(stream: IO[bytes], count: int) -> bytes:
    """The next `count` bytes, or fewer if the stream ends first."""
    data = b""
    while len(data) < count and (more := stream.read(min(count - len(data), BLOCK))):
        data += more
    return data


def _header(stream: IO[bytes]) -> tuple[int, int, str, float]:
    """The rate, channels, coding and declared bytes of the samples, which come next."""
    layout = b""
    try:
        while (chunk := struct.unpack("<4sI", _exactly(stream, 8)))[0] != b"data":
            content = _exactly(stream, chunk[1] + chunk[1] % 2)
            layout = content if chunk[0] == b"fmt " else layout
        code, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", layout)
        code = struct.unpack_from("<H", layout, 24)[0] if code == _EXTENSIBLE else code
    except struct.error:
        raise LidkitError("the stream's WAV header is damaged or cut short.") from None
    if (code, bits) not in _CODINGS:
        raise LidkitError(f"the stream's WAV samples are compressed. {_REMEDY}")
    if not (0 < channels < 256 and 1000 <= rate < 1_000_000):
        raise LidkitError(f"the stream's WAV header is damaged: it gives {channels} channels at {rate} Hz.")
    return rate, channels, _CODINGS[code, bits], math.inf if is_placeholder(chunk[1]) else chunk[1]


def _arriving(stream: IO[bytes], data: bytes, left: float) -> Iterator[bytes]:
    """Yield `data`, then the samples' bytes as they come. The declared length, `left`, holds only before a tag."""
    read = getattr(stream, "read1", stream.read)
    yield data
    while data := read(int(min(left, BLOCK))) if left else _exactly(stream, 5):
        if not left and (len(data) == 1 or TAG.search(data)):  # a byte may pad the samples
            return
        left = left - len(data) if left else math.inf
        yield data
