"""`lidkit compare`: runs in pairs, for the terminal and as a page."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lidkit import __version__
from lidkit.errors import LidkitError
from lidkit.evaluation import comparison
from lidkit.evaluation.bootstrap import BETTER, SAME, TOO_FEW, UNCLEAR, WORSE
from lidkit.evaluation.comparison import Scored
from lidkit.evaluation.metrics import MEASURES
from lidkit.evaluation.scoring import write_rows
from lidkit.io import owned
from lidkit.io.datadir import DataDir
from lidkit.io.files import read_text
from lidkit.io.scores import ScoreTable
from lidkit.recipe.work import Record, as_flags
from lidkit.report import figures
from lidkit.report.page import Page
from lidkit.report.results_page import label_of
from lidkit.report.typesetting import DASH, Cell, Table, condition_title, estimate, number

ROWS = "comparison.tsv"
VERDICTS = {
    BETTER: "{second} is better than {first}",
    WORSE: "{second} is worse than {first}",
    SAME: "{second} and {first} do equally well",
    UNCLEAR: "There is no clear difference between {second} and {first}",
    TOO_FEW: "There are too few test speakers to tell {second} from {first}",
}
UNITS = "Rates and Cavg are in per cent, and intervals are paired."


class Run(NamedTuple):
    scored: Scored
    record: Record | None
    notes: list[str]


def read(name: str, folder: Path) -> Run:
    """Read an output of `lidkit evaluate`, an exp folder or its work folder, or a system's folder in exp/scores."""
    layouts = [  # the scores, their labels, and the folder with the record and the notes
        (folder, folder, folder),
        *((exp / "scores/final", exp / "cuts/test", exp) for exp in (folder, folder / "exp")),
        (folder, folder / "../../cuts/test", folder / "../.."),
    ]
    for scores, data, top in layouts:
        if (scores / "scores.tsv").is_file() and (data / "utt2lang").is_file():
            scored = Scored(name, ScoreTable.read(scores / "scores.tsv"), DataDir.read(data, needs=["utt2lang"]))
            notes = [read_text(path) for path in (top / "results/notes", top / "notes") if path.is_file()]
            return Run(scored, Record.read(top), "".join(notes).splitlines())
    raise LidkitError(f"{folder} holds no labelled scores. Give a finished run's exp, or what lidkit evaluate wrote.")


def short_names(folders: list[Path]) -> list[str]:
    """Name the folders by the parts of their paths that differ: a/base/exp and a/wide/exp are base and wide."""
    wholes = (Path(os.path.normpath(folder.absolute())) for folder in folders)
    paths = [Path(*(part for part in path.parts if part not in ("exp", "scores"))) for path in wholes]
    top = os.path.commonpath([path.parent for path in paths])
    names = [str(path.relative_to(top)) for path in paths]
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def verdict(rows: pd.DataFrame) -> str:
    """One sentence on a pair, by the Cavg of its first condition."""
    row = rows[rows["measure"] == "cavg"].iloc[0]
    values = f"{number(row['second_value'], 'cavg')} % against {number(row['first_value'], 'cavg')} %"
    return f"{VERDICTS[row['verdict']].format_map(row)}: Cavg is {values} in condition {row['condition']}."


def differences(rows: pd.DataFrame) -> Iterator[Table]:
    """A pair's table for each condition."""
    groups = rows.groupby(["first", "second", "condition", "n", "speakers"], sort=False)
    for (first, second, condition, count, speakers), chosen in groups:
        lines = [
            [
                MEASURES[row.measure].title,
                Cell(row.verdict, strong=row.verdict in (BETTER, WORSE)),
                number(row.first_value, row.measure),
                number(row.second_value, row.measure),
                estimate(row.difference, row.difference_low, row.difference_high, row.measure, sign="+"),
            ]
            for row in chosen.itertuples()
        ]
        cells = pd.DataFrame(lines, columns=["Measure", f"Verdict on {second}", first, second, "Difference (95 %)"])
        title = f"{second} against {first}, {condition_title(condition)}"
        yield Table(title, f"{count:,} segments from {speakers:,} speakers. {UNITS}", cells, labels=2)


def options(runs: list[Run]) -> tuple[list[Table], list[str]]:
    """The table of the options that differ, or the reason for none."""
    notes = [f"{run.scored.name} has no record of its options." for run in runs if not run.record]
    if len(records := {run.scored.name: run.record for run in runs if run.record}) < 2:
        return [], notes
    lines = []
    for option in dict.fromkeys(option for record in records.values() for option in as_flags(record.options)):
        values = [as_flags(record.options).get(option, DASH) or "(empty)" for record in records.values()]
        # An option that names a file differs if the file does, wherever it lies.
        digests = [as_flags(record.contents).get(option, "") for record in records.values()]
        if len(set(digests if all(digests) else values)) > 1:
            asides = [f"(version {digest[:6]})" if len(set(values)) == 1 else "" for digest in digests]
            lines.append([option, *map(Cell, values, asides)])
    if not lines:
        return [], [*notes, "No recorded option differs."]
    cells = pd.DataFrame(lines, columns=["Option", *records])
    return [Table("Options that differ", "", cells, labels=cells.shape[1])], notes


def caveats(runs: list[Run]) -> Iterator[str]:
    """The runs' own notes, such as that of a leak. A note that only some runs have begins with their names."""
    for note in dict.fromkeys(note for run in runs for note in run.notes):
        names = [run.scored.name for run in runs if note in run.notes]
        yield note if len(names) == len(runs) else f"{', '.join(names)}: {note}"


def add_curves(page: Page, systems: list[Scored]) -> None:
    page.section("DET curves", "On the segments and languages that all the runs share.")
    try:
        common, _ = comparison.common_trials(systems)
    except LidkitError as error:  # each pair shares some, but no segment is in all
        return page.notes([str(error)])
    names = [system.name for system in systems]
    page.plots(figures.det_by_system(f"det_{tests[0].name}", names, tests) for tests in common)


def run(folders: list[Path], out: Path) -> None:
    """Print the comparison, and write its table, page and figures in `out`."""
    if any(out.glob("[!.]*")) and not (out / ROWS).exists():
        raise LidkitError(f"{out} holds other files. Give --out a new folder, or that of an earlier comparison.")
    runs = list(map(read, short_names(folders), folders))
    systems = [run.scored for run in runs]
    pairs = [comparison.compare(*pair) for pair in itertools.combinations(systems, 2)]
    frames, (differing, unrecorded) = [pd.DataFrame(rows) for rows, _ in pairs], options(runs)
    notes = list(dict.fromkeys([*(note for _, said in pairs for note in said), *caveats(runs), *unrecorded]))

    subtitle = f"{', '.join(system.name for system in systems)}. Made by lidkit {__version__}."
    page = Page("Comparison", subtitle, label_of(note for run in runs for note in run.notes))
    page.notes(notes)
    page.tables(differing)
    for rows in frames:
        page.section(f"{rows['second'][0]} against {rows['first'][0]}", verdict(rows))
        page.tables(tables := list(differences(rows)))
        print(*(table.text() for table in tables), sep="\n")
    print(*(table.text() for table in differing), *notes, "", *map(verdict, frames), sep="\n", flush=True)

    add_curves(page, systems)
    with owned.staging(out) as staged:
        write_rows(staged / ROWS, [row for rows, _ in pairs for row in rows])
        page.save(staged)
