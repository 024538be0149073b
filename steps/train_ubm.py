#!/usr/bin/env python3
"""Train a diagonal-covariance universal background model on the speech frames of a feature directory.

The mixture is grown by splitting on a sample, then refined by EM. The model, OUT/final.json, remembers how its
features were made, so later steps need no feature options.

Example:
    steps/train_ubm.py --sdc-config conf/sdc.conf --num-gauss 256 --nj 4 exp/mfcc/train/w20 exp/ubm/w20
"""

import logging
import operator
from functools import reduce
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.features.sdc import Sdc
from lidkit.frontends import devices
from lidkit.frontends.cepstra import Cepstra
from lidkit.frontends.ivector import gmm, sizes
from lidkit.frontends.ivector.pooling import Ubm
from lidkit.io import models
from lidkit.io.conf import read_conf
from lidkit.io.datadir.origins import originals
from lidkit.jobs import em
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe.features import FeatureDir, StoredFeatures

log = logging.getLogger("lidkit")
SAMPLE_PER_GAUSSIAN = 200  # frames that the mixture is grown on
EM_PER_GAUSSIAN = 2000  # frames that EM needs; beyond that it takes every nth


def initialize(features: FeatureDir, sdc: Sdc, size: int | None, seed: int, out: Path) -> int:
    """Write the first model. Returns the n of every nth frame."""
    counts = {utterance: int(features[utterance].speech().sum()) for utterance in features.data.utt2spk}
    distinct = sum(counts[utterance] for utterance in originals(features.data))
    if size is None:
        size = sizes.gaussians_for(distinct)
        log.info(f"chose {size} Gaussians for {distinct / features.frames_per_second / 60:.0f} minutes of speech")

    generator, wanted = np.random.default_rng(seed), max(SAMPLE_PER_GAUSSIAN * size, 20_000)
    each = max(wanted // len(counts) + 1, 100)  # from many utterances, for many voices
    sample, gathered = [], 0
    for utterance in generator.permutation(list(counts)):
        frames = sdc(*features[utterance].read())
        sample.append(frames[generator.permutation(len(frames))[:each]])
        if (gathered := gathered + len(sample[-1])) >= wanted:
            break
    if gathered < gmm.MIN_COUNT * size:
        remedy = (
            "Lower --num-gauss, or add data." if gathered else "Check the VAD settings; run steps/make_mfcc.py again."
        )
        raise LidkitError(
            f"{features.path / 'vad.scp'} marks {distinct} frames as speech: too few for {size} Gaussians. {remedy}"
        )
    models.save(out, Ubm(Cepstra(features.analysis, sdc), gmm.initialize(np.vstack(sample), size, seed)))
    return max(sum(counts.values()) // (EM_PER_GAUSSIAN * size), 1)


def accumulate(model: Path, share: list[StoredFeatures], stride: int, device: str) -> gmm.GmmStatistics:
    ubm = models.load(model, Ubm)
    return ubm.gmm.accumulate((ubm.source.sdc(*stored.read())[::stride] for stored in share), device=device)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sdc-config", type=Path, help="SDC and normalisation options (default: 2-3-7, by utterance)")
    parser.add_argument("--num-gauss", type=script.size, default="auto", help="auto suits the amount of speech")
    parser.add_argument(
        "--num-iters", type=script.positive, default=gmm.ITERATIONS, help="EM passes over all utterances"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the sample and the splits")
    devices.add_option(parser)
    add_job_options(parser)
    parser.add_argument("features", type=Path, help="a data directory with feats.scp and vad.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    features, sdc = FeatureDir.read(args.features), read_conf(args.sdc_config, Sdc)
    settings = {"sdc": sdc, "num_gauss": args.num_gauss, "num_iters": args.num_iters, "seed": args.seed}
    step = Step(args.out, settings, features.files(), args.cmd, args.nj)
    if step.is_current():
        return

    with step:
        shares = [[features[utterance] for utterance in share] for share in step.shares(list(features.data.utt2spk))]
        first = features, sdc, args.num_gauss, args.seed, em.checkpoint(step, 0)
        stride = step.run("init", initialize, *first, libraries=["scipy.sparse"])

        def improve(iteration: int, model: Path) -> tuple[Ubm, list[float]]:
            tasks = [(model, share, stride, args.device) for share in shares]
            parts = step.map(f"acc.{iteration}", accumulate, tasks, memory=400e6, gpu=devices.is_gpu(args.device))
            statistics = reduce(operator.iadd, parts)
            ubm = models.load(model, Ubm)
            return Ubm(ubm.source, ubm.gmm.update(statistics)), [statistics.objective]

        em.iterate(step, args.num_iters, improve)


if __name__ == "__main__":
    script.run(main)
