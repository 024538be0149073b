#!/usr/bin/env python3
"""Time the default run on VoxLingua107: on one core, and on two.

Another checkout of lidkit may run on the second core beside the first run, so that both meet the same machine.

Example:
    git worktree add ../released e8ff0f1
    benchmarks/whole_run.py --beside ../released /corpora/voxlingua107 /tmp/whole
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import ROOT, Cost, hardware, measure

from lidkit import script


def run(checkout: Path, corpus: Path, work: Path, cores: list[int]) -> Cost:
    """Steps run side by side even with one job each, so the run is held to as many cores."""
    measure(checkout / "utils/setup_env.sh")
    held = ["env", f"PYTHONPATH={checkout}", "taskset", "-c", ",".join(map(str, cores))]
    return measure(
        *held, checkout / "egs/voxlingua107/v1/run.sh", "--corpus", corpus, "--work", work, "--nj", len(cores)
    )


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
    cores = sorted(os.sched_getaffinity(0))[:2]
    with ThreadPoolExecutor() as pool:
        beside = args.beside and pool.submit(run, args.beside.resolve(), corpus, work / "beside", cores[1:])
        first = run(ROOT, corpus, work / "one", cores[:1])
    costs = {"One core": first} | ({"The other checkout": beside.result()} if beside else {})
    for name, cost in (costs | {"Two cores": run(ROOT, corpus, work / "two", cores)}).items():
        print(f"| {name} | {cost} | {cost.cpu / first.cpu:.2f} | {cost.wall / first.wall:.2f} |")


if __name__ == "__main__":
    script.run(main)
