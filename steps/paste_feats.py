#!/usr/bin/env python3
"""Fuse several windows' cepstra into one feature directory: side by side, then reduced by PCA, cepstrum by cepstrum.

Diagonal Gaussians cannot model near copies of a cepstrum, hence the PCA. It is fitted on the speech frames of these
features and saved as OUT/final.json; give that folder as --transform for the other sets. The speech decisions are
those of the first feature directory.

Example:
    steps/paste_feats.py exp/mfcc/train/w{20,10,30} exp/pasted/train
    steps/paste_feats.py --transform exp/pasted/train exp/mfcc/test/w{20,10,30} exp/pasted/test
"""

from pathlib import Path

from lidkit import script
from lidkit.backends.layers import Affine
from lidkit.experiments import pasting
from lidkit.io import models
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe.feature_dirs import FeatureDir


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--transform", type=Path, help="the OUT of the training set (default: fit the PCA here)")
    parser.add_argument(
        "--dim", type=script.size, default="auto", help="values kept; auto is as many as one window has"
    )
    add_job_options(parser)
    parser.add_argument("features", type=Path, nargs="+", help="each window's feature directory, in a fixed order")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    windows = [FeatureDir.read(path) for path in args.features]
    transform = [args.transform / models.FINAL] if args.transform else []
    settings = {"dim": args.dim, "order": [path.resolve() for path in args.features]}
    step = Step(args.out, settings, transform + [path for one in windows for path in one.files()], args.cmd, args.nj)
    if not step.is_current():
        with step:
            pasting.run(step, windows, models.load(transform[0], Affine) if transform else None, args.dim)


if __name__ == "__main__":
    script.run(main)
