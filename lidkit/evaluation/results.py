"""The results table: each system's measures in each condition."""

import math
from pathlib import Path
from typing import Any

from lidkit.evaluation import scoring
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions
from lidkit.io.files import write_text
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import as_cell

Row = dict[str, Any]
_HEADINGS = "     n  accuracy   Cavg  (95 % interval)  min Cavg    EER   Cllr  Cprimary"


def keys(data: DataDir, languages: list[str]) -> dict[str, dict[str, str]]:
    """The key of each condition that has two target languages, or as many as the whole test set."""
    found = {name: {segment: data.utt2lang[segment] for segment in group} for name, group in conditions(data).items()}
    counts = {name: len(set(key.values()) & set(languages)) for name, key in found.items()}
    return {name: key for name, key in found.items() if counts[name] >= min(max(counts.values()), 2)}


def scored_keys(data: DataDir, table: ScoreTable) -> dict[str, dict[str, str]]:
    """Those that the table has scores for: a system on the user's own vectors may have none for the cuts."""
    scored = set(table.segments)
    return {name: key for name, key in keys(data, table.languages).items() if name == WHOLE or scored & key.keys()}


def evaluate(system: str, table: ScoreTable, data: DataDir) -> tuple[list[Row], list[Row]]:
    """One row for each condition, with intervals over speakers; and one for each condition and language."""
    overall, languages = [], []
    for condition, key in scored_keys(data, table).items():
        trials, segments = scoring.trials_of(table, key)
        names = {"system": system, "condition": condition}
        speakers = [data.utt2spk[segment] for segment in segments]
        overall.append(names | scoring.summary(trials, speakers, table.languages))
        languages += [
            names | {"language": name} | row for name, row in scoring.by_language(trials, table.languages).items()
        ]
    return overall, languages


def interval_notes(rows: list[Row]) -> list[str]:
    """Why some of the rows lack intervals."""
    lacking: dict[str, dict[str, None]] = {}
    for row in rows:
        if row["no_interval"]:
            lacking.setdefault(row["no_interval"], {})[row["condition"]] = None
    return [
        f"Some intervals are left out, in condition {', '.join(names)}: {reason}." for reason, names in lacking.items()
    ]


def write_rows(path: Path, rows: list[Row]) -> None:
    """A tab-separated table with a header."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.6f}"
        return as_cell(value) if isinstance(value, str) else str(value)

    lines = [list(rows[0]), *(row.values() for row in rows)]
    write_text(path, "".join("\t".join(map(cell, line)) + "\n" for line in lines))


def _interval(row: Row) -> str:
    low, high = 100 * row["cavg_low"], 100 * row["cavg_high"]
    return "(no interval)" if math.isnan(low) else f"({low:4.1f} to {high:4.1f})"


def as_text(rows: list[Row]) -> str:
    """The table for a terminal, one condition after another."""
    width, lines = max(14, *(len(row["system"]) for row in rows)) + 2, []
    for condition in dict.fromkeys(row["condition"] for row in rows):
        lines += ["", f"{'Condition ' + condition:{width}}{_HEADINGS}"]
        lines += [
            f"{row['system']:{width}}{row['n']:>6}{100 * row['accuracy']:>10.1f}{100 * row['cavg']:>7.1f}"
            f"{_interval(row):>17}{100 * row['min_cavg']:>10.1f}{100 * row['eer']:>7.1f}{row['cllr']:>7.2f}"
            f"{row['cprimary']:>10.3f}"
            for row in rows
            if row["condition"] == condition
        ]
    return "\n".join([*lines, "", "Rates and Cavg are in per cent, and Cllr in bits. Intervals are over speakers.", ""])
