#!/usr/bin/env python3
"""Score vectors with a trained back end. OUT/scores.tsv holds calibrated natural-log likelihoods.

A segment with no speech gets the same score for every language.

Example:
    steps/apply_backend.py exp/backends/w20_gaussian exp/vectors/w20/test exp/scores/w20_gaussian
"""

from pathlib import Path

from lidkit import script
from lidkit.recipe import backend_steps


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("backend", type=Path, help="the folder that the back end's training wrote")
    parser.add_argument("vectors", type=Path, help="a folder with ivector.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    backend_steps.apply({args.backend: args.out}, args.vectors)


if __name__ == "__main__":
    script.run(main)
