#!/usr/bin/env python3
"""Score systems in every test condition, and print the table.

SCORES has a folder for each system. EXP/results.tsv gets the table, and EXP/results/ the same by language and
as text. A system with open_set.tsv is also scored as NAME_open_set if the test set has other languages.

Example:
    steps/make_results.py --systems "w20_gaussian final" exp/cuts/test exp/scores exp
"""

from pathlib import Path

from lidkit import script
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import table_files
from lidkit.io.files import read_text
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import results, systems


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--systems", default="final", help="their names, in order")
    parser.add_argument("--table", type=Path, help="a run's table of systems, which go before those")
    parser.add_argument(
        "--notes", type=Path, action="append", default=[], help="a file of caveats to print with the table"
    )
    add_job_options(parser)
    parser.add_argument("data", type=Path, help="the test segments, with their languages and speakers")
    parser.add_argument("scores", type=Path)
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    tables, names = {}, [row.system for row in systems.read(args.table)] if args.table else []
    for system in names + args.systems.split():
        tables[system] = args.scores / system / "scores.tsv"
        if (open_set := tables[system].with_name("open_set.tsv")).exists():
            tables[f"{system}_open_set"] = open_set
    notes = [note for file in args.notes if file.exists() for note in read_text(file).splitlines()]
    settings, inputs = {"systems": list(tables), "notes": notes}, [*table_files(args.data), *tables.values()]
    step = Step(args.exp / "results", settings, inputs, args.cmd, min(args.nj, len(tables)), [args.exp / "results.tsv"])
    if not step.is_current():
        with step:
            results.write(step, tables, DataDir.read(args.data, needs=["utt2lang"]), notes)
    print(read_text(step.out / "results.txt") + read_text(step.out / "notes"), end="")


if __name__ == "__main__":
    script.run(main)
