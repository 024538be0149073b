"""From segments of speech to each front end's sufficient statistics.

Training, scoring, `evaluate`, `adapt`, `identify`, timelines and streams all call `extract`, so their scores agree.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from lidkit.features.speech import Speech
from lidkit.frontends.devices import CPU
from lidkit.frontends.ivector.sizes import PROCESS_BYTES
from lidkit.frontends.protocol import FrontEnd, Source, sufficient_statistics
from lidkit.io.datadir.origins import Cut

Statistics = list[np.ndarray]  # of one segment: (1 + S,) for each front end


def analysed(source: Source, speech: Speech) -> Any:
    """The rows that the source cuts an utterance's segments from."""
    return source.analyse(speech.at(source.sample_rate)) if speech.features is None else speech.features


def span(source: Source, speech: Speech, cut: Cut, rows: int) -> slice:
    """Where a cut lies among so many of those rows."""
    start, end = (round(speech.gaps.to_speech(time) * source.row_rate) for time in (cut.start, cut.end))
    return slice(start, rows if cut.is_whole else min(end, rows))


def extract(
    front_ends: Sequence[FrontEnd],
    speech: Speech,
    cuts: Iterable[Cut] = (Cut(),),
    device: str = CPU,
    steps: Sequence[tuple[float, float]] = (),
) -> Iterator[Statistics]:
    """The statistics of each cut of an utterance; by default, of the whole.

    Each source runs once for all its front ends, and statistics that front ends have in common are gathered once.
    `steps` are the starts and ends, in seconds, of the parts of a short utterance. They share its pass through the
    source, and each then gets statistics of its own.
    """
    by_source: dict[Source, dict[Hashable, FrontEnd]] = {}
    for front_end in front_ends:
        by_source.setdefault(front_end.source, {})[front_end.statistics_key] = front_end
    rows = {source: analysed(source, speech) for source in by_source}
    totals: dict[Hashable, np.ndarray] = {}
    last: dict[Source, slice] = {}
    for cut in cuts:
        for source, sharing in by_source.items():
            place = span(source, speech, cut, len(rows[source]))
            if place != last.get(source):  # the cut of a short utterance is all of it again
                last[source] = place
                totals |= _gather(source, sharing, rows[source][place], device, steps)
        yield from map(list, zip(*(totals[front_end.statistics_key] for front_end in front_ends), strict=True))


def _gather(
    source: Source, front_ends: dict[Hashable, FrontEnd], rows: Any, device: str, steps: Sequence[tuple[float, float]]
) -> dict[Hashable, np.ndarray]:
    """One segment's (steps, 1 + S) for each of a source's front ends, summed over its pieces. No steps count as one."""
    totals = {key: np.zeros((len(steps) or 1, 1 + one.pooling.size), np.float32) for key, one in front_ends.items()}
    for piece in source.split(rows):
        streams = source.forward(piece, device)
        for key, front_end in front_ends.items():
            frames = streams[front_end.stream]
            parts = [frames.between(start, end, steps[-1][1]) for start, end in steps] or [frames]
            for total, part in zip(totals[key], parts, strict=True):
                total += sufficient_statistics(front_end.pooling, part, device)
    return totals


def memory(front_ends: Sequence[FrontEnd]) -> float:
    """The bytes that a process takes to run these front ends."""
    sources = {front_end.source for front_end in front_ends}
    return PROCESS_BYTES + sum(one.memory() for one in sources) + sum(one.pooling.memory() for one in front_ends)
