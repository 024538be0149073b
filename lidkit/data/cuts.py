"""Short stretches of an utterance, as (first frame, frame after the last)."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, Cut, originals, suffix_mark


def by_speech(speech: np.ndarray, length: int) -> list[tuple[int, int]]:
    """Consecutive cuts that hold `length` speech frames each, and the pauses between them."""
    frames = np.flatnonzero(speech)
    spare = len(frames) % length
    frames = frames[spare // 2 :][: len(frames) - spare]
    return [(int(cut[0]), int(cut[-1]) + 1) for cut in frames.reshape(-1, length)]


def middle(count: int, length: int) -> tuple[int, int]:
    """The middle `length` of `count` frames, pauses included; all of them if they are fewer."""
    start = max(count - length, 0) // 2
    return start, min(start + length, count)


DURATIONS = (3, 10, 30)  # seconds
LEAST_FROM_COPIES = 32  # cuts of one language and duration
Cuts = dict[str, dict[str, Cut]]  # by condition, and then by name


class Cutter(NamedTuple):
    kind: str  # training or test: steps/make_cuts.py explains them
    durations: Sequence[int]
    mark: str  # between an utterance's name and its cut's

    @classmethod
    def of(cls, data: DataDir, kind: str, durations: Sequence[int] = DURATIONS) -> "Cutter":
        return cls(kind, () if _own_conditions(data, kind) else durations, suffix_mark(data))

    def __call__(self, utterance: str, speech: np.ndarray, rate: float) -> Iterator[tuple[str, str, Cut]]:
        """The condition, name and place of each cut, given (frames,) speech decisions that come at `rate` a second."""
        for seconds in self.durations:
            name, length = f"{utterance}{self.mark}{seconds}s", round(seconds * rate)
            if self.kind == "training":
                spans = {f"{name}-{span[0]:07d}": span for span in by_speech(speech, length)}
            elif len(speech) >= seconds * rate or seconds == min(self.durations):
                spans = {name: middle(len(speech), length)}
            else:
                continue
            for name, (start, end) in spans.items():
                yield f"{seconds}s", name, Cut(utterance, round(start / rate, 3), round(end / rate, 3))  # as written


def draw(data: DataDir, listed: dict[str, Cut]) -> list[str]:
    """Cuts in an order that is random, but set by their names.

    Those of perturbed copies repeat the same words. So a language gets only as many of them as of its originals.
    """
    plain, drawn = set(originals(data)), []
    allowed = Counter(data.utt2lang.get(cut.utterance) for cut in listed.values() if cut.utterance in plain)
    taken: Counter[str | None] = Counter()
    for name in sorted(listed, key=lambda name: zlib.crc32(name.encode())):
        language, is_copy = data.utt2lang.get(listed[name].utterance), listed[name].utterance not in plain
        if not is_copy or taken[language] < max(allowed[language], LEAST_FROM_COPIES):
            drawn.append(name)
            taken[language] += is_copy
    return drawn


def _own_conditions(data: DataDir, kind: str) -> dict[str, str]:
    return data.extra.get("utt2condition", {}) if kind == "test" else {}


def listing(data: DataDir, kind: str, found: Cuts) -> DataDir:
    """The utterances and their cuts, with each one's labels and origin."""
    sources = {utterance: Cut(utterance) for utterance in data.utt2spk}
    conditions = dict.fromkeys(sources, WHOLE) | _own_conditions(data, kind)
    for condition, listed in found.items():
        sources |= listed
        conditions |= dict.fromkeys(listed, condition)

    def inherited(table: dict[str, str]) -> dict[str, str]:
        return {segment: table[cut.utterance] for segment, cut in sources.items() if table}

    extra = {
        "utt2cut": {segment: str(cut) for segment, cut in sources.items()},
        "utt2condition": conditions,
        "utt2perturbation": inherited(data.extra.get("utt2perturbation", {})),
    }
    return DataDir(inherited(data.utt2spk), inherited(data.utt2lang), extra=extra).subset(sources)
