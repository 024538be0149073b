"""A score table against a key, by name."""

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.evaluation import bootstrap
from lidkit.evaluation.metrics import OUT, Trials
from lidkit.io.scores import ScoreTable

log = logging.getLogger(__name__)


def check_case(labels: Iterable[str], source: object) -> None:
    """Refuse labels such as de and DE, which would count as two languages."""
    spelling: dict[str, str] = {}
    for label in sorted(set(labels)):
        if (first := spelling.setdefault(label.casefold(), label)) != label:
            raise LidkitError(
                f"{source}: {first} and {label} differ only in case. Respell one, or give --language-map."
            )


def check_labels(targets: Collection[str], labels: Collection[str], source: object, remedy: str) -> list[str]:
    """The labels that are out of set. Refuses what may be one language under two names, such as iw and he."""
    check_case([*targets, *labels], source)
    unknown, unused = sorted(set(labels) - set(targets)), sorted(set(targets) - set(labels))
    if unknown and unused:
        raise LidkitError(
            f"{source} has {some(unknown)}, which the system does not know, and lacks {some(unused)}, which it "
            f"does. If these are the same languages, {remedy}"
        )
    return unknown


def trials_of(table: ScoreTable, key: Mapping[str, str]) -> tuple[Trials, list[str]]:
    """The trials of the key's segments, and those segments. A closed-set table is tried on its own languages only."""
    number = {language: place for place, language in enumerate(table.languages)}
    segments = [segment for segment, language in key.items() if language in number or table.out is not None]
    if not any(language in number for language in key.values()):
        raise LidkitError(f"the key has none of the languages of {table.source}: {some(table.languages)}.")
    table = table.select(segments)
    return Trials(table.values, np.array([number.get(key[segment], OUT) for segment in segments]), table.out), segments


def summary(trials: Trials, speakers: list[str] | None) -> dict[str, Any]:
    """The measures; and, given each segment's speaker, the ends of their 95 % intervals as NAME_low and NAME_high."""
    result: dict[str, Any] = {"n": len(trials.labels), **trials.measures()}
    for name, (low, high) in (bootstrap.intervals(trials, speakers) if speakers else {}).items():
        result |= {f"{name}_low": low, f"{name}_high": high}
    return result


def by_language(trials: Trials, languages: list[str]) -> dict[str, dict[str, float]]:
    columns = trials.by_language()
    return {
        languages[number]: {name: column[row].item() for name, column in columns.items()}
        for row, number in enumerate(trials.languages)
    }
