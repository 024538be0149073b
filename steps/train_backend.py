#!/usr/bin/env python3
"""Train a back end on labelled vectors, and calibrate it on held-out speakers.

The types are those of lidkit/backends/registry.py, and docs/methods.md describes them.
OUT/final.json is the back end. OUT/dev/scores.tsv has the held-out scores that fusion is trained on.

Example:
    steps/train_backend.py --type gaussian --dev exp/vectors/w20/dev exp/vectors/w20/train exp/backends/w20_gaussian
"""

from lidkit import script
from lidkit.backends.registry import BACKENDS
from lidkit.recipe import backend_steps


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--type", choices=BACKENDS, default="gaussian", help="the back end")
    backend_steps.add_arguments_for_one(parser)
    args = parser.parse_args()
    backend_steps.train({args.out: backend_steps.BackendSpec.of(args.type, args)}, args.train, args.dev, args)


if __name__ == "__main__":
    script.run(main)
