"""Warnings that may apply to many recordings alike. A script gathers them, and says each kind once, as it ends."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lidkit.errors import some

log = logging.getLogger(__name__)


class Notice(NamedTuple):
    subject: str  # such as a file's name
    kind: str  # the same words for every subject


_collections: list[dict[Notice, None]] = []  # ordered sets: a file that is read twice counts once


def note(subject: str, kind: str) -> None:
    """Add a notice to those being collected, or else say it now."""
    if _collections:
        _collections[-1][Notice(subject, kind)] = None
    else:
        _say([Notice(subject, kind)])


@contextmanager
def collected() -> Iterator[dict[Notice, None]]:
    """Holds notices back, for a worker to hand to the process that started it, which notes them again."""
    _collections.append({})
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


@contextmanager
def counted() -> Iterator[None]:
    """Holds notices back until the block ends, however it ends."""
    with collected() as held:
        try:
            yield
        finally:
            _say(held)


def _say(notices: Iterable[Notice]) -> None:
    subjects = defaultdict(list)
    for subject, kind in notices:
        subjects[kind].append(subject if subject.isprintable() else repr(subject))
    for kind, names in subjects.items():
        log.warning("%s%s: %s", "each of " if len(names) > 1 else "", some(names), kind)
