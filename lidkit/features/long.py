"""Samples or frames of any length in constant memory: what is long stays on disk, and is read a slice at a time.

A long recording is analysed in pieces of a few minutes, each on its own, and the pieces' statistics are added up.
"""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

IN_MEMORY = 2**24  # bytes: nine minutes of samples at 8 kHz
STEP = 2**18  # rows
PIECE_SECONDS = 240  # as the extractor's training cuts long calls
WHOLE_SECONDS = 300  # up to this a recording stays in one piece, and no last piece is a scrap

Rows = TypeVar("Rows", bound=Any)  # anything that has a length and can be sliced


@dataclass(frozen=True)
class OnDisk:
    """The rows of an array. A slice of it costs nothing, and np.asarray reads one."""

    read: Callable[[range], np.ndarray]
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "OnDisk":
        return OnDisk(self.read, self.rows[part])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.read(self.rows), dtype)


Long = np.ndarray | OnDisk


def split_at(values: Rows, places: Iterable[int]) -> list[Rows]:
    return [values[start:end] for start, end in pairwise([0, *places, len(values)])]


def split(values: Rows, rate: float) -> list[Rows]:
    """The pieces of a recording's samples or frames, which come at `rate` a second. There is at least one."""
    length, whole = round(PIECE_SECONDS * rate), round(WHOLE_SECONDS * rate)
    return split_at(values, range(length, len(values) - whole + length, length))


def column(values: Long, place: int) -> Long:
    """One column of (rows, columns), which stays on disk if they are."""
    if isinstance(values, OnDisk):
        return OnDisk(lambda rows: np.ascontiguousarray(values.read(rows)[:, place]), values.rows)
    return np.ascontiguousarray(values[:, place])


def blocks_of(values: Long) -> Iterator[np.ndarray]:
    return (np.asarray(values[start : start + STEP]) for start in range(0, len(values), STEP))


def joined(blocks: Iterable[np.ndarray]) -> Long:
    """The float32 blocks end to end: in memory if they are short, and otherwise in a temporary file."""
    waiting, held, size = iter(blocks), [], 0
    for block in waiting:
        held.append(block)
        if (size := size + block.nbytes) > IN_MEMORY:
            return _spooled(chain(held, waiting), block[0])
    return np.concatenate(held or [np.empty(0, np.float32)])


def _spooled(blocks: Iterable[np.ndarray], row: np.ndarray) -> OnDisk:
    file, shape, width = tempfile.TemporaryFile(), row.shape, row.nbytes  # noqa: SIM115

    def read(rows: range) -> np.ndarray:
        values = np.empty((len(rows), *shape), np.float32)
        file.seek(rows.start * width)
        file.readinto(values.data)
        return values

    weakref.finalize(read, file.close)
    for block in blocks:
        file.write(np.ascontiguousarray(block, np.float32).data)
    return OnDisk(read, range(file.seek(0, os.SEEK_END) // width))
