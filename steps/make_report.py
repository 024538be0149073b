#!/usr/bin/env python3
"""Write EXP/report.html, a run's tables and figures in one file. EXP/report/ gets each figure as SVG and PDF
too, and each table in LaTeX.

It reads what steps/make_results.py left in EXP/results, the scores in EXP/scores, the model, EXP/run.json,
and any list of doubtful labels in EXP/suspects.

Example:
    steps/make_report.py --sets data/sets --experiments exp/experiments exp/cuts/test exp
"""

import logging
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io import models
from lidkit.io.datadir.origins import table_files
from lidkit.jobs.step import Step
from lidkit.recipe.work import Record

log = logging.getLogger("lidkit")
NEEDED = ("results/results.tsv", "results/notes", "scores/final/scores.tsv", f"model/{models.MODEL}")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sets", type=Path, help="a folder with the data directories train, dev and test")
    parser.add_argument("--experiments", type=Path, help="the folder that local/run_experiments.sh filled")
    parser.add_argument("--det-systems", help="systems to draw beside final (default: the three of lowest Cavg)")
    parser.add_argument("data", type=Path, help="the test segments, with their languages and speakers")
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    inputs = [args.exp / name for name in NEEDED]
    inputs += [args.experiments / study / "notes" for study in ("exemplars", "windows") if args.experiments]
    if missing := [path for path in inputs if not path.is_file()]:
        raise LidkitError(f"{missing[0]} does not exist. Run the stages before this one.")
    sets = {name: args.sets / name for name in ("train", "dev", "test") if args.sets}
    inputs += [path for folder in (args.data, *sets.values()) for path in table_files(folder)]
    inputs += args.exp.glob("suspects/*.tsv")
    inputs += args.experiments.glob("*/*.tsv") if args.experiments else []

    record = Record.read(args.exp)
    settings = {"det_systems": args.det_systems, "record": record and (record.command, record.options)}
    step = Step(args.exp / "report", settings, inputs, exports=[args.exp / "report.html"])
    if not step.is_current():
        from lidkit.report import results_page

        page = results_page.run_page(args.exp, args.data, sets, args.experiments, args.det_systems)
        with step:
            page.save(step.staged())
    log.info(f"tables and figures: {args.exp / 'report.html'}")


if __name__ == "__main__":
    script.run(main)
