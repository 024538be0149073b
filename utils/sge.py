#!/usr/bin/env python3
"""Run a command, or numbered tasks, as a Grid Engine job array. It stands in for Kaldi's queue.pl.

Example:
    utils/sge.py --mem 2G JOB=1:4 exp/log/hello.JOB.log echo task JOB
"""

import sys
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))  # a runner needs nothing installed

from lidkit import script
from lidkit.jobs.runners import cluster, runner, schedulers

if __name__ == "__main__":
    script.run(lambda: runner.launch(__doc__, partial(cluster.execute, schedulers.GridEngine())))
