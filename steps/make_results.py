#!/usr/bin/env python3
"""Score systems in every test condition, and print the table.

SCORES has a folder for each system. EXP/results.tsv gets the table, and EXP/results/ the same by language and
as text. A system with open_set.tsv is also scored as NAME_open_set if the test set has other languages.

Example:
    steps/make_results.py --systems "w20_gaussian final" exp/cuts/test exp/scores exp
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import some
from lidkit.evaluation import results
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions, table_files
from lidkit.io.files import read_text, write_text
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe.vectors import read_seconds


def evaluate(tables: dict[str, Path], data: DataDir) -> list[tuple[list[results.Row], list[results.Row]]]:
    read = {system: ScoreTable.read(path) for system, path in tables.items()}
    return [
        results.evaluate(system, table, data)
        for system, table in read.items()
        if table.out is None or not set(data.utt2lang.values()) <= set(table.languages)
    ]


def remarks(data: DataDir, scores: Path, rows: list[results.Row]) -> list[str]:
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


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--systems", default="final", help="their names, in order")
    parser.add_argument("--notes", type=Path, help="a file of caveats to print with the table")
    add_job_options(parser)
    parser.add_argument("data", type=Path, help="the test segments, with their languages and speakers")
    parser.add_argument("scores", type=Path)
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    tables = {}
    for system in args.systems.split():
        tables[system] = last = args.scores / system / "scores.tsv"
        if last.with_name("open_set.tsv").exists():
            tables[f"{system}_open_set"] = last.with_name("open_set.tsv")
    notes = read_text(args.notes).splitlines() if args.notes else []
    inputs = [*table_files(args.data), *tables.values()]
    step = Step(
        args.exp / "results",
        {"systems": list(tables), "notes": notes},
        inputs,
        args.cmd,
        min(args.nj, len(tables)),
        exports=[args.exp / "results.tsv"],
    )
    if not step.is_current():
        with step:
            data = DataDir.read(args.data, needs=["utt2lang"])
            tasks = [({system: tables[system] for system in share}, data) for share in step.shares(list(tables))]
            scored = [system for share in step.map("score", evaluate, tasks) for system in share]
            rows, by_language = ([row for system in part for row in system] for part in zip(*scored, strict=True))
            notes += remarks(data, last.parent, rows) + results.interval_notes(rows)
            results.write_rows(step.staged("results.tsv"), rows)
            results.write_rows(step.staged("languages.tsv"), by_language)
            write_text(step.staged("notes"), "".join(f"{note}\n" for note in notes))
            write_text(step.staged("results.txt"), results.as_text(rows))
    print(read_text(step.out / "results.txt") + read_text(step.out / "notes"), end="")


if __name__ == "__main__":
    script.run(main)
