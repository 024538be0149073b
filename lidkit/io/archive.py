"""Kaldi archives of matrices and vectors.

A location is the value on a line of an scp file: `file`, `file:offset` or `command |`, and then
perhaps a range, `[first:last]` for rows or `[first:last,first:last]` for rows and columns.
"""

import functools
import io
import os
import re
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from lidkit.errors import LidkitError
from lidkit.features.long import Long, blocks_of
from lidkit.io.files import atomic
from lidkit.io.pipes import open_pipe
from lidkit.io.tables import parse_table, read_table

Span = tuple[int, int] | None  # first and last index, as in Kaldi's ranges; None is everything

_PLAIN = {b"FM ": "<f4", b"DM ": "<f8", b"FV ": "<f4", b"DV ": "<f8"}
_TRUNCATED = "the data stops early. The archive is truncated: make it again"
_NOT_KALDI = "not a Kaldi matrix or vector of real numbers. If an scp file points here, it may be out of date"
_ROW_OVERSHOOT = 2  # Kaldi's allowance for ranges that were worked out from times
_RANGE = re.compile(r"\[(?:(\d+):(\d+)|:?)(?:,(?:(\d+):(\d+)|:))?\]$")
_SPECIFIER = re.compile(r"(?:[a-z]{1,3},)*(ark|scp)(?:,[a-z]{1,3})*:(.*)", re.DOTALL)


def _parse(location: str) -> tuple[str, int, Span, Span]:
    """The parts of a location: its file or command, its offset, and its ranges of rows and columns."""
    rows = columns = None
    if location.endswith("]") and (found := _RANGE.search(location)):
        location = location[: found.start()].rstrip()
        rows = (int(found[1]), int(found[2])) if found[1] else None
        columns = (int(found[3]), int(found[4])) if found[3] else None
    source, _, offset = location.rpartition(":")
    return (source, int(offset), rows, columns) if source and offset.isdecimal() else (location, 0, rows, columns)


def archive_path(location: str) -> Path | None:
    """The file that a location lies in, or None for a pipe."""
    source = _parse(location)[0]
    return None if source.endswith("|") else Path(source)


def _open(source: str) -> AbstractContextManager[BinaryIO]:
    if source.endswith("|"):
        return open_pipe(source)
    return nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb")  # noqa: PTH123


def _fault(place: str, error: Exception) -> LidkitError:
    return LidkitError(f"{place}: {error.strerror if isinstance(error, OSError) else error}")


def _read(location: str, opener: Callable[[str], AbstractContextManager[BinaryIO]] = _open) -> np.ndarray:
    source, offset, rows, columns = _parse(location)
    try:
        with (opener if offset else _open)(source) as file:
            if offset:
                file.seek(offset)
            array = _decode(io.BytesIO(file.read()) if rows and not file.seekable() else file, rows)
        if columns and array.ndim == 1:
            raise ValueError("a vector has no columns")
        return array[:, _to_slice(columns, array.shape[1])].copy() if columns else array
    except (LidkitError, OSError, ValueError) as error:
        raise _fault(location, error) from None


def read_matrix(location: str) -> np.ndarray:
    """The (rows, columns) array at a location: float64 if it was stored so, otherwise float32."""
    array = _read(location)
    if array.ndim == 1 and array.size:
        raise LidkitError(f"{location} holds vectors, as vad.scp and ivector.scp do. Expected matrices.")
    return array if array.ndim == 2 else array.reshape(0, 0)


def height_of(location: str) -> int | None:
    """The rows of a matrix that can be read in ranges. None for text, a pipe, or a location that has a range."""
    source, offset, rows, columns = _parse(location)
    if rows or columns or source.endswith("|") or not offset:
        return None
    with _open(source) as file:
        file.seek(offset)
        header = file.read(20).ljust(20)
    at = {b"\0BFM ": 6, b"\0BDM ": 6, b"\0BCM ": 13, b"\0BCM2": 14, b"\0BCM3": 14}.get(header[:5])
    return at and int.from_bytes(header[at : at + 4], "little")


def read_vector(location: str) -> np.ndarray:
    """The (length,) array at a location: float64 if it was stored so, otherwise float32."""
    array = _read(location)
    if array.ndim == 2:
        raise LidkitError(f"{location} holds matrices, as feats.scp does. Expected vectors.")
    return array


def read_archive(specifier: str | Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each key and array of 'ark:FILE', 'scp:FILE', 'ark:COMMAND |' or a bare file name, in stored order."""
    if isinstance(specifier, str) and (found := _SPECIFIER.fullmatch(specifier)):
        kind, source = found[1], found[2].strip()
    else:
        kind, source = "scp" if Path(specifier).suffix == ".scp" else "ark", str(specifier)
    return _read_scp(source) if kind == "scp" else _read_ark(source)


def _read_scp(source: str) -> Iterator[tuple[str, np.ndarray]]:
    if source == "-" or source.endswith("|"):
        try:
            with _open(source) as file:
                text = file.read().decode()
        except (LidkitError, ValueError) as error:
            raise _fault(source, error) from None
        table = parse_table(text, source)
    else:
        table = read_table(source)
    with ExitStack() as stack:

        @functools.lru_cache(1)
        def kept_open(archive: str) -> AbstractContextManager[BinaryIO]:
            stack.close()
            return nullcontext(stack.enter_context(_open(archive)))

        for key, location in table.items():
            try:
                yield key, _read(location, kept_open)
            except LidkitError as error:
                raise _fault(f"{source}, entry {key}", error) from None


def _read_ark(source: str) -> Iterator[tuple[str, np.ndarray]]:
    place, seen = source, set()
    try:
        with _open(source) as file:
            while key := _read_key(file):
                place = f"{source}, entry {key}"
                if key in seen:
                    raise ValueError("this key occurs twice")
                seen.add(key)
                yield key, _decode(file)
                place = f"{source}, after entry {key}"
    except (LidkitError, OSError, ValueError) as error:
        raise _fault(place, error) from None


def _read_key(file: BinaryIO) -> str:
    """The next word, or '' at the end of the file."""
    word = bytearray()
    while (byte := file.read(1)) and not (word and byte.isspace()):
        if byte == b"\0":
            # Kaldi leaves four spare zeros after an empty compressed matrix.
            if word or file.read(3) != bytes(3):
                raise ValueError("not a Kaldi archive: expected a key, a space and an array")
        elif not byte.isspace():
            word += byte
    if word and not byte:
        raise ValueError(_TRUNCATED)
    return word.decode("utf-8-sig")


class ArchiveWriter:
    """Writes a binary archive, which appears only when the `with` block ends well.

    The location of an entry is then f"{path}:{writer.offsets[key]}".
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.offsets: dict[str, int] = {}

    def __enter__(self) -> "ArchiveWriter":
        with ExitStack() as stack:
            self._file = stack.enter_context(stack.enter_context(atomic(self.path)).open("wb"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def write(self, key: str, array: Long) -> None:
        """Add a matrix or a vector. float64 is kept, and any other type is stored as float32."""
        if key.split() != [key] or key in self.offsets:
            raise LidkitError(f"{self.path}: {key!r} cannot be a key. Each key is one word, used once.")
        self._file.write(f"{key} ".encode())
        self.offsets[key] = self._file.tell()
        head = np.asarray(array[:1])
        kind = (b"D" if head.dtype == np.float64 else b"F") + (b"V " if head.ndim == 1 else b"M ")
        shape = (len(array), *head.shape[1:]) if head.size else (0,) * head.ndim  # Kaldi's empty matrix is 0 by 0
        self._file.write(b"\0B" + kind + b"".join(struct.pack("<bi", 4, size) for size in shape))
        self._file.writelines(block.astype(_PLAIN[kind], copy=False).tobytes() for block in blocks_of(array))


def _decode(file: BinaryIO, rows: Span = None) -> np.ndarray:
    """Read the array at the file's position, or raise ValueError. Asking for `rows` needs a file that can seek."""
    start = file.read(1)
    if start != b"\0":
        array = _text(file, start)
        return array[_to_slice(rows, len(array), _ROW_OVERSHOOT)]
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


def _to_slice(span: Span, size: int, overshoot: int = 0) -> slice:
    if span is None:
        return slice(0, size)
    first, last = span
    if not first <= last < size + overshoot or first >= size:
        raise ValueError(f"the range {first}:{last} does not lie within 0:{size - 1}")
    return slice(first, min(last + 1, size))


def _bytes(file: BinaryIO, count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise ValueError(_TRUNCATED)
    return data


def _rows(file: BinaryIO, dtype: DTypeLike, height: int, width: int, rows: Span = None) -> np.ndarray:
    """Some rows of a (height, width) array, without reading the others."""
    if min(height, width) < 0 or height * width >= 2**33:
        raise ValueError(f"a size of {height} by {width} is not believable. The archive is damaged")
    wanted = _to_slice(rows, height, _ROW_OVERSHOOT)
    array = np.empty((wanted.stop - wanted.start, width), dtype)
    if wanted.start:
        file.seek(wanted.start * width * array.itemsize, os.SEEK_CUR)
    if array.size and file.readinto(array) < array.nbytes:  # type: ignore[attr-defined]
        raise ValueError(_TRUNCATED)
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
    """Read an array in text form: '[ 1 2 ]' on one line is a vector, and a matrix has a line for each row."""
    while start.isspace():
        start = file.read(1)
    if start != b"[":
        raise ValueError(_NOT_KALDI if start else _TRUNCATED)
    lines = [file.readline()]
    while b"]" not in lines[-1]:
        lines.append(file.readline())
        if not lines[-1]:
            raise ValueError(_TRUNCATED)
    lines[-1], _, rest = lines[-1].partition(b"]")
    if rest.strip():
        raise ValueError("expected the line to end after ]")
    rows = [words for line in lines if (words := line.decode(errors="replace").split())]
    if len({len(row) for row in rows}) > 1:
        raise ValueError("the matrix has rows of different lengths")
    array = np.array(rows, np.float32)
    return array.reshape(-1) if len(lines) == 1 else array
