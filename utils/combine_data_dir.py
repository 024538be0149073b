#!/usr/bin/env python3
"""Join data directories. An id that is in several of them must mean the same in each.

Example:
    utils/combine_data_dir.py data/train data/callfriend data/lre03
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import copy_notes, table_names
from lidkit.io.kaldi import with_ends


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("out", type=Path, help="the directory to write")
    parser.add_argument("data", type=Path, nargs="+", help="the directories to join")
    parser.add_argument("--overwrite", action="store_true", help="replace utterances that only OUT has")
    args = parser.parse_args()

    combined = DataDir.combine(DataDir.read(folder, needs=()) for folder in args.data)
    # A forgotten OUT would make the first input the output.
    if args.out.is_dir() and table_names(args.out) and not args.overwrite:
        old = DataDir.read(args.out, needs=())
        if not old.utt2spk.keys() <= combined.utt2spk.keys():
            raise LidkitError(
                f"{args.out} is the output, and holds utterances that would be lost. "
                "Name a new folder first, or give --overwrite."
            )
    with_ends(combined).write(args.out)
    copy_notes(args.data, args.out)
    print(f"{args.out}: {combined.summary()}")


if __name__ == "__main__":
    script.run(main)
