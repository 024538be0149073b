"""Writing the results of several systems' score tables, and what those results leave unsaid."""

from pathlib import Path

from lidkit.errors import some
from lidkit.evaluation import results
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions
from lidkit.io.files import write_text
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.recipe.vector_dirs import read_seconds


def write(step: Step, tables: dict[str, Path], data: DataDir, notes: list[str]) -> None:
    """Stage results.tsv, languages.tsv, results.txt and notes. The remarks are on the last of the systems."""
    tasks = [({system: tables[system] for system in share}, data) for share in step.shards(list(tables))]
    scored = [system for share in step.map("score", _evaluate, tasks) for system in share]
    rows, by_language = ([row for system in part for row in system] for part in zip(*scored, strict=True))
    notes = notes + _remarks(data, [*tables.values()][-1].parent, rows) + results.interval_notes(rows)
    results.write_rows(step.staged("results.tsv"), rows)
    results.write_rows(step.staged("languages.tsv"), by_language)
    write_text(step.staged("notes"), "".join(f"{note}\n" for note in notes))
    write_text(step.staged("results.txt"), results.as_text(rows))


def _evaluate(tables: dict[str, Path], data: DataDir) -> list[tuple[list[results.Row], list[results.Row]]]:
    read = {system: ScoreTable.read(path) for system, path in tables.items()}
    return [
        results.evaluate(system, table, data)
        for system, table in read.items()
        if table.out is None or not set(data.utt2lang.values()) <= set(table.languages)
    ]


def _remarks(data: DataDir, scores: Path, rows: list[results.Row]) -> list[str]:
    """What the table does not show: segments with no speech, and those too short for a condition."""
    groups, notes = conditions(data), []
    whole = groups.pop(WHOLE)
    if silent := [segment for segment, seconds in zip(whole, read_seconds(scores, whole), strict=True) if not seconds]:
        notes.append(
            f"{len(silent)} test segments are unreadable or silent, and count with flat scores: {some(silent)}."
        )
    if len(data.utt2spk) > len(whole):  # the durations are cuts of ours, not the key's own
        for condition in ("10s", "30s"):
            count = len(groups.get(condition, []))
            if not any(row["condition"] == condition for row in rows):
                notes.append(f"There is no {condition} condition: {count} test segments are that long.")
            elif count < len(whole):
                notes.append(f"At {condition}, {len(whole) - count} shorter test segments are left out.")
    return notes
