"""A saved model's pass over a data set: stages 1, 4 and 5 in one, with nothing kept on disk."""

import argparse
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lidkit.corpora.reading import read_data
from lidkit.data import cuts
from lidkit.errors import LidkitError
from lidkit.evaluation.scoring import check_case
from lidkit.features.long import Long
from lidkit.features.mfcc import Mfcc
from lidkit.features.vad import EnergyVad
from lidkit.frontends import devices
from lidkit.frontends.cepstra import Analysis, Cepstra, frame_rate
from lidkit.frontends.ivector import sizes
from lidkit.frontends.protocol import FrontEnd, Source, Streams, summarize
from lidkit.io import models, owned
from lidkit.io.audio import AudioError, cut_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, Cut
from lidkit.io.tables import read_language_map
from lidkit.jobs import freshness
from lidkit.jobs.step import Step
from lidkit.model import Model
from lidkit.recipe import utterances
from lidkit.recipe.feature_dirs import analyse_all

log = logging.getLogger(__name__)
Result = TypeVar("Result")
ROUNDS, LEAST_SHARE = 20, 100  # the most rounds of jobs, each of which is reported; and the utterances worth a job


@dataclass(frozen=True)
class Hearing:
    """A model and labelled data, from the arguments that `lidkit evaluate` and `lidkit adapt` share."""

    args: argparse.Namespace
    model: Model
    data: DataDir

    @classmethod
    def of(cls, args: argparse.Namespace) -> "Hearing":
        model = models.load(models.model_file(args.model), Model)
        model.require_audio()
        data, renamed = read_data(args.data, ["wav.scp", "utt2lang"]), read_language_map(args.language_map)
        data.utt2lang = {utterance: renamed.get(label, label) for utterance, label in data.utt2lang.items()}
        data.path = data.path or args.data
        check_case([*model.languages, *data.utt2lang.values()], args.data)
        return cls(args, model, data)

    def step(self, command: str, **settings: Any) -> Step:
        """That which makes the output folder. The folder may hold the user's files, but no other work of lidkit's."""
        args, file = self.args, models.model_file(self.args.model)
        if args.out.resolve() in (file.parent.resolve(), args.data.resolve()):
            raise LidkitError(f"{args.out} holds this command's input. Give another folder for the output.")
        mark = args.out / f".{command}"
        if not mark.exists() and any((args.out / name).exists() for name in (owned.LEDGER, freshness.STAMP, "utt2spk")):
            raise LidkitError(f"{args.out} holds data, or what another command wrote. Give a new folder.")
        args.out.mkdir(parents=True, exist_ok=True)
        mark.touch()
        # Settings, not inputs: a model stays good when the run that made it is out of date.
        settings |= {"model": models.identity(file), "data": freshness.digest(self.data.tables())}
        settings |= {"audio": utterances.audio_digest(self.data), "max_skipped": args.max_skipped}
        return Step(args.out, settings, cmd=args.cmd, nj=args.nj)

    def hear(
        self, step: Step, cutter: cuts.Cutter, use: Callable[[Model, list[np.ndarray], str], Result]
    ) -> tuple[DataDir, list[str], list[Result]]:
        """The utterances with their cuts, their names as they were heard, and `use` of each batch's summaries."""
        data, args, began = self.data, self.args, time.monotonic()
        total, file = len(data.utt2spk), models.model_file(args.model).resolve()
        shares = step.shards(
            list(data.utt2spk), lambda name: data.segment(name).recording, max(total // (ROUNDS * step.nj), LEAST_SHARE)
        )
        memory = sum(source.memory() for source in {front_end.source for front_end in self.model.front_ends})
        memory += sizes.PROCESS_BYTES + sum(front_end.pooling.memory() for front_end in self.model.front_ends)
        heard: list[Share] = []
        for first in range(0, len(shares), step.nj):
            tasks = [(file, data.subset(share), cutter, use, args.device) for share in shares[first:][: step.nj]]
            heard += step.map(f"hear{first}", _hear, tasks, memory, devices.is_gpu(args.device), devices.LIBRARIES)
            if (done := sum(map(len, shares[: len(heard)]))) < total:
                left = (time.monotonic() - began) * (total - done) / done
                log.info(f"heard {done} of {total} utterances; about {left:.0f} s to go")
        reasons = {utterance: reason for share in heard for utterance, reason in share.skipped.items()}
        with step.retrying(""):
            utterances.report_skipped(data, reasons, step.out / "skipped", args.max_skipped)

        found: cuts.Cuts = {}
        for condition, name, cut in (row for share in heard for row in share.segments if row[0] != WHOLE):
            found.setdefault(condition, {})[name] = cut
        names = [name for share in heard for _, name, _ in share.segments]
        return cuts.listing(data, cutter.kind, found), names, [part for share in heard for part in share.results]


@dataclass
class Share:
    """What one job heard."""

    segments: list[tuple[str, str, Cut]] = field(default_factory=list)  # each one's condition, name and place
    skipped: dict[str, str] = field(default_factory=dict)  # utterance -> the reason
    results: list[Any] = field(default_factory=list)  # one for each batch of the segments


def _hear(file: Path, data: DataDir, cutter: cuts.Cutter, use: Callable[..., Any], device: str) -> Share:
    model, share = models.load(file, Model), Share()
    summaries = _summaries(model, data, cutter, share, device)
    while batch := list(islice(summaries, sizes.BATCH)):
        share.results.append(use(model, list(map(np.array, zip(*batch, strict=True))), device))
    return share


def _summaries(
    model: Model, data: DataDir, cutter: cuts.Cutter, share: Share, device: str
) -> Iterator[list[np.ndarray]]:
    """Each segment's summary for each front end. The segments are added to `share` as they go by."""
    analyses, sources = _analyses(model), list(dict.fromkeys(front_end.source for front_end in model.front_ends))
    rate, per_second = analyses[0].mfcc.sample_frequency, frame_rate(analyses[0])
    rates = list(dict.fromkeys([rate, *(source.sample_rate for source in sources)]))
    for read in zip(*(cut_utterances(data, each) for each in rates), strict=True):
        utterance, samples = read[0]
        found = str(samples) if isinstance(samples, AudioError) else analyse_all(analyses, samples)
        if isinstance(found, str):
            share.skipped[utterance], found = found, [(np.empty((0, 0)), np.empty(0, bool))] * len(analyses)
        features = dict(zip(analyses, found, strict=True))
        segments = [(WHOLE, utterance, Cut(utterance)), *cutter(utterance, found[0][1], per_second)]
        share.segments += segments
        for *_, cut in segments:
            summaries: dict[FrontEnd, np.ndarray] = {}
            for source in sources:
                heard: Iterable[Streams]
                if isinstance(source, Cepstra) and source.analysis in features:  # a cut keeps its utterance's VAD
                    cepstra, speech = features[source.analysis]
                    heard = source.recall(cepstra[cut.span(per_second)], speech[cut.span(per_second)])
                else:
                    heard = _from_audio(source, read[rates.index(source.sample_rate)][1], cut, device)
                sharing = [front_end for front_end in model.front_ends if front_end.source == source]
                summaries |= dict(zip(sharing, summarize(sharing, heard, device), strict=True))
            yield [summaries[front_end] for front_end in model.front_ends]


def _from_audio(source: Source, samples: Long | AudioError, cut: Cut, device: str) -> Iterable[Streams]:
    part = np.empty(0, np.float32) if isinstance(samples, AudioError) else samples[cut.span(source.sample_rate)]
    return source.hear(map(np.asarray, source.split(part)), device)


def _analyses(model: Model) -> list[Analysis]:
    """Those of stage 1. A model that does not list them had its own windows', or else those of conf/mfcc.conf."""
    sources = [front_end.source for front_end in model.front_ends]
    own = [source.analysis for source in sources if isinstance(source, Cepstra) and source.analysis]
    usual = Analysis(Mfcc(sources[0].sample_rate, 20, snip_edges=False, num_ceps=10), EnergyVad("local"))
    return list(model.analyses) or sorted(own, key=lambda analysis: analysis.mfcc.frame_length != 20) or [usual]
