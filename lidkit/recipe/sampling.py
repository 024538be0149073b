"""Fitting poolings to a sample of the training segments, which goes once through the source that they share."""

import argparse
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from lidkit import script
from lidkit.data import cuts, speakers
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.ivector import sizes
from lidkit.frontends.protocol import MAIN, Frames, FrontEnd, Sample, Source, Streams
from lidkit.frontends.registry import POOLINGS, Design
from lidkit.frontends.statistics import analysed, span
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions, cuts_of, table_files
from lidkit.io.files import atomic
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import extraction
from lidkit.recipe.shards import Shard, choose_segments

WHOLE_SHARE = 0.2  # of the sample, so that it has frames from late in a piece too
Cached = tuple[
    Path, dict[str, int], bool
]  # a segment's file, each stream's offset in it, and whether that is all of it


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sample-rate", type=script.size, default="auto", help="in Hz; auto is 8000")
    parser.add_argument("--gate", type=script.boolean, default="true", help="drop long stretches without speech")
    parser.add_argument("--segments", type=script.positive, default=5000, help="the size of the sample")
    parser.add_argument("--cuts", type=Path, help="the segments to sample (default: the whole utterances)")
    parser.add_argument("--conditions", default="", help='only these of the cuts, such as "all 3s"')
    parser.add_argument("--targets", type=Path, help="a list of the languages to tell apart (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="for the poolings' starts")
    add_job_options(parser)
    devices.add_option(parser)


@dataclass(frozen=True)
class Sampling:
    """A step that trains front ends, with its data and the segments that it has drawn."""

    args: argparse.Namespace
    step: Step
    data: DataDir
    segments: DataDir

    @classmethod
    def of(cls, args: argparse.Namespace, settings: dict[str, Any]) -> "Sampling":
        data, listed = DataDir.read(args.data), args.cuts or args.data
        inputs = [*table_files(args.data), *table_files(listed), *filter(None, [args.targets])]
        settings |= {name: vars(args)[name] for name in ("segments", "conditions", "seed")}
        step = Step(args.out, settings | {"data": extraction.fingerprint(data, args.gate)}, inputs, args.cmd, args.nj)
        segments = choose_segments(listed, args.targets, args.conditions)
        chosen = set(cuts.sample(segments, round(args.segments * (1 - WHOLE_SHARE))).utt2spk)
        if uncut := conditions(segments)[WHOLE]:
            chosen.update(cuts.sample(segments.subset(uncut), round(args.segments * WHOLE_SHARE)).utt2spk)
        return cls(args, step, data, segments.subset(chosen))

    def map(self, name: str, function: Any, source: Source, segments: DataDir) -> dict[str, Any]:
        """Call function(source, shard, device, a file of its own) in jobs. Each gives a result for its segments."""
        shards = Shard.divide(self.step, self.data, cuts_of(segments), self.args.gate)
        files = [self.step.scratch / f"{name}.{job}" for job in range(len(shards))]
        self.step.shared.append((self.step.scratch, f"{name}.*"))
        tasks = [(source, shard, self.args.device, file) for shard, file in zip(shards, files, strict=True)]
        jobs = self.step.map(name, function, tasks, 5e8 + source.memory(), devices.is_gpu(self.args.device))
        results = {segment: result for job in jobs for segment, result in job.items()}
        if len({segments.utt2lang[segment] for segment in results}) < 2:
            self.step.forget(name)
            raise LidkitError("the training data needs readable speech in two languages or more. Check its wav.scp.")
        return dict(sorted(results.items()))  # so that nothing depends on the number of jobs

    def train(self, source: Source, designs: dict[str, Design], memory: float = 2e9) -> None:
        """Stage each front end: the first in the step's own folder, and the others in folders of their names."""
        cached, out = self.map("frames", _cache_frames, source, self.segments), self.step.staged()
        folders = {out / name if place else out: design for place, (name, design) in enumerate(designs.items())}
        data = extraction.fingerprint(self.data, self.args.gate)
        self.step.run("train", _fit, source, folders, self.segments, cached, data, self.args.seed, memory=memory)


def first_pieces(source: Source, shard: Shard, device: str) -> Iterator[tuple[str, Streams, bool]]:
    """Each segment that has speech, with the streams of its first piece, and whether it has no other."""
    for speech, listed in shard.read(source.sample_rate):
        rows = analysed(source, speech)
        for name, cut in listed.items():
            first, *others = source.split(rows[span(source, speech, cut, len(rows))])
            if (streams := source.forward(first, device))[MAIN].seconds:
                yield name, streams, not others


def _cache_frames(source: Source, shard: Shard, device: str, file: Path) -> dict[str, Cached]:
    cached, largest = dict[str, Cached](), float(np.finfo(source.cache_type).max)
    with atomic(file) as temporary, temporary.open("wb") as cache:
        for name, streams, complete in first_pieces(source, shard, device):
            cached[name] = file, (offsets := {}), complete
            for stream, frames in streams.items():
                offsets[stream] = cache.tell()
                pickle.dump(
                    frames._replace(values=frames.values.clip(-largest, largest).astype(source.cache_type)), cache
                )
    return cached


def _cached_frames(cached: list[Cached], stream: str, place: int) -> Frames:
    file, offsets, _ = cached[place]
    with file.open("rb") as cache:
        cache.seek(offsets[stream])
        frames = pickle.load(cache)
    return frames._replace(values=frames.values.astype(np.float32, copy=False))


def _fit(
    source: Source, designs: dict[Path, Design], segments: DataDir, cached: dict[str, Cached], data: str, seed: int
) -> None:
    """Save each front end in its folder, with the vectors of the segments that were all in one piece."""
    entries, places, hashes = list(cached.values()), cuts_of(segments), speakers.hashed(segments)
    labels = [[table[name] for name in cached] for table in (segments.utt2lang, segments.utt2spk)]
    samples = {stream: Sample(partial(_cached_frames, entries, stream), *labels) for stream in entries[0][1]}
    for folder, design in designs.items():
        sample = samples[stream := design.source if design.source in samples else MAIN]
        sample.labels_read = False
        pooling = resolve_name(POOLINGS[design.pooling])(sample, seed)
        front_end = FrontEnd(source, pooling, stream, hashes, sample.labels_read)
        models.save(folder / models.FINAL, front_end, beside=next(iter(designs)))

        batches = np.split(sample.statistics(pooling), range(sizes.BATCH, len(sample), sizes.BATCH))
        rows = zip(
            cached, (row for batch in batches for row in zip(*front_end.vectors(batch), strict=True)), strict=True
        )
        extraction.leave_vectors(folder, data, 1, ((places[name], *row) for name, row in rows if cached[name][2]))
