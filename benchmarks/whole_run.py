#!/usr/bin/env python3
"""Time the default run on VoxLingua107: on one core, on two, and on one core with another checkout of lidkit.

Example:
    git worktree add ../released e8ff0f1
    benchmarks/whole_run.py --beside ../released /corpora/voxlingua107 /tmp/whole
"""

import os
from pathlib import Path

from measure import ROOT, Cost, hardware, measure

from lidkit import script


def run(checkout: Path, corpus: Path, work: Path, jobs: int) -> Cost:
    """Steps run side by side even with one job each, so the run is held to as many cores."""
    measure(checkout / "utils/setup_env.sh")
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:jobs]))
    command = ["env", f"PYTHONPATH={checkout}", "taskset", "-c", cores, checkout / "egs/voxlingua107/v1/run.sh"]
    return measure(*command, "--corpus", corpus, "--work", work, "--nj", jobs)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--beside", type=Path, help="the other checkout")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path, help="a new folder")
    args = parser.parse_args()

    corpus, work = args.corpus.resolve(), args.work.resolve()
    work.mkdir(parents=True)
    print(f"{hardware()}\n\n| Run | CPU s | wall s | GB | CPU, of the first's | Wall, of the first's |")
    print("|---" + "|--:" * 5 + "|", flush=True)
    runs = {"one": (ROOT, 1)} | ({"beside": (args.beside.resolve(), 1)} if args.beside else {}) | {"two": (ROOT, 2)}
    costs: list[Cost] = []
    for name, (checkout, jobs) in runs.items():
        costs.append(cost := run(checkout, corpus, work / name, jobs))
        print(f"| {name} | {cost} | {cost.cpu / costs[0].cpu:.2f} | {cost.wall / costs[0].wall:.2f} |", flush=True)


if __name__ == "__main__":
    script.run(main)
