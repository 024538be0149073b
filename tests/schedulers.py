"""Fixtures for real schedulers. Each gives its runner's path, for use as `cmd`.

from schedulers import sge, slurm  # noqa: F401
"""

import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, require


def _runner(name, scheduler, *probe):
    ours = Path("/var/lib/lidkit-schedulers").is_dir()  # the tests submit nothing to a real site
    answers = ours and shutil.which(probe[0]) and subprocess.run(probe, capture_output=True).returncode == 0
    require(answers, f"needs {scheduler}: .ci/schedulers.sh starts one on a disposable machine")
    return ROOT / "utils" / name


@pytest.fixture(scope="session")
def slurm():
    return _runner("slurm.py", "the test Slurm", "scontrol", "show", "node", "localhost")


@pytest.fixture(scope="session")
def sge():
    return _runner("sge.py", "the test Grid Engine", "qselect", "-q", "all.q@localhost")
