"""The report: one system's results, and what a run adds to them."""

from pathlib import Path

import pandas as pd

from lidkit import __version__
from lidkit.evaluation import results, scoring
from lidkit.io.datadir import DataDir
from lidkit.io.files import read_text
from lidkit.io.scores import ScoreTable
from lidkit.report import figures, run_tables, study_figures, study_tables
from lidkit.report.page import Page

SYSTEM = "final"
SYNTHETIC = "The speech is synthetic"  # how the note on a synthetic corpus begins
QUESTIONS = {
    "exemplars": "Does encoding an i-vector against each language's templates help? After Wang et al.",
    "windows": "Do analysis windows of different lengths complement each other? After Diez et al.",
}


def results_page(table: ScoreTable, data: DataDir, rows: pd.DataFrame, notes: list[str]) -> Page:
    """The page of SYSTEM's scores on `data`. `rows` is results.tsv, which may have other systems too."""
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
    page.tables([run_tables.measures(f"The saved model, {SYSTEM}", rows[rows["system"] == SYSTEM], "condition")])
    page.plots([figures.det(tests), figures.calibration(tests)])
    page.tables([run_tables.systems(rows, SYSTEM)])
    page.tables(run_tables.details(rows), folded=True)
    page.section("Languages")
    page.plots([figures.by_language(tests, table.languages), figures.confusion(first, table.languages)])
    page.tables([run_tables.languages(pd.DataFrame(by_language))], folded=len(table.languages) > 25)
    return page


def add_experiments(page: Page, folder: Path) -> None:
    for study, heading in study_tables.STUDIES.items():
        page.section(heading, QUESTIONS[study])
        page.notes(read_text(folder / study / "notes").splitlines())
        frames = study_tables.read([folder / study])
        for name in filter(frames.__contains__, ["gains", "table1", "figure2", "ranges", "subsets"]):
            if name in study_figures.FIGURES:
                page.plots(study_figures.FIGURES[name](frames[name]))
            if name in study_tables.TABLES:
                page.tables(study_tables.TABLES[name](frames[name]), folded=name == "gains")
