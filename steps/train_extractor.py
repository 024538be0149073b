#!/usr/bin/env python3
"""Train the total-variability matrix by EM with minimum divergence, on whole utterances.

A long utterance, such as a whole call, counts as several of up to four minutes; in a small corpus, of down to
20 s. OUT/final.json holds the UBM too, and is all that steps/extract_ivectors.py needs.

Example:
    steps/train_extractor.py --ivector-dim 200 --nj 4 exp/ubm/w20 exp/mfcc/train/w20 exp/extractor/w20
"""

import logging
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from lidkit import devices, script, sizes
from lidkit.errors import LidkitError
from lidkit.extractor import Extractor
from lidkit.io import models
from lidkit.io.features import FeatureDir, Stored
from lidkit.io.files import atomic
from lidkit.io.segments import originals
from lidkit.io.tables import read_list
from lidkit.ivector import Accumulators, TotalVariability
from lidkit.jobs import em
from lidkit.jobs.freshness import digest
from lidkit.jobs.memory import memory_limit, parse_size
from lidkit.jobs.step import Step, add_job_options
from lidkit.ubm import Ubm

log = logging.getLogger("lidkit")


def store_statistics(ubm: Ubm, share: list[Stored], longest: int, out: Path, device: str) -> int:
    """Write the statistics that every iteration reads again. Returns the number of pieces with speech."""
    with atomic(out) as temporary, temporary.open("wb") as file:
        count = 0
        for stored in share:
            cepstra, speech = stored.read()
            pieces = math.ceil(len(cepstra) / longest) or 1
            for piece in zip(np.array_split(cepstra, pieces), np.array_split(speech, pieces), strict=True):
                if (statistics := ubm.statistics(*piece, device)).any():
                    file.write(statistics.tobytes())
                    count += 1
    return count


def accumulate(model: Path, statistics: Path, device: str) -> Accumulators:
    variability = models.load(model, Extractor).variability
    gaussians, dim, _ = variability.loadings.shape

    def batches() -> Iterator[np.ndarray]:
        with statistics.open("rb") as file:
            while len(values := np.fromfile(file, np.float32, sizes.BATCH * gaussians * (1 + dim))):
                yield values.reshape(-1, gaussians, 1 + dim)

    return variability.accumulate(batches(), device)


def update(model: Path, parts: Iterable[Accumulators], out: Path, ridge: float, device: str) -> float:
    total, extractor = em.total(parts), models.load(model, Extractor)
    models.save(out, Extractor(extractor.ubm, extractor.variability.update(total, ridge, device)))
    return total.objective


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
    model = args.ubm / models.FINAL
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
        files = [step.scratch / f"statistics.{job}" for job in range(len(shares))]
        tasks = [(ubm, share, longest, file, args.device) for share, file in zip(shares, files, strict=True)]
        if not sum(step.map("statistics", store_statistics, tasks, memory=400e6, gpu=gpu)):
            raise LidkitError(f"{args.features / 'vad.scp'} marks no speech. Run steps/make_mfcc.py again.")
        if not em.checkpoint(step, 0).exists():
            start = TotalVariability.random((*ubm.gmm.means.shape, rank), args.seed, args.posterior_scale)
            models.save(em.checkpoint(step, 0), Extractor(ubm, start))

        def improve(iteration: int, model: Path, improved: Path) -> float:
            parts = step.map(f"acc.{iteration}", accumulate, [(model, f, args.device) for f in files], memory, gpu)
            return step.run(
                f"update.{iteration}", update, model, parts, improved, args.ridge, args.device, memory=memory, gpu=gpu
            )

        em.iterate(step, args.num_iters, improve)


if __name__ == "__main__":
    script.run(main)
