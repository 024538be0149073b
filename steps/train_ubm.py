#!/usr/bin/env python3
"""Train a diagonal-covariance universal background model on the speech frames of a feature directory.

The mixture is grown by splitting and stepwise EM, on a sample, in one job. With a number for --num-iters, jobs share
that many passes of full EM, as in the papers. The model, OUT/final.json, remembers how its features were made, so later
steps need no feature options.

Example:
    steps/train_ubm.py --sdc-config conf/sdc.conf --num-gauss 256 exp/mfcc/train/w20 exp/ubm/w20
"""

from pathlib import Path

from lidkit import script
from lidkit.features.sdc import Sdc
from lidkit.frontends import devices
from lidkit.io.conf import read_conf
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe.feature_dirs import FeatureDir
from lidkit.recipe.ubm import UbmTraining


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sdc-config", type=Path, help="SDC and normalisation options (default: 2-3-7, by utterance)")
    parser.add_argument("--num-gauss", type=script.size, default="auto", help="auto suits the amount of speech")
    parser.add_argument("--num-iters", type=script.size, default="auto", help="passes of full EM; the papers have 4")
    parser.add_argument("--seed", type=int, default=0, help="for the sample and the splits")
    devices.add_option(parser)
    add_job_options(parser)
    parser.add_argument("features", type=Path, help="a data directory with feats.scp and vad.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    features = FeatureDir.read(args.features)
    training = UbmTraining(read_conf(args.sdc_config, Sdc), args.num_gauss, args.num_iters, args.seed)
    step = Step(args.out, vars(training), features.files(), args.cmd, args.nj)
    if not step.is_current():
        training.run(step, features, args.device)


if __name__ == "__main__":
    script.run(main)
