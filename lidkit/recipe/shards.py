"""The segments that one job hears: from their audio, or from their stored features."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.features.long import Long
from lidkit.frontends.cepstra import Cepstra, frame_rate
from lidkit.frontends.protocol import Source, Streams, hear_segments
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, Cut, cuts_of, duration_of, originals
from lidkit.io.tables import read_list
from lidkit.jobs.step import Step
from lidkit.recipe.feature_dirs import FeatureDir, StoredFeatures

JOB_SEGMENTS = 20_000  # so that a job's tables stay small, and a stopped run loses little
Heard = Iterator[tuple[str, Iterable[Streams]]]  # each segment, with the streams of its pieces


@dataclass
class AudioShare:
    cuts: dict[str, Cut]
    data: DataDir
    unreadable: dict[str, str] = field(default_factory=dict)  # utterance -> the reason; filled as it is read

    @classmethod
    def divide(cls, step: Step, data: DataDir, segments: DataDir) -> list["AudioShare"]:
        """With each recording in one share."""
        cuts = cuts_of(segments)
        if unknown := sorted({cut.utterance for cut in cuts.values()} - data.utt2spk.keys()):
            raise LidkitError(f"{data.path} has no utterance {some(unknown)}. Give the cuts of the same set.")
        shares = step.shards(list(cuts), lambda name: data.segment(cuts[name].utterance).recording, JOB_SEGMENTS)
        return [
            cls({name: cuts[name] for name in share}, data.subset(cuts[name].utterance for name in share))
            for share in shares
        ]

    def read(self, rate: int) -> Iterator[tuple[str, Long]]:
        """Each segment with its samples, of which an unreadable one has none."""
        from lidkit.io.audio import AudioError, cut_utterances

        segments = defaultdict(list)
        for segment, cut in self.cuts.items():
            segments[cut.utterance].append(segment)
        for utterance, samples in cut_utterances(self.data, rate):
            if isinstance(samples, AudioError):
                self.unreadable[utterance], samples = str(samples), np.empty(0, np.float32)
            for segment in segments[utterance]:
                yield segment, samples[self.cuts[segment].span(rate)]

    def read_first(self, source: Source) -> Iterator[tuple[str, np.ndarray]]:
        """Each segment with the samples of its first piece: a sample needs no more."""
        return ((name, np.asarray(source.split(samples)[0])) for name, samples in self.read(source.sample_rate))

    def hear(self, source: Source, device: str) -> Heard:
        return hear_segments(source, self.read(source.sample_rate), device)

    def first_pieces(self, source: Source, device: str) -> Iterator[tuple[str, Streams]]:
        """For each segment with speech, the streams of its first piece."""
        for name, (streams,) in hear_segments(source, self.read_first(source), device):
            if any(frames.seconds for frames in streams.values()):
                yield name, streams


@dataclass
class FeatureShare:
    cuts: dict[str, Cut]
    stored: dict[str, StoredFeatures]  # by utterance; one that the feature step skipped has none
    unreadable: dict[str, str] = field(default_factory=dict)  # that step has listed them

    @classmethod
    def divide(cls, step: Step, features: FeatureDir, segments: DataDir) -> list["FeatureShare"]:
        cuts = cuts_of(segments)
        if not any(cut.utterance in features for cut in cuts.values()):
            raise LidkitError(
                f"{features.path} has none of the utterances that {segments.path} cuts. Give the same set's."
            )
        shares = []
        for share in step.shards(list(cuts), lambda name: cuts[name].utterance, JOB_SEGMENTS):
            stored = {cuts[name].utterance: found for name in share if (found := features.get(cuts[name].utterance))}
            shares.append(cls({name: cuts[name] for name in share}, stored))
        return shares

    def hear(self, source: Cepstra, device: str) -> Heard:
        read, nothing = lru_cache(1)(StoredFeatures.open), (np.empty((0, 0)), np.empty(0, bool))
        for name, cut in self.cuts.items():  # an utterance's cuts follow each other
            cepstra, speech = read(self.stored[cut.utterance]) if cut.utterance in self.stored else nothing
            frames = cut.span(frame_rate(source.analysis))
            yield name, source.recall(cepstra[frames], speech[frames])


def choose_segments(folder: Path, targets: Path | None, conditions: str = "", copies: bool = False) -> DataDir:
    """The folder's segments in these languages and conditions (default: all), with or without perturbed copies."""
    segments = DataDir.read(folder, needs=["utt2lang"] if targets else [])
    kept = list(segments.utt2spk) if copies else originals(segments)
    if targets:
        languages = set(read_list(targets))
        if not (kept := [segment for segment in kept if segments.utt2lang[segment] in languages]):
            raise LidkitError(f"{folder} has none of the languages in {targets}.")
    if wanted := conditions.split():
        nominal = segments.extra.get("utt2condition", {})
        if not (kept := [segment for segment in kept if nominal.get(segment, WHOLE) in wanted]):
            raise LidkitError(f"{folder} has no segments in the conditions {conditions!r}.")
    return segments if len(kept) == len(segments.utt2spk) else segments.subset(kept)


def sample(segments: DataDir, size: int, least: int = 20) -> DataDir:
    """About `size` segments, as many of each language and at least `least`. Short cuts go first: they cost least."""
    nominal, by_language = segments.extra.get("utt2condition", {}), defaultdict(list)

    def rank(name: str) -> tuple[float, int]:
        return duration_of(nominal.get(name, WHOLE)) or np.inf, zlib.crc32(name.encode())

    for name in sorted(segments.utt2spk, key=rank):
        by_language[segments.utt2lang[name]].append(name)
    count = max(size // len(by_language), least)
    return segments.subset(name for names in by_language.values() for name in names[:count])
