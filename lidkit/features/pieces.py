"""The rule for long recordings: each piece of a few minutes is analysed on its own, and their summaries add up."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np

from lidkit.features.long import Long

PIECE_SECONDS = 240  # as the extractor's training cuts long calls
WHOLE_SECONDS = 300  # up to this a recording stays in one piece, and no last piece is a scrap
Rows = TypeVar("Rows", bound=Long | range)


def split_at(values: Rows, places: Iterable[int]) -> list[Rows]:
    return [values[start:end] for start, end in pairwise([0, *places, len(values)])]  # type: ignore[misc]


def split(values: Rows, rate: float) -> list[Rows]:
    """The pieces of a recording's samples or frames, which come at `rate` a second. There is at least one."""
    length, whole = round(PIECE_SECONDS * rate), round(WHOLE_SECONDS * rate)
    return split_at(values, range(length, len(values) - whole + length, length))


def pieces(blocks: Iterable[np.ndarray], rate: int) -> Iterator[tuple[int, np.ndarray]]:
    """The same pieces of samples that arrive in blocks, each with the place of its first sample."""
    held: list[np.ndarray] = []
    start = count = 0
    for block in blocks:
        held.append(block)
        if (count := count + len(block)) > WHOLE_SECONDS * rate:
            *complete, rest = split(np.concatenate(held), rate)
            held, count = [rest], len(rest)
            for piece in complete:
                yield start, piece
                start += len(piece)
    if count:
        yield start, np.concatenate(held)
