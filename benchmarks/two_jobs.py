#!/usr/bin/env python3
"""How much sooner the steps end with two jobs than with one.

Example, on the folder that benchmarks/vs_kaldi.py left:
    benchmarks/two_jobs.py /tmp/bench
"""

import tempfile
from pathlib import Path

from measure import Cost, hardware, measure
from vs_kaldi import lidkit_steps

from lidkit import script


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work.resolve()

    print(f"{hardware()}\n\n| Work | One job: CPU s | wall s | GB | Two: CPU s | wall s | GB | Sooner |")
    print("|---" + "|--:" * 7 + "|", flush=True)
    with tempfile.TemporaryDirectory(dir=work) as out:
        ones, twos = (lidkit_steps(work, Path(out, str(jobs))) for jobs in (1, 2))
        one, two = Cost(), Cost()
        for name in ones:
            alone, split = measure(*ones[name]), measure(*twos[name], "--nj", 2)
            one, two = one + alone, two + split
            print(f"| {name} | {alone} | {split} | {alone.wall / split.wall:.2f}x |", flush=True)
    print(f"| all | {one} | {two} | {one.wall / two.wall:.2f}x |")


if __name__ == "__main__":
    script.run(main)
