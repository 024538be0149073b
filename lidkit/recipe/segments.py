"""The audio of listed segments, divided among jobs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import Cut, cuts_of, originals
from lidkit.io.tables import read_list
from lidkit.jobs.step import Step


@dataclass
class Share:
    """One job's segments."""

    data: DataDir
    cuts: dict[str, Cut]
    unreadable: dict[str, str] = field(default_factory=dict)  # utterance -> the reason; filled by `read`

    def read(self, rate: int) -> Iterator[tuple[str, np.ndarray]]:
        """Each segment with its samples, of which an unreadable one has none."""
        segments = defaultdict(list)
        for segment, cut in self.cuts.items():
            segments[cut.utterance].append(segment)
        for utterance, samples in read_utterances(self.data, rate):
            if not isinstance(samples, np.ndarray):
                self.unreadable[utterance], samples = str(samples), np.empty(0, np.float32)
            for segment in segments[utterance]:
                yield segment, samples[self.cuts[segment].span(rate)]


def divide(step: Step, data: DataDir, segments: DataDir) -> list[Share]:
    """A share for each job, with each recording in one share."""
    cuts = cuts_of(segments)
    if unknown := sorted({cut.utterance for cut in cuts.values()} - data.utt2spk.keys()):
        raise LidkitError(f"{data.path} has no utterance {some(unknown)}. Give the cuts of the same set.")
    shares = step.shares(list(cuts), lambda segment: data.segment(cuts[segment].utterance).recording)
    return [
        Share(data.subset(cuts[segment].utterance for segment in share), {segment: cuts[segment] for segment in share})
        for share in shares
    ]


def worth_encoding(folder: Path, targets: Path | None) -> DataDir:
    """The folder's segments, less perturbed copies and, given a list of targets, less the other languages."""
    segments = DataDir.read(folder, needs=["utt2lang"] if targets else [])
    kept = originals(segments)
    if targets:
        languages = set(read_list(targets))
        if not (kept := [segment for segment in kept if segments.utt2lang[segment] in languages]):
            raise LidkitError(f"{folder} has none of the languages in {targets}.")
    return segments.subset(kept)
