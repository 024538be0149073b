"""The files in which tasks and results travel between a step and its jobs, perhaps on other hosts."""

import contextlib
import mmap
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from lidkit.errors import LidkitError
from lidkit.io.files import atomic

FILESYSTEM_DELAY = 60  # seconds that a file written on one host may take to appear on another
MAPPED_BYTES, ALIGNMENT = 2**24, 64


def dump(path: Path, *values: object) -> None:
    """Pickle the values in turn. Large arrays follow the last as they are, for `load_last` to map."""
    large: list[memoryview] = []

    def keep_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes >= MAPPED_BYTES:
            large.append(buffer.raw())
        return buffer.raw().nbytes < MAPPED_BYTES

    last = pickle.dumps(values[-1], protocol=5, buffer_callback=keep_inside)
    with atomic(path) as temporary, temporary.open("wb") as file:
        for value in (*values[:-1], (last, [buffer.nbytes for buffer in large])):
            pickle.dump(value, file, protocol=5)
        for buffer in large:
            file.write(bytes(-file.tell() % ALIGNMENT))
            file.write(buffer)


def load_last(file: BinaryIO) -> Any:
    """The last value that `dump` wrote. Its large arrays are read only where they are used."""
    (last, sizes), end, large = pickle.load(file), file.tell(), []
    if sizes:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    for size in sizes:
        end += -end % ALIGNMENT + size
        large.append(whole[end - size : end])
    return pickle.loads(last, buffers=large)


def _await(path: Path) -> Path:
    deadline = time.monotonic() + FILESYSTEM_DELAY
    while not path.exists():
        if time.monotonic() > deadline:
            raise LidkitError(f"{path} has not appeared in {FILESYSTEM_DELAY} s. Do all hosts share this folder?")
        time.sleep(0.2)
        with contextlib.suppress(OSError):
            list(path.parent.iterdir())  # listing a folder refreshes NFS's cache of it
    return path


@contextlib.contextmanager
def open_when_visible(path: Path) -> Iterator[BinaryIO]:
    """A task or a result, once it and the files that it lists have reached this host."""
    with _await(path).open("rb") as file:
        for listed in pickle.load(file):
            _await(listed)
        yield file
