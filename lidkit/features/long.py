"""Samples or frames of any length in constant memory: what is long stays on disk, and is read a slice at a time."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

IN_MEMORY = 2**24  # bytes: nine minutes of samples at 8 kHz
STEP = 2**18  # rows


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
