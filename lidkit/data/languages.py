"""Checks on the names of languages."""

from collections.abc import Collection, Iterable
from pathlib import Path

from lidkit.errors import LidkitError, some

RESERVED = ("segmentid", "out", "unknown")  # these mean something else in score tables and answers


def check_case(labels: Iterable[str], source: object) -> None:
    """Refuse labels such as de and DE, which would count as two languages."""
    spelling: dict[str, str] = {}
    for label in sorted(set(labels)):
        if (first := spelling.setdefault(label.casefold(), label)) != label:
            raise LidkitError(
                f"{source}: {first} and {label} differ only in case. Respell one, or give --language-map."
            )


def check_labels(targets: Collection[str], labels: Collection[str], source: object, remedy: str) -> None:
    """Refuse what may be one language under two names, such as iw and he."""
    check_case([*targets, *labels], source)
    unknown, unused = sorted(set(labels) - set(targets)), sorted(set(targets) - set(labels))
    if unknown and unused:
        raise LidkitError(
            f"{source} has {some(unknown)}, which the system does not know, and lacks {some(unused)}, which it "
            f"does. If these are the same languages, {remedy}"
        )


def check_names(source: Path, languages: Collection[str], targets: Collection[str]) -> None:
    """Refuse names that would mean something else in lists, score tables and answers."""
    if commented := sorted(name for name in languages if name.startswith("#")):
        raise LidkitError(
            f"{source}: a language may not be called {some(commented)}, as # begins a comment in a list of "
            "languages. Rename it, or give --language-map."
        )
    if reserved := [name for name in targets if name in RESERVED or name.lower() == RESERVED[0]]:
        raise LidkitError(
            f"{source}: a language may not be called {some(reserved)}. Rename it, or leave it out of the targets."
        )
