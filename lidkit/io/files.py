"""Reading text, writing files whole or not at all, and locking them."""

import fcntl
import filecmp
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lidkit.errors import LidkitError


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark, whatever its line endings."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LidkitError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` when the block ends well.

    A file that would not change is left alone, so that nothing made from it looks out of date.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
    try:
        yield temporary
        if not (path.is_file() and filecmp.cmp(temporary, path, shallow=False)):
            temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def lock(descriptor: int, wait: bool = False) -> bool:
    """Lock an open file until it is closed. Returns False if another process has the lock."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other error is of a cluster's filesystem that has no locks
        return not isinstance(error, BlockingIOError)
    return True
