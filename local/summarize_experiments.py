#!/usr/bin/env python3
"""Gather both studies: OUT/gains.tsv has every gain with its verdict, and OUT/summary.md the tables as Markdown.

Example:
    local/summarize_experiments.py --notes data/sets/notes exp/experiments/{exemplars,windows} exp/experiments
"""

import logging
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.experiments import study
from lidkit.io.files import read_text, write_text
from lidkit.jobs.step import Step
from lidkit.report import study_tables
from lidkit.report.tables import as_text, read_rows, where

log = logging.getLogger("lidkit")
TABLES = ("gains", "table1", "figure2", "ranges", "subsets")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--notes", type=Path, help="a file of caveats about the data, to put above the tables")
    parser.add_argument("studies", type=Path, nargs="+", help="what exemplar_study.py and fuse_windows.py wrote")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    if missing := [folder for folder in args.studies if not (folder / "notes").is_file()]:
        raise LidkitError(f"{missing[0]} holds no study. Give the OUT of exemplar_study.py or fuse_windows.py.")
    caveats = read_text(args.notes).splitlines() if args.notes else []
    files = [*(f"{name}.tsv" for name in TABLES), "notes"]
    step = Step(args.out, {"caveats": caveats}, [folder / name for folder in args.studies for name in files])
    if step.is_current():
        return
    tables = {name: [row for folder in args.studies for row in read_rows(folder / f"{name}.tsv")] for name in TABLES}
    notes = caveats + [note for folder in args.studies for note in read_text(folder / "notes").splitlines()]
    shown = study_tables.gains(tables["gains"]) + study_tables.encoders(tables["table1"])
    sections = ["".join(f"- {as_text(note)}\n" for note in notes)] * bool(notes) + [
        f"### {as_text(table.title)}\n\n{table.markdown()}\n{as_text(table.caption)}\n"
        for table in shown + study_tables.ranges(tables["ranges"])
    ]
    with step:
        study.write(step.staged(), [tables], notes)
        write_text(step.staged("summary.md"), "\n".join(sections))
    for note in notes[len(caveats) :]:
        log.info(note)
    appear = len(where(tables["gains"], verdict="appears"))
    log.info(f"{appear} of {len(tables['gains'])} gains appear: see {args.out / 'summary.md'}")


if __name__ == "__main__":
    script.run(main)
