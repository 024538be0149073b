#!/usr/bin/env python3
"""Train the total-variability matrix by EM with minimum divergence, on whole utterances.

It starts from the principal components of a sample, and takes the iterations that the amount of speech repays. With a
number for --num-iters, it starts from noise as the papers do.

A long utterance, such as a whole call, counts as several of up to four minutes; in a small corpus, of down to
20 s. OUT/final.json holds the UBM too, and is all that steps/extract_vectors.py needs.

Example:
    steps/train_extractor.py --ivector-dim 200 --nj 4 exp/ubm/w20 exp/mfcc/train/w20 exp/extractor/w20
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.ivector.pooling import Ubm
from lidkit.frontends.ivector.variability import POSTERIOR_SCALE, RIDGE
from lidkit.io import models
from lidkit.jobs.freshness import digest
from lidkit.jobs.runners.machine import memory_limit, parse_size
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe.extractor import Training
from lidkit.recipe.feature_dirs import FeatureDir
from lidkit.recipe.shards import choose_segments


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--ivector-dim", type=script.size, default="auto", help="auto suits the amount of data")
    parser.add_argument("--num-iters", type=script.size, default="auto", help="EM iterations; the papers have 5")
    parser.add_argument("--targets", type=Path, help="a list of the languages to train on (default: all)")
    parser.add_argument("--max-memory", default="", help="a job's limit, such as 4G (default: this machine's)")
    parser.add_argument("--max-disk", default="8G", help="for statistics; each iteration makes the rest afresh")
    parser.add_argument("--seed", type=int, default=0, help="for the sample, or the noise")
    parser.add_argument(
        "--posterior-scale", type=float, default=POSTERIOR_SCALE, help="what a frame counts for; 1 is the textbook's"
    )
    parser.add_argument(
        "--ridge", type=float, default=RIDGE, help="frames that shrink each Gaussian; 0 is the textbook's"
    )
    devices.add_option(parser)
    add_job_options(parser)
    parser.add_argument("ubm", type=Path, help="the folder that steps/train_ubm.py wrote")
    parser.add_argument("features", type=Path, help="a data directory with feats.scp and vad.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    if not (0 < args.posterior_scale <= 1 and args.ridge >= 0):
        raise LidkitError("--posterior-scale must be above 0 and at most 1, and --ridge 0 or more.")
    model, features = args.ubm / models.FINAL, FeatureDir.read(args.features)
    ubm, data = models.load(model, Ubm), choose_segments(args.features, args.targets, copies=True)
    features.require_match(ubm.source, ubm.gmm.means.shape[1], model)
    training = Training(args.ivector_dim, args.num_iters, args.posterior_scale, args.ridge, args.seed)
    settings = vars(training) | {"utterances": digest(list(data.utt2spk))}
    step = Step(args.out, settings, [model, *features.files(), args.features / "utt2spk"], args.cmd, args.nj)
    if not step.is_current():
        memory = parse_size(args.max_memory) if args.max_memory else memory_limit()
        training.run(step, ubm, features, data, args.device, memory, parse_size(args.max_disk))


if __name__ == "__main__":
    script.run(main)
