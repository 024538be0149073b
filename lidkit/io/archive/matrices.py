"""One Kaldi matrix or vector. It is read as binary, compressed or text, where a fault is a ValueError."""

import os
import struct
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from lidkit.features.long import Long, blocks_of

Span = tuple[int, int] | None  # first and last index, as in Kaldi's ranges; None is everything

_PLAIN = {b"FM ": "<f4", b"DM ": "<f8", b"FV ": "<f4", b"DV ": "<f8"}
TRUNCATED = "the data stops early. The archive is truncated: make it again"
_NOT_KALDI = "not a Kaldi matrix or vector of real numbers. If an scp file points here, it may be out of date"
_ROW_OVERSHOOT = 2  # Kaldi's allowance for ranges that were worked out from times


def encode(file: BinaryIO, array: Long) -> None:
    """Write a matrix or a vector in binary: as float64 if it is so, and otherwise as float32."""
    head = np.asarray(array[:1])
    kind = (b"D" if head.dtype == np.float64 else b"F") + (b"V " if head.ndim == 1 else b"M ")
    shape = (len(array), *head.shape[1:]) if head.size else (0,) * head.ndim  # the only empty matrix that Kaldi reads
    file.write(b"\0B" + kind + b"".join(struct.pack("<bi", 4, size) for size in shape))
    file.writelines(block.astype(_PLAIN[kind], copy=False).tobytes() for block in blocks_of(array))


def rows_in(file: BinaryIO) -> int | None:
    """The rows of the matrix at the file's position, if it is binary."""
    header = file.read(20).ljust(20)
    at = {b"\0BFM ": 6, b"\0BDM ": 6, b"\0BCM ": 13, b"\0BCM2": 14, b"\0BCM3": 14}.get(header[:5])
    return at and int.from_bytes(header[at : at + 4], "little")


def decode(file: BinaryIO, rows: Span = None) -> np.ndarray:
    """The array at the file's position. Asking for some `rows` needs a file that can seek."""
    start = file.read(1)
    if start != b"\0":
        array = _text(file, start)
        return array[to_slice(rows, len(array), _ROW_OVERSHOOT)]
    marker = _bytes(file, 4)
    kind = marker[1:]
    if marker in (b"BFM ", b"BDM "):
        _, height, _, width = struct.unpack("<bibi", _bytes(file, 10))
        return _rows(file, _PLAIN[kind], height, width, rows)
    if marker in (b"BFV ", b"BDV "):
        _, length = struct.unpack("<bi", _bytes(file, 5))
        return _rows(file, _PLAIN[kind], length, 1, rows).reshape(-1)
    if marker == b"BCM " or (marker in (b"BCM2", b"BCM3") and _bytes(file, 1) == b" "):
        return _compressed(file, kind, rows)
    raise ValueError(_NOT_KALDI)


def to_slice(span: Span, size: int, overshoot: int = 0) -> slice:
    if span is None:
        return slice(0, size)
    first, last = span
    if not first <= last < size + overshoot or first >= size:
        raise ValueError(f"the range {first}:{last} does not lie within 0:{size - 1}")
    return slice(first, min(last + 1, size))


def _bytes(file: BinaryIO, count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise ValueError(TRUNCATED)
    return data


def _rows(file: BinaryIO, dtype: DTypeLike, height: int, width: int, rows: Span = None) -> np.ndarray:
    """Some rows of a (height, width) array, without reading the others."""
    if min(height, width) < 0 or height * width >= 2**33:
        raise ValueError(f"a size of {height} by {width} is not believable. The archive is damaged")
    wanted = to_slice(rows, height, _ROW_OVERSHOOT)
    array = np.empty((wanted.stop - wanted.start, width), dtype)
    if wanted.start:
        file.seek(wanted.start * width * array.itemsize, os.SEEK_CUR)
    if array.size and file.readinto(array) < array.nbytes:  # type: ignore[attr-defined]
        raise ValueError(TRUNCATED)
    return array


def _compressed(file: BinaryIO, kind: bytes, rows: Span) -> np.ndarray:
    low, extent, height, width = struct.unpack("<ffii", _bytes(file, 16))

    def scaled(codes: np.ndarray) -> np.ndarray:
        return np.float32(low) + codes.astype(np.float32) * np.float32(extent / np.iinfo(codes.dtype).max)

    if kind != b"CM ":
        return scaled(_rows(file, "<u2" if kind == b"CM2" else "u1", height, width, rows))
    # CM is stored by column. Four quantiles of a column stand at its codes 0, 64, 192 and 255.
    quantiles = scaled(_rows(file, "<u2", width, 4))
    if rows is None:
        codes = _rows(file, "u1", width, height)
    else:
        start, columns = file.tell(), []
        for column in range(width):
            file.seek(start + column * height)
            columns.append(_rows(file, "u1", height, 1, rows))
        codes = np.hstack(columns).T
    weights = [np.interp(np.arange(256), (0, 64, 192, 255), corner) for corner in np.eye(4)]
    values = (quantiles @ np.array(weights)).astype(np.float32)  # (width, 256)
    return np.ascontiguousarray(np.take_along_axis(values, codes, axis=1).T)


def _text(file: BinaryIO, start: bytes) -> np.ndarray:
    """'[ 1 2 ]' on one line is a vector. A matrix has a line for each row."""
    while start.isspace():
        start = file.read(1)
    if start != b"[":
        raise ValueError(_NOT_KALDI if start else TRUNCATED)
    lines = [file.readline()]
    while b"]" not in lines[-1]:
        lines.append(file.readline())
        if not lines[-1]:
            raise ValueError(TRUNCATED)
    lines[-1], _, rest = lines[-1].partition(b"]")
    if rest.strip():
        raise ValueError("expected the line to end after ]")
    rows = [words for line in lines if (words := line.decode(errors="replace").split())]
    if len({len(row) for row in rows}) > 1:
        raise ValueError("the matrix has rows of different lengths")
    array = np.array(rows, np.float32)
    return array.reshape(-1) if len(lines) == 1 else array
