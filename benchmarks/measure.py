"""What a command costs, as a whole process with all its children."""

import os
import platform
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.jobs.runners.runner import THREAD_VARIABLES

ROOT = Path(__file__).resolve().parent.parent
ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")


@dataclass(frozen=True)
class Cost:
    cpu: float = 0  # seconds, user and system
    wall: float = 0
    memory: float = 0  # the peak of the largest process, in GB

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cpu + other.cpu, self.wall + other.wall, max(self.memory, other.memory))

    def __str__(self) -> str:
        return f"{self.cpu:.{2 if self.cpu < 1 else 1}f} | {self.wall:.1f} | {self.memory:.2f}"


def measure(*command: object, cwd: Path = ROOT) -> Cost:
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as peak:
        # A child inherits its parent's peak memory, so a small program in between does the measuring.
        words = ["/usr/bin/time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        began = time.monotonic()
        process = subprocess.Popen(words, cwd=cwd, env=os.environ | ONE_THREAD, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.monotonic() - began, status
        if status:
            output.seek(0)
            raise LidkitError(f"{command} failed:\n{output.read()[-2000:].decode(errors='replace')}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, int(peak.read()) * 1024 / 1e9)


def hardware() -> str:
    import numpy  # noqa: F401, so that its BLAS is loaded
    from threadpoolctl import threadpool_info

    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    kernels = {library.get("architecture", library["internal_api"]) for library in threadpool_info()}
    return f"{len(names)} cores of {names[0]}; BLAS kernel {', '.join(sorted(kernels))}"
