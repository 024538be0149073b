#!/usr/bin/env python3
"""Write a table of calibrated log-likelihoods in NIST's trial format: a line for each target and segment.

    2007   General_LR Thai closed-set seg00001 T 2.310000
    2009   closed-set thai seg00001 T 2.310000

The score is the detection log-likelihood ratio, and the decision is T where it is above 0. The open-set
condition needs a table with the column `out`.

    local/export_nist.py --year 07 --condition open-set scores.tsv lre07_open.txt
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.evaluation.metrics import detection_llrs
from lidkit.io import files
from lidkit.io.scores import ScoreTable


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--year", choices=["07", "09"], default="07", help="whose format to write")
    parser.add_argument("--condition", choices=["closed-set", "open-set"], default="closed-set", help="the task")
    parser.add_argument("scores", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    table = ScoreTable.read(args.scores)
    open_set = args.condition == "open-set"
    if open_set and table.out is None:
        raise LidkitError(f"{args.scores} has no column 'out', so it gives only the closed-set condition")
    if args.out.exists() and args.out.samefile(args.scores):
        raise LidkitError(f"{args.out} is the score table itself. Name another file to write.")
    llrs = detection_llrs(table.values, table.out if open_set else None)
    with files.atomic(args.out) as temporary, temporary.open("w", encoding="utf-8") as trials:
        for target, column in zip(table.languages, llrs.T, strict=True):
            if args.year == "07":
                task = f"General_LR {target.capitalize()} {args.condition}"
            else:
                task = f"{args.condition} {target}"
            for segment, llr in zip(table.segments, column, strict=True):
                trials.write(f"{task} {segment} {'T' if llr > 0 else 'F'} {llr:.6f}\n")


if __name__ == "__main__":
    script.run(main)
