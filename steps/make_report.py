#!/usr/bin/env python3
"""Write EXP/report.html, a run's tables and figures in one file. EXP/report/ gets each figure as SVG too.

It reads what steps/make_results.py left in EXP/results, the scores in EXP/scores, and the model.

Example:
    steps/make_report.py --sets data/sets --experiments exp/experiments exp/cuts/test exp
"""

import logging
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import table_files
from lidkit.io.files import read_text, write_text
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.model import Model

log = logging.getLogger("lidkit")
NEEDED = ("results/results.tsv", "results/notes", "scores/final/scores.tsv", f"model/{models.MODEL}")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sets", type=Path, help="a folder with the data directories train, dev and test")
    parser.add_argument("--experiments", type=Path, help="the folder that local/run_experiments.sh filled")
    parser.add_argument("data", type=Path, help="the test segments, with their languages and speakers")
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    rows, notes, scores, model = inputs = [args.exp / name for name in NEEDED]
    inputs += [args.experiments / study / "notes" for study in ("exemplars", "windows") if args.experiments]
    if missing := [path for path in inputs if not path.is_file()]:
        raise LidkitError(f"{missing[0]} does not exist. Run the stages before this one.")
    sets = {name: args.sets / name for name in ("train", "dev", "test") if args.sets}
    inputs += [path for folder in (args.data, *sets.values()) for path in table_files(folder)]
    inputs += args.experiments.glob("*/*.tsv") if args.experiments else []

    step = Step(args.exp / "report", {}, inputs, exports=[args.exp / "report.html"])
    if not step.is_current():
        from lidkit.report import results_page, run_tables, tables

        data, caveats = DataDir.read(args.data, needs=["utt2lang"]), read_text(notes).splitlines()
        page = results_page.results_page(ScoreTable.read(scores), data, tables.read_frame(rows), caveats)
        if args.experiments:
            results_page.add_experiments(page, args.experiments)
        page.section("Sizes")
        if sets:
            page.tables([run_tables.data_sizes({name: DataDir.read(path, needs=[]) for name, path in sets.items()})])
        page.tables([run_tables.model_sizes(models.load(model, Model))])
        with step:
            for name, svg in page.svgs.items():
                write_text(step.staged(f"{name}.svg"), svg)
            write_text(step.staged("report.html"), page.html())
    log.info(f"tables and figures: {args.exp / 'report.html'}")


if __name__ == "__main__":
    script.run(main)
