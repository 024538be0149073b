"""Faults that the user can put right."""

from collections.abc import Iterable


class LidkitError(Exception):
    """Bad input or a failed job. The message names the cause and the remedy, and is all that a script prints."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few names for a message: 'a, b, c and 7 more'."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
