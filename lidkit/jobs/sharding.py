"""Dividing work among jobs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def shards(items: Iterable[Item], n: int, group: Callable[[Item], Hashable] | None = None) -> list[list[Item]]:
    """At most `n` runs of the items, none empty, of about equal length.

    Items with the same `group(item)` stay together, at the place of the first of them.
    """
    if n < 1:
        raise ValueError(f"cannot make {n} shards")
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for index, item in enumerate(items):
        groups[group(item) if group else index].append(item)
    waiting = list(groups.values())[::-1]
    left = sum(map(len, waiting))
    result = []
    for count in range(min(n, len(waiting)), 0, -1):
        run = waiting.pop()
        while len(waiting) >= count and len(run) + len(waiting[-1]) / 2 <= left / count:
            run += waiting.pop()
        result.append(run)
        left -= len(run)
    return result
