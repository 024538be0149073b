#!/usr/bin/env python3
"""Write EXP/report.html, a run's tables and figures in one file. EXP/report/ gets each figure as SVG too.

It reads what steps/make_results.py left in EXP/results, the scores in EXP/scores, and the model.

Example:
    steps/make_report.py --sets data/sets --experiments exp/experiments exp/cuts/test exp
"""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from lidkit import __version__, script
from lidkit.errors import LidkitError
from lidkit.evaluation import results, scoring
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import table_files
from lidkit.io.files import read_text, write_text
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.model import Model
from lidkit.report import run_tables, study_tables
from lidkit.report.tables import read_rows, where

if TYPE_CHECKING:
    from lidkit.report.page import Page

log = logging.getLogger("lidkit")
SYSTEM = "final"
SETS = ("train", "dev", "test")
SYNTHETIC = "The speech is synthetic"  # how lidkit.recipe.sets begins that note


def results_page(exp: Path, data: DataDir, notes: list[str]) -> "Page":
    from lidkit.report import figures
    from lidkit.report.page import Page

    rows, table = read_rows(exp / "results/results.tsv"), ScoreTable.read(exp / "scores" / SYSTEM / "scores.tsv")
    tests, by_language = [], []
    for condition, key in results.keys(data, table.languages).items():
        trials, segments = scoring.trials_of(table, key)
        speakers = [data.utt2spk[segment] for segment in segments]
        tests.append(figures.Tested(condition, table.select(segments).values, trials, speakers))
        for language, row in scoring.by_language(trials, table.languages).items():
            by_language.append({"language": language, "condition": condition} | row)

    first = tests[0]
    subtitle = (
        f"{len(table.languages)} languages; {len(first.speakers):,} test segments from {len(set(first.speakers)):,} "
        f"speakers. Made by lidkit {__version__}."
    )
    label = "synthetic speech" if any(note.startswith(SYNTHETIC) for note in notes) else ""
    page = Page("Spoken language recognition", subtitle, label)
    page.notes(notes)
    page.section("Results", "The condition 'all' has the test segments as they were given; the others go by duration.")
    page.tables([run_tables.measures(f"The saved model, {SYSTEM}", where(rows, system=SYSTEM), "condition")])
    page.plots([figures.det(tests), figures.calibration(tests)])
    page.tables([run_tables.systems(rows, SYSTEM)])
    page.tables(run_tables.details(rows), folded=True)
    page.section("Languages")
    page.plots([figures.by_language(tests, table.languages), figures.confusion(first, table.languages)])
    page.tables([run_tables.languages(by_language)], folded=len(table.languages) > 25)
    return page


def add_experiments(page: "Page", folder: Path) -> None:
    from lidkit.report import study_figures

    gains, ranges = read_rows(folder / "gains.tsv"), read_rows(folder / "ranges.tsv")
    notes = {study: read_text(folder / study / "notes").splitlines() for study in study_tables.STUDIES}
    page.section("Exemplars", "Does encoding an i-vector against each language's templates help? After Wang et al.")
    page.notes(notes["exemplars"])
    page.plots(study_figures.gains(gains, "exemplars"))
    page.tables(study_tables.gains(where(gains, study="exemplars")), folded=True)
    page.tables(study_tables.encoders(read_rows(folder / "table1.tsv")))
    page.plots(study_figures.dictionary_size(read_rows(folder / "figure2.tsv")))
    page.section("Window lengths", "Do analysis windows of different lengths complement each other? After Diez et al.")
    page.notes(notes["windows"])
    page.plots(study_figures.gains(gains, "windows"))
    page.tables(study_tables.gains(where(gains, study="windows")), folded=True)
    page.tables(study_tables.ranges(ranges))
    page.plots(study_figures.fusion_ranges(ranges) + study_figures.subsets(read_rows(folder / "subsets.tsv")))


def inputs_of(args: argparse.Namespace) -> list[Path]:
    needed = [args.exp / name for name in ("results/results.tsv", "results/notes", f"scores/{SYSTEM}/scores.tsv")]
    needed += [args.exp / "model" / models.MODEL]
    if args.experiments:
        needed += [args.experiments / study / "notes" for study in study_tables.STUDIES]
    if missing := [path for path in needed if not path.is_file()]:
        raise LidkitError(f"{missing[0]} does not exist. Run the stages before this one.")
    needed += args.experiments.glob("*.tsv") if args.experiments else []
    folders = [args.data, *(args.sets / name for name in SETS if args.sets)]
    return needed + [path for folder in folders for path in table_files(folder)]


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sets", type=Path, help="a folder with the data directories train, dev and test")
    parser.add_argument("--experiments", type=Path, help="the folder that local/run_experiments.sh filled")
    parser.add_argument("data", type=Path, help="the test segments, with their languages and speakers")
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    step = Step(args.exp / "report", {}, inputs_of(args), exports=[args.exp / "report.html"])
    if not step.is_current():
        notes = read_text(args.exp / "results/notes").splitlines()
        page = results_page(args.exp, DataDir.read(args.data, needs=["utt2lang"]), notes)
        if args.experiments:
            add_experiments(page, args.experiments)
        page.section("Sizes")
        if args.sets:
            page.tables([run_tables.data_sizes({name: DataDir.read(args.sets / name, needs=[]) for name in SETS})])
        page.tables([run_tables.model_sizes(models.load(args.exp / "model" / models.MODEL, Model))])
        with step:
            for name, svg in page.svgs.items():
                write_text(step.staged(f"{name}.svg"), svg)
            write_text(step.staged("report.html"), page.html())
    log.info(f"tables and figures: {args.exp / 'report.html'}")


if __name__ == "__main__":
    script.run(main)
