"""The report: one system's results, and what a run adds to them."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pandas as pd

from lidkit import __version__
from lidkit.backends.encoding import Encoding
from lidkit.backends.layers import Chain, Layer, Sum
from lidkit.errors import LidkitError, some
from lidkit.evaluation import scoring
from lidkit.evaluation.metrics import MEASURES
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.io.files import read_text
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_table
from lidkit.model import Model
from lidkit.recipe.work import Record, as_flags
from lidkit.report import figures, study_figures, study_tables
from lidkit.report.page import Page
from lidkit.report.typesetting import DASH, Cell, Table, by_condition, condition_title, measure, read_frame

SYSTEM, OPEN_SET = "final", "final_open_set"
SYNTHETIC = "The speech is synthetic"  # how the note on a synthetic corpus begins
SUSPECTS_SHOWN = 15  # rows of each table
QUESTIONS = {
    "exemplars": "Does encoding an i-vector against each language's templates help? After Wang et al.",
    "windows": "Do analysis windows of different lengths complement each other? After Diez et al.",
}


def label_of(notes: Iterable[str]) -> str:
    """The warning that every table and figure bears, if the notes call for one."""
    return "synthetic speech" if any(note.startswith(SYNTHETIC) for note in notes) else ""


def results_page(
    table: ScoreTable, data: DataDir, rows: pd.DataFrame, notes: list[str], others: Mapping[str, ScoreTable] = {}
) -> Page:
    """The page of SYSTEM's scores on `data`. It reads no file.

    `rows` is results.tsv, which may have other systems too. `others` are systems to draw beside it in a DET plot.
    """
    tests = list(scoring.by_condition(table, data))
    first = tests[0]
    subtitle = (
        f"{len(table.languages)} languages; {len(first.speakers):,} test segments from {len(set(first.speakers)):,} "
        f"speakers. Made by lidkit {__version__}."
    )
    page = Page("Spoken language recognition", subtitle, label_of(notes))
    page.notes(notes)
    page.section("Results", "The condition 'all' has the test segments as they were given; the others go by duration.")
    page.tables([measures(f"The saved model, {SYSTEM}", rows[rows["system"] == SYSTEM], "condition")])
    page.plots([figures.det(tests), figures.calibration(tests)])
    if rows["system"].nunique() > 1:
        page.tables([systems(rows, SYSTEM)])
        page.tables(details(rows), folded=True)
    if others:
        drawn = {SYSTEM: first} | {name: next(scoring.by_condition(other, data)) for name, other in others.items()}
        page.plots([figures.det_by_system("det_systems", list(drawn), list(drawn.values()))])
    page.section("Languages")
    page.plots([figures.by_language(tests, table.languages), figures.confusion(first.trials, table.languages)])
    by_language = pd.DataFrame(scoring.language_rows(tests, table.languages))
    page.tables([languages(by_language)], folded=len(table.languages) > 25)
    return page


def rivals(rows: pd.DataFrame, count: int = 3) -> list[str]:
    """The single systems with the lowest Cavg in the first condition."""
    single = rows[(rows["condition"] == rows["condition"].iloc[0]) & ~rows["system"].isin([SYSTEM, OPEN_SET])]
    return list(single.nsmallest(count, "cavg")["system"])


def add_record(page: Page, record: Record) -> None:
    seed = f" The seed is {record.options['seed']}." if "seed" in record.options else ""
    page.section("The run", f"This command gives these results.{seed}")
    page.command(shlex.join(record.command))
    if record.options:
        cells = pd.DataFrame(as_flags(record.options).items(), columns=["Option", "Value"])
        page.tables([Table("Options", "All that can change a result.", cells, labels=2)], folded=True)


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


def add_suspects(page: Page, listing: Path) -> None:
    """Add the section on doubtful labels and repeated recordings, from suspects.tsv."""
    rows = read_frame(listing)
    doubtful, groups = rows[rows["doubt"] > 0], rows.dropna(subset="copies").groupby("copies")
    repeated = [group for _, group in groups if len(group) > 1]
    page.section(
        "Doubtful labels",
        f"Classifiers that never heard its speaker take {len(doubtful):,} of the {len(rows):,} utterances for another "
        f"language. Most of these are the classifiers' own errors, so listen before you relabel. Recordings that occur "
        f"more than once: {len(repeated):,}. The whole list is in {listing.name}.",
    )
    if len(head := doubtful.head(SUSPECTS_SHOWN)):
        cells = head[["utterance", "set", "label", "likeliest"]].assign(doubt=head["doubt"].map("{:.1f}".format))
        caption = "Doubt is the likeliest language's lead over the label."
        page.tables([Table("The most doubtful labels", caption, cells.rename(columns=str.title), labels=5)])
    if repeated:
        repeated.sort(key=lambda group: -group["label"].nunique())
        columns = {"Utterances": "utterance", "Sets": "set", "Labels": "label"}
        cells = pd.DataFrame(
            {title: ", ".join(group[name].unique()[:5]) for title, name in columns.items()}
            for group in repeated[:SUSPECTS_SHOWN]
        )
        caption = "The same audio, or nearly the same vector. Those with several labels come first."
        page.tables([Table("Repeated recordings", caption, cells, labels=3)])


def run_page(exp: Path, data: Path, sets: Mapping[str, Path], studies: Path | None, drawn: str | None) -> Page:
    """A run's whole report. `data` has its test segments, and `drawn` names the systems for the second DET plot."""
    rows, notes = read_frame(exp / "results/results.tsv"), read_text(exp / "results/notes").splitlines()
    names = rivals(rows) if drawn is None else drawn.replace(",", " ").split()
    if unknown := set(names) - (known := set(rows["system"]) - {OPEN_SET}):
        raise LidkitError(f"{exp} has no system {some(sorted(unknown))}. It has {some(sorted(known), 50)}.")
    tables = {name: ScoreTable.read(exp / "scores" / name / "scores.tsv") for name in (SYSTEM, *names)}
    page = results_page(tables.pop(SYSTEM), DataDir.read(data, needs=["utt2lang"]), rows, notes, tables)
    if studies:
        add_experiments(page, studies)
    if (listing := exp / "suspects/suspects.tsv").is_file():
        add_suspects(page, listing)
    page.section("Sizes")
    model = models.load(exp / "model" / models.MODEL, Model)
    if sets:
        files = {name: exp / "vectors" / model.front_end_names[0] / name / "utt2speech" for name in sets}
        seconds = {name: read_table(path) for name, path in files.items() if path.is_file()}
        page.tables([data_sizes({k: DataDir.read(path, needs=[]) for k, path in sets.items()}, seconds)])
    page.tables([model_sizes(model)])
    if record := Record.read(exp):
        add_record(page, record)
    return page


UNITS = "Rates and Cavg are in per cent and Cllr in bits, with 95 % intervals over speakers."


def measures(title: str, rows: pd.DataFrame, by: str) -> Table:
    """A table of every measure that the rows have, with a line for each condition or each system."""
    cells = {by.title(): rows[by].map(condition_title if by == "condition" else str), "Segments": rows["n"]}
    cells |= {MEASURES[name].title: measure(rows, name, strong=name == "cavg") for name in MEASURES if name in rows}
    return Table(title, UNITS, pd.DataFrame(cells))


def systems(rows: pd.DataFrame, strong: str) -> Table:
    cells = by_condition(rows, ["system"], {"": measure(rows, "cavg", rows["system"] == strong)})
    cells.insert(0, "System", [Cell(name, strong=name == strong) for name in cells.pop("system")])
    return Table("All systems", "Actual Cavg in per cent, with 95 % intervals over speakers.", cells)


def details(rows: pd.DataFrame) -> list[Table]:
    return [
        measures(f"All systems and measures, {condition_title(condition)}", chosen, "system")
        for condition, chosen in rows.groupby("condition", sort=False)
    ]


def languages(rows: pd.DataFrame) -> Table:
    rows = rows.assign(Language=rows["language"], Segments=rows.groupby("language")["n"].transform("first"))
    cells = {f"{MEASURES[name].title}, ": measure(rows, name) for name in ("accuracy", "cavg")}
    return Table("Results by language", "In per cent.", by_condition(rows, ["Language", "Segments"], cells))


def data_sizes(sets: Mapping[str, DataDir], seconds: Mapping[str, Mapping[str, str]]) -> Table:
    """`seconds` has the table utt2speech of each set for which it is known."""
    lines = []
    for name, data in sets.items():
        plain, speakers, spoken = originals(data), set(data.utt2spk.values()), set(data.utt2lang.values())
        counts = len(spoken), len(speakers), len(plain), len(data.utt2spk) - len(plain)
        hours = sum(float(seconds.get(name, {}).get(utterance, 0)) for utterance in plain) / 3600
        lines.append([name, *(f"{count:,}" for count in counts), f"{hours:,.2f}" if hours else DASH])
    header = ["Set", "Languages", "Speakers", "Utterances", "Altered copies", "Hours of speech"]
    caption = "Hours leave out pauses and altered copies, and in train and dev the languages that are not targets."
    return Table("Data", caption, pd.DataFrame(lines, columns=header))


def _layers(layer: Layer) -> Iterator[Layer]:
    if isinstance(layer, Chain | Sum):
        for inner in layer.layers:
            yield from _layers(inner)
    else:
        yield layer


def model_sizes(model: Model) -> Table:
    front_ends, lines = dict(zip(model.front_end_names, model.front_ends, strict=True)), []
    for system, weights in zip(model.systems, model.final.fusion.weights, strict=True):
        front_end, layers = front_ends[system.front_end], list(_layers(system.backend.scorers[0]))
        rate = DASH if front_end.source.obstacle else front_end.source.sample_rate
        sizes = (front_end.pooling.describe().get(name, DASH) for name in ("Features", "Gaussians", "Vector"))
        exemplars = next((layer.spreads.shape[1] for layer in layers if isinstance(layer, Encoding)), DASH)
        lines.append([system.name, rate, *sizes, exemplars, f"{weights.sum():.2f}"])
    header = ["System", "Sample rate", "Features", "Gaussians", "Vector", "Exemplars", "Weight"]
    caption = "The systems that it fuses. Exemplars are for each language; weights are those for long segments."
    return Table("The model", caption, pd.DataFrame(lines, columns=header))
