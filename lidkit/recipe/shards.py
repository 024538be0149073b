"""The segments that one job takes through front ends: from their audio, or from their stored features."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from lidkit.data.cuts import CutRule, Cuts
from lidkit.errors import LidkitError, some
from lidkit.features.speech import Speech
from lidkit.frontends.ivector import sizes
from lidkit.frontends.protocol import FrontEnd
from lidkit.frontends.sources.cepstra import Features
from lidkit.frontends.statistics import extract
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import cuts_of, gaps_of, originals
from lidkit.io.tables import read_list
from lidkit.jobs.step import Step
from lidkit.recipe import utterances
from lidkit.recipe.feature_dirs import FeatureDir

JOB_SEGMENTS = 20_000  # so that a job's tables stay small, and a stopped run loses little
NO_FEATURES = Features(np.empty((0, 0)), np.empty(0, bool))

Batch = tuple[list[str], list[tuple[np.ndarray, np.ndarray]]]  # names, and each front end's vectors and seconds


@dataclass
class Shard:
    data: DataDir | FeatureDir  # the utterances
    cuts: Cuts  # the segments
    gate: bool = True  # for audio whose gaps are not yet known
    rule: CutRule | None = None  # where there is one, it adds each utterance's cuts as that is read
    skipped: dict[str, str] = field(default_factory=dict)  # utterance -> the reason; filled as they are read

    @classmethod
    def divide(cls, step: Step, data: DataDir | FeatureDir, cuts: Cuts, gate: bool = True) -> list["Shard"]:
        """The shards of a step's jobs, with all of a recording in one."""
        tables = data.data if isinstance(data, FeatureDir) else data
        # An utterance without features is one that their step skipped. Its segments get no speech.
        unknown = sorted({cut.utterance for cut in cuts.values()} - tables.utt2spk.keys())
        if unknown and data is tables:
            raise LidkitError(f"{data.path} has no utterance {some(unknown)}. Give the cuts of the same set.")

        def recording(name: str) -> str:
            return tables.segment(cuts[name].utterance).recording if data is tables else cuts[name].utterance

        shards = []
        for names in step.shards(list(cuts), recording, JOB_SEGMENTS) if cuts else ():
            part = tables.subset(cuts[name].utterance for name in names if cuts[name].utterance in tables.utt2spk)
            own = FeatureDir(data.path, part, data.analysis) if isinstance(data, FeatureDir) else part
            shards.append(cls(own, {name: cuts[name] for name in names}, gate))
        return shards

    def read(self, rate: int) -> Iterator[tuple[Speech, Cuts]]:
        """Each utterance's speech, at that rate if it comes from audio, with its segments."""
        listed: dict[str, Cuts] = defaultdict(dict)
        for name, cut in self.cuts.items():
            listed[cut.utterance][name] = cut
        if isinstance(self.data, FeatureDir):
            for utterance, cuts in listed.items():
                features = self.data[utterance].open() if utterance in self.data else NO_FEATURES
                yield Speech.stored(features, gaps_of(self.data.data, utterance)), cuts
            return
        for utterance, speech in utterances.read_speech(self.data, rate, self.gate, self.skipped):
            if self.rule:
                listed[utterance] |= self.rule(utterance, speech.decisions, speech.gaps)
                self.cuts |= listed[utterance]
                if reason := utterances.lack_of_speech(speech, [speech.decisions]):
                    self.skipped.setdefault(utterance, reason)
            yield speech, listed[utterance]

    def vectors(self, front_ends: Sequence[FrontEnd], device: str) -> Iterator[Batch]:
        """The segments' vectors, a batch at a time."""
        stored = isinstance(self.data, FeatureDir)  # and perhaps by another program, at a rate that nobody knows
        segments = (
            named
            for speech, cuts in self.read(0 if stored else max(one.source.sample_rate for one in front_ends))
            for named in zip(cuts, extract(front_ends, speech, cuts.values(), device), strict=True)
        )
        size = sizes.BATCH if self.rule else sizes.batch_for(len(self.cuts))
        buffers = [np.empty((size, 1 + front_end.pooling.size), np.float32) for front_end in front_ends]
        while True:
            names: list[str] = []
            for name, statistics in islice(segments, size):
                for buffer, row in zip(buffers, statistics, strict=True):
                    buffer[len(names)] = row
                names.append(name)
            if not names:
                return
            yield (
                names,
                [one.vectors(rows[: len(names)], device) for one, rows in zip(front_ends, buffers, strict=True)],
            )


def choose_segments(folder: Path, targets: Path | None, conditions: str = "", perturbed: bool = False) -> DataDir:
    """The folder's segments in these languages and conditions (default: all), with or without perturbed copies."""
    segments = DataDir.read(folder, needs=["utt2lang"] if targets else [])
    kept = list(segments.utt2spk) if perturbed else originals(segments)
    if targets:
        languages = set(read_list(targets))
        if not (kept := [segment for segment in kept if segments.utt2lang[segment] in languages]):
            raise LidkitError(f"{folder} has none of the languages in {targets}.")
    if wanted := conditions.split():
        cuts = cuts_of(segments)
        if not (kept := [segment for segment in kept if cuts[segment].condition in wanted]):
            raise LidkitError(f"{folder} has no segments in the conditions {conditions!r}.")
    return segments if len(kept) == len(segments.utt2spk) else segments.subset(kept)
