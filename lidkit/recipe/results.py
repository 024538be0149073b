"""The folder of results: each system's measures in each condition, as tables and as text, with notes on them."""

import math
from collections import defaultdict
from pathlib import Path
from statistics import median

from lidkit.errors import some
from lidkit.evaluation.metrics import MEASURES
from lidkit.evaluation.scoring import Row, evaluate, write_rows
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions, originals
from lidkit.io.files import write_text
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.recipe import systems
from lidkit.recipe.vector_dirs import SECONDS, read_seconds
from lidkit.recipe.work import RunOptions

ENOUGH_MINUTES = 60  # of a language, for i-vectors


def write(step: Step, tables: dict[str, Path], data: DataDir, notes: list[str]) -> None:
    """Stage results.tsv, languages.tsv, results.txt and notes. The remarks are on the last of the systems."""
    tasks = [({system: tables[system] for system in shard}, data) for shard in step.shards(list(tables))]
    scored = [system for shard in step.map("score", _evaluate, tasks) for system in shard]
    rows, by_language = ([row for system in part for row in system] for part in zip(*scored, strict=True))
    notes = notes + _remarks(data, [*tables.values()][-1].parent, rows) + interval_notes(rows)
    write_rows(step.staged("results.tsv"), rows)
    write_rows(step.staged("languages.tsv"), by_language)
    write_text(step.staged("notes"), "".join(f"{note}\n" for note in notes))
    write_text(step.staged("results.txt"), as_text(rows))


def _evaluate(tables: dict[str, Path], data: DataDir) -> list[tuple[list[Row], list[Row]]]:
    """Each system's rows. An open-set table counts only if the test set has other languages."""
    read = {system: ScoreTable.read(path) for system, path in tables.items()}
    return [
        evaluate(system, table, data)
        for system, table in read.items()
        if table.out is None or not set(data.utt2lang.values()) <= set(table.languages)
    ]


def _remarks(data: DataDir, scores: Path, rows: list[Row]) -> list[str]:
    """Notes on the test segments that have no speech, or are too short for a condition."""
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


def interval_notes(rows: list[Row]) -> list[str]:
    """Notes that say why some of the rows lack intervals."""
    lacking: dict[str, dict[str, None]] = {}
    for row in rows:
        if row["no_interval"]:
            lacking.setdefault(row["no_interval"], {})[row["condition"]] = None
    return [
        f"Some intervals are left out, in condition {', '.join(names)}: {reason}." for reason, names in lacking.items()
    ]


def _columns(row: Row) -> dict[str, str]:
    """A row's figures as text, under headings that are padded to their columns' widths. Only Cavg has its interval."""
    columns = {"   n": str(row["n"])}
    for name, measure in MEASURES.items():
        heading = (measure.heading or measure.title).rjust(5)
        columns[heading] = f"{100 * row[name]:.1f}" if measure.percent else f"{row[name]:.{measure.decimals}f}"
        if name == "cavg":
            low, high = 100 * row["cavg_low"], 100 * row["cavg_high"]
            columns["(95 % interval)"] = "(no interval)" if math.isnan(low) else f"({low:4.1f} to {high:4.1f})"
    return columns


def as_text(rows: list[Row]) -> str:
    """The table for a terminal, one condition after another."""
    width, lines, headings = max(14, *(len(row["system"]) for row in rows)) + 2, [], _columns(rows[0])
    form = f"{{:{width}}}" + "".join(f"{{:>{len(heading) + 2}}}" for heading in headings)
    for condition in dict.fromkeys(row["condition"] for row in rows):
        lines += ["", form.format(f"Condition {condition}", *headings)]
        lines += [form.format(row["system"], *_columns(row).values()) for row in rows if row["condition"] == condition]
    return "\n".join([*lines, "", "Rates and Cavg are in per cent, and Cllr in bits. Intervals are over speakers.", ""])


def better_front_end(work: Path, options: RunOptions) -> str | None:
    """Advice to use an encoder, if the run had only i-vectors and its typical language has too little real speech."""
    if options["pretrained"] or options["vectors"] or (work / "data/sets/train/synthetic").exists():
        return None
    vectors = work / "exp/vectors" / systems.read(work / "exp" / systems.TABLE)[0].front_end
    if not all((vectors / name / SECONDS).exists() for name in ("train", "dev")):
        return None
    seconds: dict[str, float] = defaultdict(float)
    for data in (DataDir.read(vectors / name, needs=["utt2lang"]) for name in ("train", "dev")):
        for segment in set(conditions(data)[WHOLE]).intersection(originals(data)):
            seconds[data.utt2lang[segment]] += float(data.extra[SECONDS][segment])
    if (minutes := median(seconds.values()) / 60) >= ENOUGH_MINUTES:
        return None
    return (
        f"the typical language has {minutes:.1f} minutes of speech to learn from. With under an hour, "
        "--pretrained openai/whisper-base usually makes far fewer errors than i-vectors: see docs/pretrained.md."
    )
