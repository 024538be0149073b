"""Sharing one machine's cores and memory between runners, through lock files in a folder.

A running task has a file named for what it uses, and its runner holds a lock on that file. The system frees
the locks of a runner that dies, so nothing is ever left taken. A task gets all that it needs in one move,
so no two tasks can wait for each other.
"""

import fcntl
import os
import select
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lidkit.jobs.runners.memory import memory_limit


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def claim(folder: Path, threads: int, memory: int) -> Iterator[None]:
    """Wait until a task fits beside those that run, and hold its place. One that never fits runs alone."""
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.mkfifo(folder / "bell")
    bell = os.open(folder / "bell", os.O_RDWR | os.O_NONBLOCK)  # rung when a task ends
    path = folder / f"{threads}-{memory}-{os.urandom(8).hex()}.slot"
    try:
        with (folder / "queue").open("w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)  # only the head of the queue looks, so large tasks get a turn
            while not _fits(folder, threads, memory):
                if select.select([bell], [], [], 1)[0]:  # a runner that is killed does not ring
                    os.read(bell, 4096)
            slot = path.open("w")
            fcntl.flock(slot, fcntl.LOCK_EX)
        with slot:
            yield
    finally:
        path.unlink(missing_ok=True)
        with suppress(BlockingIOError):
            os.write(bell, b".")
        os.close(bell)


def _fits(folder: Path, threads: int, memory: int) -> bool:
    running = [path.name.split("-") for path in folder.glob("*.slot") if _is_held(path)]
    threads += sum(int(name[0]) for name in running)
    memory += sum(int(name[1]) for name in running)
    return not running or (threads <= usable_cpus() and memory <= memory_limit())


def _is_held(path: Path) -> bool:
    try:
        with suppress(FileNotFoundError), path.open() as slot:
            fcntl.flock(slot, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()
    except BlockingIOError:
        return True
    return False
