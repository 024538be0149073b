#!/usr/bin/env python3
"""Copy part of a data directory. Options that are given together narrow the choice in turn.

Example:
    utils/subset_data_dir.py --languages "de fr" data/all data/de_fr
    utils/subset_data_dir.py --speaker-share 0.2 --rest data/train data/all data/dev
"""

import logging
from collections.abc import Collection
from pathlib import Path

from lidkit import script
from lidkit.data.split import hold_out
from lidkit.errors import LidkitError, some
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import copy_notes
from lidkit.io.tables import read_keys


def narrowed(data: DataDir, labels: dict[str, str], wanted: Collection[str], kind: str) -> set[str]:
    """The utterances whose label is wanted."""
    known, wanted = set(labels.values()), set(wanted)
    if unknown := sorted(wanted - known):
        raise LidkitError(f"{data.path} has no {kind} {some(unknown)}. It has {some(sorted(known), 30)}.")
    return {utterance for utterance, label in labels.items() if label in wanted}


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("out", type=Path, help="the directory to write")
    parser.add_argument("--utt-list", type=Path, metavar="FILE", help="utterances, in the first column")
    parser.add_argument("--spk-list", type=Path, metavar="FILE", help="speakers, in the first column")
    parser.add_argument("--languages", metavar="CODES", help="languages, with spaces or commas between")
    parser.add_argument(
        "--speaker-share",
        type=float,
        metavar="SHARE",
        help="random speakers, with this share of each language",
    )
    parser.add_argument("--seed", type=int, default=0, help="for --speaker-share")
    parser.add_argument("--rest", type=Path, metavar="DIR", help="also write the other utterances, here")
    args = parser.parse_args()
    share = args.speaker_share
    if share is not None and not 0 < share < 1:
        parser.error(f"--speaker-share must lie between 0 and 1, as 0.2 does, not {share:g}")
    if not (args.utt_list or args.spk_list or args.languages or share):
        parser.error("give --utt-list, --spk-list, --languages or --speaker-share")
    folders = [folder.resolve() for folder in (args.data, args.out, args.rest) if folder]
    if len(set(folders)) < len(folders):
        parser.error("the input and each output must be different folders")

    data = DataDir.read(args.data, needs=["utt2lang"] if args.languages or share else [])
    chosen = set(data.subset(read_keys(args.utt_list)).utt2spk if args.utt_list else data.utt2spk)
    if args.spk_list:
        chosen &= narrowed(data, data.utt2spk, read_keys(args.spk_list), "speaker")
    if args.languages:
        chosen &= narrowed(data, data.utt2lang, args.languages.replace(",", " ").split(), "language")
    if share:
        pool = data.subset(chosen).utt2spk
        chosen = hold_out(pool, data.utt2lang, share, args.seed)
        if both := {pool[key] for key in chosen} & {pool[key] for key in pool.keys() - chosen}:
            notice = "on both sides, as the only speaker of a language: %s"
            logging.getLogger("lidkit").warning(notice, some(sorted(both)))

    outputs = {args.out: chosen} | ({args.rest: data.utt2spk.keys() - chosen} if args.rest else {})
    if empty := [folder for folder, utterances in outputs.items() if not utterances]:
        raise LidkitError(f"{empty[0]} would have no utterances, so nothing was written.")
    for folder, utterances in outputs.items():
        part = data.subset(utterances)
        part.write(folder)
        copy_notes([args.data], folder)
        print(f"{folder}: {part.summary()}")


if __name__ == "__main__":
    script.run(main)
