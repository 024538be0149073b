"""The segments that systems learn from and are tested on: each utterance whole, and short cuts of its speech."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lidkit.features.speech import Gaps
from lidkit.features.vad import FRAME
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, Cut, cuts_of, duration_of, originals, suffix_mark

DURATIONS = (3, 10, 30)  # seconds
LEAST_FROM_COPIES = 32  # cuts of one language and duration
FULL_ENOUGH = 2 / 3  # a test cut has at least this share of the speech of the fullest that its utterance could give

Cuts = dict[str, Cut]  # by the segment's name


def by_speech(speech: np.ndarray, length: int) -> list[tuple[int, int]]:
    """The first frames and ends of consecutive cuts that hold `length` speech frames each, and the pauses between."""
    frames = np.flatnonzero(speech)
    spare = len(frames) % length
    frames = frames[spare // 2 :][: len(frames) - spare]
    return [(int(cut[0]), int(cut[-1]) + 1) for cut in frames.reshape(-1, length)]


def central(speech: np.ndarray, length: int) -> tuple[int, int]:
    """The first frame and end of the most central `length` frames that are full enough of speech; or of them all."""
    if len(speech) <= length:
        return 0, len(speech) + 1  # with the samples beyond the last frame
    total = np.append(0, np.cumsum(speech))
    held = total[length:] - total[:-length]
    starts = np.flatnonzero(held >= FULL_ENOUGH * held.max())
    start = int(starts[np.abs(starts - (len(speech) - length) // 2).argmin()])
    return start, start + length


class CutRule(NamedTuple):
    """How the utterances of one set are cut. steps/make_cuts.py explains the two kinds."""

    test: bool
    durations: Sequence[int]
    mark: str  # between an utterance's name and its cut's

    @classmethod
    def of(cls, data: DataDir, test: bool, durations: Sequence[int] = DURATIONS) -> "CutRule":
        return cls(test, () if test and "utt2condition" in data.extra else durations, suffix_mark(data))

    def __call__(self, utterance: str, speech: np.ndarray, gaps: Gaps, rate: float = 1 / FRAME) -> Cuts:
        """An utterance's cuts, from (frames,) decisions on what its gaps leave, which come at `rate` a second."""
        cuts = {}
        for seconds in self.durations:
            name, length = f"{utterance}{self.mark}{seconds}s", round(seconds * rate)
            if not self.test:
                spans = {f"{name}-{span[0]:07d}": span for span in by_speech(speech, length)}
            elif len(speech) >= length or seconds == min(self.durations):
                spans = {name: central(speech, length)}
            else:
                continue
            for name, (first, end) in spans.items():
                start, last = gaps.to_utterance(np.array([first, end - 1]) / rate).tolist()
                start, stop = (round(start, 3), round(last + 1 / rate, 3)) if len(speech) else (0, 0)  # as written
                cuts[name] = Cut(utterance, start, stop, f"{seconds}s")
        return cuts

    def listing(self, data: DataDir, cuts: Cuts) -> DataDir:
        """The utterances and their cuts, with each one's labels and origin."""
        own = data.extra.get("utt2condition", {}) if self.test else {}
        cuts = cuts | {utterance: Cut(utterance, condition=own.get(utterance, WHOLE)) for utterance in data.utt2spk}

        def inherited(table: dict[str, str]) -> dict[str, str]:
            return {segment: table[cut.utterance] for segment, cut in cuts.items() if table}

        extra = {
            "utt2cut": {segment: str(cut) for segment, cut in cuts.items()},
            "utt2condition": {segment: cut.condition for segment, cut in cuts.items()},
            "utt2perturbation": inherited(data.extra.get("utt2perturbation", {})),
        }
        return DataDir(inherited(data.utt2spk), inherited(data.utt2lang), extra=extra).subset(cuts)


def draw(data: DataDir, cuts: Cuts, limit: int) -> Cuts:
    """At most `limit` training cuts of each duration, in a choice that is random, but set by their names.

    Those of perturbed copies repeat the same words. So a language gets only as many of them as of its originals.
    """
    plain, drawn = set(originals(data)), {}
    groups = {name: (cut.condition, data.utt2lang.get(cut.utterance)) for name, cut in cuts.items()}
    allowed = Counter(groups[name] for name, cut in cuts.items() if cut.utterance in plain)
    copies, totals = Counter[object](), Counter[str]()
    for name in sorted(cuts, key=lambda name: zlib.crc32(name.encode())):
        cut, group = cuts[name], groups[name]
        copies[group] += cut.utterance not in plain
        fits = cut.utterance in plain or copies[group] <= max(allowed[group], LEAST_FROM_COPIES)
        if fits and totals[cut.condition] < limit:
            drawn[name] = cut
            totals[cut.condition] += 1
    return drawn


def sample(segments: DataDir, size: int, least: int = 20) -> DataDir:
    """About `size` segments, as many of each language and at least `least`. Short cuts go first: they cost least."""
    cuts, by_language = cuts_of(segments), defaultdict(list)
    for name in sorted(cuts, key=lambda name: (duration_of(cuts[name].condition) or np.inf, zlib.crc32(name.encode()))):
        by_language[segments.utt2lang[name]].append(name)
    count = max(size // len(by_language), least)
    return segments.subset(name for names in by_language.values() for name in names[:count])
