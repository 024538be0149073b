"""An answer for every second of a call, as it arrives.

The last piece of the call stays open, and is extracted afresh each second. Once full, it leaves only statistics.
So the first answers are those of the audio so far as a file, and neither cost nor memory grows after that.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lidkit.features.resample import resample
from lidkit.identify.answers import Identification
from lidkit.identify.options import Evidence, Options
from lidkit.identify.recordings import chosen

OPEN_SECONDS = 24
# When an answer can be acted on. benchmarks/live.py chose these, on development speakers.
DECISIVE_POSTERIOR, DECISIVE_SECONDS = 0.95, 1.0


@dataclass(frozen=True, kw_only=True)
class Update(Identification):
    """The answer for all the audio so far."""

    time: float  # seconds from the start

    @property
    def decided(self) -> bool:
        sure = max(self.posteriors.values(), default=0) >= DECISIVE_POSTERIOR
        return sure and self.speech_seconds >= DECISIVE_SECONDS


def updates(options: Options, blocks: Iterable[np.ndarray], rate: int) -> Iterator[Update]:
    """From (samples, channels) blocks of any length, on the 16-bit scale. A last part of a second counts too."""
    closed: list[Evidence] = []
    piece, count = [], 0
    for second in _seconds(blocks, rate):
        piece.append(chosen(second, rate, options.channel))
        count += len(second)
        evidence = options.gather(resample(np.concatenate(piece), rate, options.model.sample_rate), closed)
        if len(piece) == OPEN_SECONDS:
            closed, piece = evidence, []
        yield from (Update(**vars(answer), time=round(count / rate, 3)) for answer in options.answers(evidence))


def _seconds(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    held = np.empty(0)
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) >= rate:
            yield held[:rate]
            held = held[rate:]
    if len(held):
        yield held
