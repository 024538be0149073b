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

log = logging.getLogger("lidkit")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--notes", type=Path, help="a file of caveats about the data, to put above the tables")
    parser.add_argument("studies", type=Path, nargs="+", help="what exemplar_study.py and fuse_windows.py wrote")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    if missing := [folder for folder in args.studies if not (folder / "notes").is_file()]:
        raise LidkitError(f"{missing[0]} holds no study. Give the OUT of exemplar_study.py or fuse_windows.py.")
    caveats = read_text(args.notes).splitlines() if args.notes else []
    inputs = [path for folder in args.studies for path in (folder / "notes", *folder.glob("*.tsv"))]
    step = Step(args.out, {"caveats": caveats}, inputs)
    if step.is_current():
        return
    from lidkit.report import study_tables

    frames = study_tables.read(args.studies)
    notes = [note for folder in args.studies for note in read_text(folder / "notes").splitlines()]
    with step:
        study.write(step.staged(), [{name: rows.to_dict("records") for name, rows in frames.items()}], caveats + notes)
        write_text(step.staged("summary.md"), study_tables.summary(frames, caveats + notes))
    for note in notes:
        log.info(note)
    verdicts = list(frames["gains"]["verdict"]) if "gains" in frames else []
    log.info(f"{verdicts.count('appears')} of {len(verdicts)} gains appear: see {args.out / 'summary.md'}")


if __name__ == "__main__":
    script.run(main)
