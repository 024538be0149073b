#!/usr/bin/env python3
"""steps/extract_vectors.py for a pretrained encoder, with its front ends side by side: OUT/pretrained and so on.

Example:
    steps/extract_embeddings.py --nj 4 exp/extractor/pretrained data/sets/test exp/embeddings/test
"""

from extract_vectors import arguments

from lidkit import script
from lidkit.frontends.pretrained.encoder import LAYERS
from lidkit.recipe import extraction


def main() -> None:
    args = arguments(__doc__)
    outs = {file: args.out / name for name, file in extraction.stored_front_ends(args.extractor).items()}
    extraction.extract(outs | {next(iter(outs)): args.out / LAYERS}, args)


if __name__ == "__main__":
    script.run(main)
