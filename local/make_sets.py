#!/usr/bin/env python3
"""Make the training, development and test sets, and say what would make their results misleading.

The input is one data directory to divide by speaker, or a training and a test directory. Development speakers,
for calibration, are held out of training unless --dev gives others. OUT gets the three directories, the list of
target languages, and `notes`, which the results repeat.

Example:
    local/make_sets.py --prepared data/corpus data/sets
    local/make_sets.py --train data/train --test data/test data/sets
"""

import logging
from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora.clips import prepared_parts
from lidkit.data.sets import SETS, make_sets
from lidkit.errors import LidkitError
from lidkit.io.tables import read_language_map

log = logging.getLogger("lidkit")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--prepared", type=Path, help="what a preparation script wrote: all, or train, test and dev")
    for name in SETS:
        parser.add_argument(f"--{name}", type=Path, help="a data directory with utt2lang, and any audio")
    parser.add_argument("--targets", default="", help="the target languages (default: TRAIN/targets, or all)")
    parser.add_argument("--language-map", type=Path, help="lines of 'label, the label to use instead'")
    parser.add_argument("--test-share", type=float, default=0.25, help="of a directory that is divided")
    parser.add_argument("--dev-share", type=float, default=0.2, help="of the training data")
    parser.add_argument("--perturbations", default="", help="training copies: any of speedFACTOR, noise, reverb")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of speakers")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    folders = prepared_parts(args.prepared) if args.prepared else {}
    folders |= {name: folder for name in SETS if (folder := getattr(args, name))}
    for folder in folders.values():
        if folder.resolve() in [(args.out / name).resolve() for name in SETS]:
            raise LidkitError(f"{folder} would be overwritten. Keep your own directories elsewhere.")
    renamed = read_language_map(args.language_map)
    sets = make_sets(folders, corpora.names(args.targets), renamed, args.test_share, args.dev_share, args.seed)
    sets.write(args.out, args.perturbations.split())
    for name, data in sets.parts.items():
        log.info(f"{name}: {len(data.utt2spk)} utterances from {len(set(data.utt2spk.values()))} speakers")
    for note in sets.notes:
        log.warning(note)


if __name__ == "__main__":
    script.run(main)
