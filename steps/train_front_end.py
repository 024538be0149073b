#!/usr/bin/env python3
"""Join a source of frames and a pooling, both from lidkit/frontends/registry.py, into a front end.

The pooling is fitted to a sample of the training segments. OUT/final.json is all that steps/extract_vectors.py needs.

Example:
    steps/train_front_end.py --cuts exp/cuts/train mfcc moments data/sets/train exp/extractor/mfcc-moments
"""

from pathlib import Path
from pkgutil import resolve_name

from lidkit import script
from lidkit.frontends.registry import POOLINGS, SOURCES, Design
from lidkit.recipe import sampling


def main() -> None:
    parser = script.parser(__doc__)
    sampling.add_options(parser)
    parser.add_argument("source", choices=SOURCES)
    parser.add_argument("pooling", choices=POOLINGS)
    parser.add_argument("data", type=Path, help="a data directory with wav.scp and utt2lang")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    source = resolve_name(SOURCES[args.source])(args.sample_rate or 8000)
    work = sampling.Sampling.of(args, {"source": source, "pooling": args.pooling})
    if not work.step.is_current():
        with work.step:
            work.train(source, {args.out.name: Design(args.source, args.pooling)})


if __name__ == "__main__":
    script.run(main)
