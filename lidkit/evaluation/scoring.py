"""Scoring a table against a key, by the names of segments and languages, into rows of results."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.evaluation.bootstrap import Bootstrap, too_few_speakers
from lidkit.evaluation.metrics import OUT, Trials
from lidkit.io.datadir import DataDir, utterance_labels
from lidkit.io.datadir.origins import WHOLE, conditions
from lidkit.io.files import read_text, write_text
from lidkit.io.scores import OUT_COLUMN, ScoreTable
from lidkit.io.tables import as_cell

ENOUGH_ROWS = 10  # to tell from a table's values what they are
Row = dict[str, Any]


def check_table(table: ScoreTable, labels: Collection[str]) -> None:
    """Refuse what is unlikely to be log-likelihoods: a column of durations or row numbers, or probabilities."""
    values = table.values
    if len(values) < ENOUGH_ROWS:
        return
    if values.min() >= 0 and values.max() <= 1 and np.ptp(values, axis=1).any():
        raise LidkitError(
            f"{table.source}: all scores lie between 0 and 1, but rows do not add up to 1. Give natural-log "
            "likelihoods, or posteriors for all languages, or calibrate these with steps/train_fusion.py."
        )
    whole, wins = (values % 1 == 0).all(axis=0), np.bincount(values.argmax(axis=1), minlength=values.shape[1])
    odd = (values.min(axis=0) >= 0) & values.any(axis=0) & (whole & ~whole.all() | (wins > len(values) / 2))
    if strays := sorted({name for name, is_odd in zip(table.languages, odd, strict=True) if is_odd} - set(labels)):
        raise LidkitError(
            f"{table.source}: the column {some(strays)} is no language of the key, and its values look like counts "
            "or times, not like scores. Remove it."
        )


def read_key(path: Path) -> dict[str, str]:
    """Each segment's language, from utt2lang or from lines of a language, a segment, and target or nontarget.

    A segment that is no language's target is out of set.
    """
    trials = [line.split() for line in read_text(path).split("\n") if line.strip()]
    if not trials or any(len(trial) != 3 or trial[2].lower() not in ("target", "nontarget") for trial in trials):
        return utterance_labels(path)
    targets = {(first, second) for first, second, truth in trials if truth.lower() == "target"}
    for language, segment in ((0, 1), (1, 0)):  # a language has many segments, and a segment one language
        if len(key := {pair[segment]: pair[language] for pair in targets}) == len(targets):
            return {trial[segment]: key.get(trial[segment], OUT_COLUMN) for trial in trials}
    twice = Counter(segment for _, segment in sorted(targets)).most_common(1)[0][0]
    raise LidkitError(f"{path}: {twice} is a target of two languages. Keep one.")


def trials_of(table: ScoreTable, key: Mapping[str, str]) -> tuple[Trials, list[str]]:
    """The trials of the key's segments, and those segments. A closed-set table is tried on its own languages only."""
    number = {language: place for place, language in enumerate(table.languages)}
    segments = [segment for segment, language in key.items() if language in number or table.out is not None]
    if not any(language in number for language in key.values()):
        raise LidkitError(f"the key has none of the languages of {table.source}: {some(table.languages)}.")
    table = table.select(segments)
    return Trials(table.values, np.array([number.get(key[segment], OUT) for segment in segments]), table.out), segments


def keys(data: DataDir, languages: list[str]) -> dict[str, dict[str, str]]:
    """The key of each condition that has two target languages, or as many as the whole test set."""
    found = {name: {segment: data.utt2lang[segment] for segment in group} for name, group in conditions(data).items()}
    counts = {name: len(set(key.values()) & set(languages)) for name, key in found.items()}
    return {name: key for name, key in found.items() if counts[name] >= min(max(counts.values()), 2)}


class Condition(NamedTuple):
    """One system's trials in a test condition, with the speaker of each segment."""

    name: str
    trials: Trials
    speakers: list[str]


def by_condition(table: ScoreTable, data: DataDir) -> Iterator[Condition]:
    """The conditions that the table has scores for. A system on the user's own vectors may have none for the cuts."""
    for name, key in keys(data, table.languages).items():
        if name == WHOLE or not key.keys().isdisjoint(table.segments):
            trials, segments = trials_of(table, key)
            yield Condition(name, trials, [data.utt2spk[segment] for segment in segments])


def summary(trials: Trials, speakers: list[str] | None = None, languages: Sequence[str] = ()) -> Row:
    """The measures; and, given each segment's speaker, the ends of their 95 % intervals as NAME_low and NAME_high.

    Where an interval cannot be had, its ends are NaN and `no_interval` says why, naming any of the table's `languages`.
    """
    row: Row = {"n": len(trials.labels), **trials.measures()}
    if not speakers:
        return row
    for name, measured in Bootstrap(trials.labels, speakers).measures(trials).items():
        row |= measured.interval(name)
    reason = "the measure is the same for every draw of these speakers" if np.isnan([*row.values()]).any() else ""
    return row | {"no_interval": too_few_speakers(trials.labels, speakers, languages) or reason}


def by_language(trials: Trials, languages: list[str]) -> dict[str, Row]:
    """The size, accuracy, Cavg and Cllr of each language of the key. The last two average to the overall ones."""
    sizes = trials.is_target.sum(axis=0)
    accuracy, cllr = (values.astype(float) @ trials.is_target / sizes for values in (trials.correct, trials.bits))
    columns = {"n": sizes, "accuracy": accuracy, "cavg": trials.cavg_by_language(), "cllr": cllr}
    return {
        languages[number]: {name: column[row].item() for name, column in columns.items()}
        for row, number in enumerate(trials.languages)
    }


def language_rows(tests: Iterable[Condition], languages: list[str]) -> list[Row]:
    """A row for each condition and language."""
    return [
        {"condition": test.name, "language": language} | row
        for test in tests
        for language, row in by_language(test.trials, languages).items()
    ]


def evaluate(system: str, table: ScoreTable, data: DataDir) -> tuple[list[Row], list[Row]]:
    """A system's rows of results.tsv, one for each condition; and its rows of languages.tsv."""
    tests, named = list(by_condition(table, data)), {"system": system}
    rows = [named | {"condition": test.name} | summary(test.trials, test.speakers, table.languages) for test in tests]
    return rows, [named | row for row in language_rows(tests, table.languages)]


def write_rows(path: Path, rows: list[Row]) -> None:
    """Write a tab-separated table with a header."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.6f}"
        return as_cell(value) if isinstance(value, str) else str(value)

    lines = [list(rows[0]), *(row.values() for row in rows)]
    write_text(path, "".join("\t".join(map(cell, line)) + "\n" for line in lines))
