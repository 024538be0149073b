"""NIST SPHERE files: PCM, mu-law and A-law, plain or compressed with shorten."""

import functools
import io
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from lidkit.errors import LidkitError
from lidkit.io.audio.sound import BLOCK, Sound, check_size, file_size, raw

MAGIC = b"NIST_1A"
_WAV_HEADER = 44  # bytes, as both sph2pipe and desphere write it
_CODINGS = {("ulaw", 1): "ULAW", ("mulaw", 1): "ULAW", ("alaw", 1): "ALAW", ("pcm", 1): "PCM_S8"}
_CODINGS |= {("pcm", width): f"PCM_{8 * width}" for width in (2, 3, 4)}


class _Header(NamedTuple):
    size: int
    rate: int
    channels: int
    length: int  # samples in a channel; old two-channel headers count those of both
    width: int
    coding: str
    order: str


def _header(file: IO[bytes]) -> _Header:
    file.seek(0)
    try:
        size = int(file.read(16).split()[1])
        text = file.read(max(size - 16, 0)).decode("latin-1").partition("end_head")[0]
        fields = dict(re.findall(r"^(\w+) +-\w+ +(\S+)", text, re.MULTILINE))
        rate, channels = round(float(fields["sample_rate"])), int(fields.get("channel_count", 1))
        coding = fields.get("sample_coding", "ulaw" if fields.get("sample_n_bytes") == "1" else "pcm").lower()
        width = int(fields.get("sample_n_bytes", 2 if coding.startswith("pcm") else 1))
        count = int(fields.get("sample_count", 0))
        if 0 < rate < 2**31 and 0 < channels <= 1024 and size >= 16:
            return _Header(size, rate, channels, count, width, coding, fields.get("sample_byte_format", ""))
    except (IndexError, KeyError, OverflowError, ValueError):
        pass
    raise LidkitError("the SPHERE header is damaged")


def decode(file: IO[bytes], name: str) -> Sound:
    header = _header(file)
    if "shorten" in header.coding:
        return Sound(header.rate, header.channels, _shorten_blocks(file, header))
    coding = _CODINGS.get((header.coding.replace("-", ""), header.width))
    if not coding or (header.width > 1 and not header.order.isdecimal()):
        raise LidkitError(
            f"cannot decode SPHERE with sample_coding {header.coding!r}, sample_n_bytes {header.width} "
            f"and sample_byte_format {header.order!r}. Convert it to WAV"
        )
    present = max(file_size(file) - header.size, 0)
    if present != header.length * header.width:
        check_size(name, present, header.length * header.width * header.channels)
    endian = "LITTLE" if header.order.startswith("0") else "BIG"
    return raw(file, header.size, header.rate, header.channels, coding, endian)


def _shorten_blocks(file: IO[bytes], header: _Header) -> Iterator[np.ndarray]:
    file.seek(0)
    samples = np.frombuffer(_unshorten(file.read(), header), "<i2", offset=_WAV_HEADER)
    frames = samples.reshape(-1, header.channels)
    for start in range(0, len(frames), BLOCK):
        yield frames[start : start + BLOCK] / np.float32(32768)


@functools.lru_cache(maxsize=1)  # this is slow, and the other side of the call usually comes next
def _unshorten(content: bytes, header: _Header) -> bytes:
    """Convert a whole file to 16-bit WAV. If sph2pipe is absent or fails, desphere does it or says what is wrong."""
    if program := shutil.which("sph2pipe"):
        with tempfile.NamedTemporaryFile() as copy:
            copy.write(content)
            copy.flush()
            done = subprocess.run([program, "-f", "wav", "-p", copy.name], capture_output=True, input=b"")
        samples = (len(done.stdout) - _WAV_HEADER) / 2
        if not done.returncode and samples in (header.length * header.channels, header.length):
            return done.stdout
    return _with_desphere(content, header)


def _with_desphere(content: bytes, header: _Header) -> bytes:
    import desphere

    def transcode(count: int) -> bytes:
        fields = {"sample_rate": header.rate, "channel_count": header.channels, "sample_count": count}
        fields |= {"sample_n_bytes": header.width}
        tidy = desphere.SphereHeader({**fields, "sample_coding": header.coding}, header.size)
        desphere.transcode(tidy, content[header.size :], output := io.BytesIO())
        return output.getvalue()

    try:
        try:
            return transcode(header.length)
        except desphere.SphereHeaderError:  # the data ended in good order, but earlier than declared
            if header.channels == 1:
                raise
            return transcode(header.length // header.channels)
    except desphere.DesphereError as error:
        raise LidkitError(f"truncated or damaged shorten data ({error}). Copy it again") from None
