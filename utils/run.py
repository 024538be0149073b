#!/usr/bin/env python3
"""Run a command, or numbered tasks side by side, on this machine. It stands in for Kaldi's run.pl.

Example:
    utils/run.py JOB=1:4 exp/log/hello.JOB.log echo task JOB
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))  # a runner needs nothing installed

from lidkit import script
from lidkit.jobs.runners import local, runner

if __name__ == "__main__":
    script.run(lambda: runner.launch(__doc__, local.execute))
