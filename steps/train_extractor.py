#!/usr/bin/env python3
"""Train the total-variability matrix by EM with minimum divergence, on whole utterances.

A long utterance, such as a whole call, counts as several of up to four minutes; in a small corpus, of down to
20 s. OUT/final.json holds the UBM too, and is all that steps/extract_ivectors.py needs.

Example:
    steps/train_extractor.py --ivector-dim 200 --nj 4 exp/ubm/w20 exp/mfcc/train/w20 exp/extractor/w20
"""

import itertools
import logging
import math
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.ivector import sizes
from lidkit.frontends.ivector import variability as ivector
from lidkit.frontends.ivector.extractor import Extractor
from lidkit.frontends.ivector.ubm import Ubm
from lidkit.frontends.ivector.variability import Accumulators, TotalVariability
from lidkit.io import models
from lidkit.io.datadir.origins import originals
from lidkit.io.tables import read_list
from lidkit.jobs import em
from lidkit.jobs.freshness import digest
from lidkit.jobs.runners.memory import memory_limit, parse_size
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import statistics
from lidkit.recipe.features import FeatureDir
from lidkit.recipe.statistics import Statistics

log = logging.getLogger("lidkit")


def accumulate(model: Path, share: Statistics, device: str) -> Accumulators:
    extractor = models.load(model, Extractor)
    return extractor.variability.accumulate(share.batches(extractor.ubm, device), device)


def update(results: Iterable[Accumulators], gaussians: range, ridge: float, device: str) -> tuple[np.ndarray, float]:
    """Some Gaussians' new loadings, and the objective. Only their part of each job's accumulators is read."""
    parts = list(results)
    return ivector.maximize(parts, gaussians, ridge, device), ivector.objective(parts)


def iterate_alone(
    model: Path, share: Statistics, most: int, ridge: float, device: str
) -> tuple[np.ndarray, list[float]]:
    """A lone job has nobody to pass accumulators to, so it does whole iterations until a checkpoint is due."""
    deadline, objectives = time.monotonic() + em.QUIET_SECONDS, list[float]()
    extractor = models.load(model, Extractor)
    while len(objectives) < most and (not objectives or time.monotonic() < deadline):
        total = extractor.variability.accumulate(share.batches(extractor.ubm, device), device)
        loadings, objective = update([total], range(len(total.second)), ridge, device)
        del total  # before the next is made
        extractor = Extractor(extractor.ubm, TotalVariability(loadings, extractor.variability.posterior_scale))
        objectives.append(objective)
    return loadings, objectives


def require_memory(ubm: Ubm, rank: int, limit: float) -> float:
    """The bytes that a job needs. Refuses now, and not hours in, if that is over the limit."""
    gaussians, dim = ubm.gmm.means.shape
    needed = sizes.training_bytes(gaussians, dim, rank)
    if needed > limit:
        fitting = [r for r in range(10, rank, 10) if sizes.training_bytes(gaussians, dim, r) <= limit]
        remedy = f"--ivector-dim {fitting[-1]} would fit" if fitting else "Use fewer Gaussians"
        raise LidkitError(
            f"{gaussians} Gaussians and {rank} dimensions need about {needed / 2**30:.1f} GB of memory a job, and "
            f"the limit is {limit / 2**30:.1f} GB. {remedy}; or raise --max-memory if jobs may have more."
        )
    return needed


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--ivector-dim", type=script.size, default="auto", help="auto suits the amount of data")
    parser.add_argument("--num-iters", type=script.positive, default=5, help="EM iterations")
    parser.add_argument("--targets", type=Path, help="a list of the languages to train on (default: all)")
    parser.add_argument("--max-memory", default="", help="a job's limit, such as 4G (default: this machine's)")
    parser.add_argument("--max-disk", default="8G", help="for statistics; each iteration makes the rest afresh")
    parser.add_argument("--seed", type=int, default=0, help="for the first matrix")
    parser.add_argument(
        "--posterior-scale", type=float, default=0.3, help="what a frame counts for; 1 is the textbook's"
    )
    parser.add_argument(
        "--ridge", type=float, default=1000, help="frames that shrink each Gaussian; 0 is the textbook's"
    )
    devices.add_option(parser)
    add_job_options(parser)
    parser.add_argument("ubm", type=Path, help="the folder that steps/train_ubm.py wrote")
    parser.add_argument("features", type=Path, help="a data directory with feats.scp and vad.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    if not (0 < args.posterior_scale <= 1 and args.ridge >= 0):
        raise LidkitError("--posterior-scale must be above 0 and at most 1, and --ridge 0 or more.")
    model, room = args.ubm / models.FINAL, parse_size(args.max_disk)
    ubm, features = models.load(model, Ubm), FeatureDir.read(args.features)
    features.require_match(ubm, model)
    data = features.data
    if args.targets:
        targets = set(read_list(args.targets))
        data = data.subset(utterance for utterance, language in data.utt2lang.items() if language in targets)
        if not data.utt2spk:
            raise LidkitError(f"{args.features / 'utt2lang'} has none of the languages in {args.targets}.")
    settings = {name: getattr(args, name) for name in ("ivector_dim", "num_iters", "posterior_scale", "ridge", "seed")}
    settings["utterances"] = digest(list(data.utt2spk))
    step = Step(args.out, settings, [model, *features.files()], args.cmd, args.nj)
    if step.is_current():
        return

    lengths = [len(features[utterance].speech()) for utterance in originals(data)]
    longest, rank = sizes.piece_frames(sum(lengths)), args.ivector_dim
    if rank is None:
        count = sum(math.ceil(length / longest) for length in lengths)
        rank = sizes.rank_for(count, len(data.utt2spk) / len(lengths), ubm.gmm.means.size)
        log.info(f"chose {rank} dimensions for {count} utterances")
    memory = require_memory(ubm, rank, parse_size(args.max_memory) if args.max_memory else memory_limit())

    with step:
        gpu = devices.is_gpu(args.device)
        shares = [[features[utterance] for utterance in share] for share in step.shares(list(data.utt2spk))]
        tasks = [
            (ubm, share, longest, step.scratch / f"statistics.{job}", room / len(shares), args.device)
            for job, share in enumerate(shares)
        ]
        step.shared.append((step.scratch, "statistics.*"))
        stored = list(step.map("statistics", statistics.store, tasks, 400e6, gpu, devices.LIBRARIES))
        if not any(share.count for share in stored):
            raise LidkitError(f"{args.features / 'vad.scp'} marks no speech. Run steps/make_mfcc.py again.")
        if not em.checkpoint(step, 0).exists():
            shape = (*ubm.gmm.means.shape, rank)
            models.save(
                em.checkpoint(step, 0), Extractor(ubm, TotalVariability.random(shape, args.seed, args.posterior_scale))
            )
        edges = np.linspace(0, len(ubm.gmm.weights), len(shares) + 1).astype(int)
        ranges = [range(*ends) for ends in itertools.pairwise(edges)]

        def improve(iteration: int, model: Path) -> tuple[Extractor, list[float]]:
            name, options = f"acc.{iteration}", (args.ridge * args.posterior_scale, args.device)
            if len(stored) == 1:
                task = model, stored[0], args.num_iters - iteration + 1, *options
                loadings, objectives = step.run(name, iterate_alone, *task, memory=memory, gpu=gpu)
            else:
                parts = step.map(name, accumulate, [(model, share, args.device) for share in stored], memory, gpu)
                updates = step.map(f"update.{iteration}", update, [(parts, r, *options) for r in ranges], memory, gpu)
                pieces, (objective, *_) = zip(*updates, strict=True)
                loadings, objectives = np.concatenate(pieces), [objective]
            return Extractor(ubm, TotalVariability(loadings, args.posterior_scale)), objectives

        em.iterate(step, args.num_iters, improve)


if __name__ == "__main__":
    script.run(main)
