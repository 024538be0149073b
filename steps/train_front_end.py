#!/usr/bin/env python3
"""Join a source of frames and a pooling, both from lidkit/frontends/registry.py, into a front end.

The pooling is fitted to a sample of the training segments. OUT/final.json is all that steps/extract_vectors.py needs.

Example:
    steps/train_front_end.py --cuts exp/cuts/train mfcc moments data/sets/train exp/extractor/mfcc-moments
"""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from lidkit import script
from lidkit.frontends import devices
from lidkit.frontends.protocol import MAIN, Frames, FrontEnd, Source
from lidkit.frontends.registry import POOLINGS, SOURCES
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.recipe import sampling
from lidkit.recipe.shards import AudioShare


def listen(source: Source, share: AudioShare, device: str) -> dict[str, Frames]:
    return {name: streams[MAIN] for name, streams in share.first_pieces(source, device)}


def train(
    source: Source, pooling: str, seed: int, chosen: DataDir, heard: Iterable[dict[str, Frames]], out: Path
) -> None:
    sample = list(sampling.gather(heard, chosen).values())
    models.save(out, FrontEnd(source, resolve_name(POOLINGS[pooling])(sample, seed)))


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the pooling's start")
    sampling.add_options(parser, segments=2000)
    parser.add_argument("source", choices=SOURCES)
    parser.add_argument("pooling", choices=POOLINGS)
    parser.add_argument("data", type=Path, help="a data directory with wav.scp and utt2lang")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    source = resolve_name(SOURCES[args.source])(sampling.rate(args))
    step, data, chosen = sampling.plan(args, {"source": source, "pooling": args.pooling, "seed": args.seed})
    if not step.is_current():
        with step:
            tasks = [(source, share, args.device) for share in AudioShare.divide(step, data, chosen)]
            heard = step.map("sample", listen, tasks, 1e9 + source.memory(), devices.is_gpu(args.device))
            step.run(
                "train", train, source, args.pooling, args.seed, chosen, heard, step.staged(models.FINAL), memory=2e9
            )


if __name__ == "__main__":
    script.run(main)
