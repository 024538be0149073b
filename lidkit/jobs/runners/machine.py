"""This machine's cores, memory and GPUs, which runners share through lock files in a folder.

A running task has a file that lists what it uses, and holds a lock on that file. The system frees
the locks of a task that dies, so nothing is ever left taken. A task gets all that it needs in one move,
so no two tasks can wait for each other.
"""

import fcntl
import os
import re
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lidkit.errors import LidkitError


def parse_size(text: str) -> int:
    """Bytes in a size such as 500M or 1.5G. Units are powers of 1024; a bare number is bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([KMGT])I?)?B?", text.strip().upper())
    if not match:
        raise LidkitError(f"{text!r} is not a memory size. Write it like 500M or 4G.")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def memory_limit() -> int:
    """The bytes that this process may use: the least of the physical memory and the limits of its container or job."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *cgroup_limits()])


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """The memory limits of this process's control group and of the groups above it, in version 1 or 2."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        innermost = Path(group.lstrip("/"))
        for folder in (innermost, *innermost.parents):
            file = root / "sys/fs/cgroup" / controllers / folder / name
            if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdecimal():
                yield int(limit)


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_gpus() -> list[str]:
    """The GPUs that CUDA would offer this process. Where nvidia-smi lists none, there may still be one."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split()
    listing = subprocess.getoutput("nvidia-smi -L").splitlines()
    return [str(number) for number in range(sum(line.startswith("GPU ") for line in listing) or 1)]


@contextmanager
def claim(folder: Path, threads: int, memory: int, gpus: int) -> Iterator[None]:
    """Wait until this process fits beside those that run, and hold its place. One that never fits runs alone.

    With `gpus`, CUDA_VISIBLE_DEVICES is set to so many that no other holds.
    """
    devices = visible_gpus() if gpus else []
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.mkfifo(folder / "bell")
    bell = os.open(folder / "bell", os.O_RDWR | os.O_NONBLOCK)  # rung when a task ends
    path = folder / f"{os.urandom(8).hex()}.slot"
    try:
        with (folder / "queue").open("w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)  # only the head of the queue looks, so large tasks get a turn
            while (free := _room(folder, threads, memory, devices)) is None or len(free) < len(devices[:gpus]):
                if select.select([bell], [], [], 1)[0]:  # a runner that is killed does not ring
                    os.read(bell, 4096)
            slot = path.open("w")
            fcntl.flock(slot, fcntl.LOCK_EX)
            print(threads, memory, *free[:gpus], file=slot, flush=True)
        if gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(free[:gpus])
        with slot:
            yield
    finally:
        path.unlink(missing_ok=True)
        with suppress(BlockingIOError):
            os.write(bell, b".")
        os.close(bell)


def _room(folder: Path, threads: int, memory: int, devices: list[str]) -> list[str] | None:
    """The GPUs that are free, or None if the cores or the memory are not."""
    running = list(filter(None, map(_held, folder.glob("*.slot"))))
    threads += sum(int(uses[0]) for uses in running)
    memory += sum(int(uses[1]) for uses in running)
    if running and (threads > usable_cpus() or memory > memory_limit()):
        return None
    return [device for device in devices if not any(device in uses[2:] for uses in running)]


def _held(path: Path) -> list[str]:
    """A running task's threads, memory and GPUs. The file of one that has died is removed."""
    with suppress(FileNotFoundError), path.open() as slot:
        try:
            fcntl.flock(slot, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return slot.read().split()
        path.unlink()
    return []
