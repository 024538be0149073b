"""A score table against a key, by name."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.evaluation import bootstrap
from lidkit.evaluation.metrics import OUT, Trials
from lidkit.io.datadir import utterance_labels
from lidkit.io.files import read_text
from lidkit.io.scores import OUT_COLUMN, ScoreTable

ENOUGH_ROWS = 10  # to tell from a table's values what they are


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


def summary(trials: Trials, speakers: list[str] | None, languages: Sequence[str] = ()) -> dict[str, Any]:
    """The measures; and, given each segment's speaker, the ends of their 95 % intervals as NAME_low and NAME_high.

    Where an interval cannot be had, its ends are NaN and `no_interval` says why, naming any of the table's `languages`.
    """
    result: dict[str, Any] = {"n": len(trials.labels), **trials.measures()}
    if not speakers:
        return result
    intervals, reason = bootstrap.intervals(trials, speakers), ""
    for name, (low, high) in intervals.items():
        result |= {f"{name}_low": low, f"{name}_high": high}
    if few := bootstrap.too_few_speakers(trials.labels, speakers):
        named = some(languages[number] for number in few) if languages else "a language"
        reason = f"fewer than {bootstrap.MIN_SPEAKERS} test speakers in {named}"
    elif np.isnan(list(intervals.values())).any():
        reason = "the measure is the same for every draw of these speakers"
    return result | {"no_interval": reason}


def by_language(trials: Trials, languages: list[str]) -> dict[str, dict[str, float]]:
    columns = trials.by_language()
    return {
        languages[number]: {name: column[row].item() for name, column in columns.items()}
        for row, number in enumerate(trials.languages)
    }
