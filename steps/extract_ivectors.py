#!/usr/bin/env python3
"""Extract one i-vector for each utterance, or for each segment that steps/make_cuts.py listed.

A cut is normalised by its own statistics. OUT/ivector.scp has the vectors and OUT/utt2speech their seconds of
speech. A segment with no speech, or no features, gets a zero in both.

Example:
    steps/extract_ivectors.py --cuts exp/cuts/test --nj 4 exp/extractor/w20 exp/mfcc/test/w20 exp/vectors/w20/test
"""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.ivector import sizes
from lidkit.frontends.ivector.extractor import Extractor
from lidkit.frontends.ivector.ubm import frame_rate
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import Cut, cuts_of, table_files
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe.features import FeatureDir, Stored
from lidkit.recipe.vectors import Written, write_vector_dir

JOB_SEGMENTS = 20_000  # so that a job's tables stay small, and a stopped run loses little
Segment = tuple[str, Cut, Stored | None]


def batches(extractor: Extractor, share: list[Segment], device: str) -> Iterator[tuple[list[str], np.ndarray]]:
    """Names and statistics, a batch at a time, so that those of all the cuts never exist at once."""
    ubm, read = extractor.ubm, lru_cache(1)(Stored.read)  # an utterance's cuts follow each other
    (gaussians, dim), size = ubm.gmm.means.shape, sizes.batch_for(len(share))
    statistics = np.empty((size, gaussians, 1 + dim), np.float32)
    for start in range(0, len(share), size):
        batch = share[start : start + size]
        for row, (_, cut, stored) in enumerate(batch):
            if stored:
                (cepstra, speech), frames = read(stored), cut.span(frame_rate(ubm.analysis))
                statistics[row] = ubm.statistics(cepstra[frames], speech[frames], device)
            else:
                statistics[row] = 0
        yield [name for name, *_ in batch], statistics[: len(batch)]


def extract(model: Path, share: list[Segment], archive: Path, device: str) -> Written:
    extractor, speech = models.load(model, Extractor), {}
    with ArchiveWriter(archive) as writer:
        for names, statistics in batches(extractor, share, device):
            for name, vector, seconds in zip(names, *extractor.vectors(statistics, device), strict=True):
                writer.write(name, vector)
                speech[name] = float(seconds)
    return writer.offsets, speech


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--cuts", type=Path, help="the segments to extract (default: the whole utterances)")
    devices.add_option(parser)
    add_job_options(parser)
    parser.add_argument("extractor", type=Path, help="the folder that steps/train_extractor.py wrote")
    parser.add_argument("features", type=Path, help="a data directory with feats.scp and vad.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    model, features = args.extractor / models.FINAL, FeatureDir.read(args.features)
    inputs = [model, *features.files(), *table_files(args.cuts or args.features)]
    step = Step(args.out, {}, inputs, args.cmd, args.nj)
    if step.is_current():
        return
    extractor = models.load(model, Extractor)
    features.require_match(extractor.ubm, model)
    memory = sizes.extraction_bytes(*extractor.variability.loadings.shape)
    del extractor
    segments = DataDir.read(args.cuts, needs=["utt2cut"]) if args.cuts else features.data
    cuts = cuts_of(segments)
    if not any(cut.utterance in features for cut in cuts.values()):
        raise LidkitError(f"{args.features} has none of the utterances that {args.cuts} cuts. Give the same set's.")

    with step:
        names = step.shares(list(cuts), lambda name: cuts[name].utterance, JOB_SEGMENTS)
        archives = [f"ivector.{job}.ark" for job in range(1, len(names) + 1)]
        shares = [[(name, cuts[name], features.get(cuts[name].utterance)) for name in share] for share in names]
        tasks = [(model, s, step.staged(a), args.device) for s, a in zip(shares, archives, strict=True)]
        results = step.map("extract", extract, tasks, memory, devices.is_gpu(args.device), devices.LIBRARIES)
        write_vector_dir(
            step.staged(), segments, zip([step.out / name for name in archives], results, strict=True), model
        )


if __name__ == "__main__":
    script.run(main)
