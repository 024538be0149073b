#!/usr/bin/env python3
"""Train a back end on labelled vectors, and calibrate it on held-out speakers.

  gaussian   one Gaussian for each language, with a shared covariance
  cosine     LDA and WCCN, then the cosine with each language's mean
  logistic   multiclass logistic regression
  mapping    for vectors of another recogniser's log-probabilities: which of its languages stand for each of ours

OUT/final.json is the back end. OUT/dev/scores.tsv has the held-out scores that fusion is trained on.

Example:
    steps/train_backend.py --type gaussian --dev exp/vectors/w20/dev exp/vectors/w20/train exp/backends/w20_gaussian
"""

from lidkit import script
from lidkit.recipe import backends as backend


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--type", choices=backend.CLASSIC, default="gaussian", help="see above")
    backend.add_arguments_for_one(parser)
    args = parser.parse_args()
    backend.train({args.out: backend.Plan.classic(args.type, args.train_on)}, args.train, args.dev, args)


if __name__ == "__main__":
    script.run(main)
