"""Kaldi archives of matrices and vectors.

A location is the value on a line of an scp file: `file`, `file:offset` or `command |`, and then
perhaps a range, `[first:last]` for rows or `[first:last,first:last]` for rows and columns.
"""

from __future__ import annotations

import functools
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.long import Long
from lidkit.io.archive.matrices import TRUNCATED, Span, decode, encode, rows_in, to_slice
from lidkit.io.files import atomic
from lidkit.io.pipes import open_pipe
from lidkit.io.tables import parse_table, read_table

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
            array = decode(io.BytesIO(file.read()) if rows and not file.seekable() else file, rows)
        if columns and array.ndim == 1:
            raise ValueError("a vector has no columns")
        return array[:, to_slice(columns, array.shape[1])].copy() if columns else array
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
        return rows_in(file)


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
                yield key, decode(file)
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
        raise ValueError(TRUNCATED)
    return word.decode("utf-8-sig")


class ArchiveWriter:
    """Writes a binary archive, which appears only when the `with` block ends well.

    The location of an entry is then f"{path}:{writer.offsets[key]}".
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.offsets: dict[str, int] = {}

    def __enter__(self) -> ArchiveWriter:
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
        encode(self._file, array)
