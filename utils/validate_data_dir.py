#!/usr/bin/env python3
"""Check a Kaldi data directory, and name the file and line of each fault. Changes nothing.

A directory that is valid here passes Kaldi's utils/validate_data_dir.sh --no-text --no-feats, with --no-wav if it
has no wav.scp. lidkit's own steps are more lenient.

Example:
    utils/validate_data_dir.py data/train
    utils/validate_data_dir.py --needs "feats.scp vad.scp" data/unlabelled
"""

import logging
import shlex
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io.kaldi import repair, validate


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("--needs", default="utt2lang", metavar="FILES", help="the files that must exist")
    parser.add_argument("--no-spk-sort", action="store_true", help="allow ids that do not sort by speaker")
    args = parser.parse_args()

    data, faults = validate(args.data, args.needs.split(), not args.no_spk_sort)
    for fault in faults:
        logging.getLogger("lidkit").error(fault)
    if faults:
        repair(args.data)  # which says so if there is nothing to keep, and writes nothing
        remedy = f"utils/fix_data_dir.py {shlex.quote(str(args.data))}"
        raise LidkitError(f"{args.data} is not valid. Correct it, or sort it and keep what is complete with: {remedy}")
    print(f"{args.data} is valid: {data.summary()}")


if __name__ == "__main__":
    script.run(main)
