"""Memory sizes, and how much memory this process may use."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lidkit.errors import LidkitError


def parse_size(text: str) -> int:
    """Bytes in a size such as 500M or 1.5G. Units are powers of 1024; a bare number is bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([KMGT])I?)?B?", text.strip().upper())
    if not match:
        raise LidkitError(f"{text!r} is not a memory size. Write it like 500M or 4G.")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def memory_limit() -> int:
    """Bytes: the least of the physical memory and the limits of a container or cluster job around us."""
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
