#!/usr/bin/env python3
"""Repair a Kaldi data directory: sort it, keep the utterances that are complete, and list the others.

Segments that end at -1 get their times, from the audio. The old tables go to DATA/.backup. If no utterance
is complete, nothing is changed.

Example:
    utils/fix_data_dir.py data/train
"""

from pathlib import Path

from lidkit import script
from lidkit.io.kaldi import repair, rewrite, with_ends


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("data", type=Path, help="the data directory")
    args = parser.parse_args()

    data, dropped = repair(args.data)
    if not rewrite(with_ends(data), args.data):
        print(f"{args.data} needs no repair: {data.summary()}")
        return
    for utterance, reason in dropped.items():
        print(f"dropped {utterance}: {reason}")
    print(f"{args.data}: dropped {len(dropped)} and kept {data.summary()}")
    print(f"The old tables are in {args.data / '.backup'}")


if __name__ == "__main__":
    script.run(main)
