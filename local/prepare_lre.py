#!/usr/bin/env python3
"""Make OUT/train and OUT/test for NIST's 2007 or 2009 evaluation, from the corpora that you own.

Each corpus is a folder below CORPUS whose name holds its catalogue number. Only the test set is required.

    test       LDC2009S04 (2007) or LDC2014S06 (2009)
    training   LDC96S46 to LDC96S60 and LDC2014S01 (CallFriend), LDC2006S31 (LRE96 and LRE03),
               LDC2008S05 (LRE05), LDC2009S05 (LRE07 supplement), and any manifests given with --list

    local/prepare_lre.py --year 07 --key lre07_key.txt /corpora/LDC data/corpus
    local/prepare_lre.py --year 09 --list voa.csv /corpora/LDC data/corpus
"""

import logging
from pathlib import Path

import prepare_callfriend
import prepare_lre03
import prepare_lre05
import prepare_lre07_test
import prepare_lre07_train
import prepare_lre09_test
import prepare_lre96

from lidkit import corpora, script
from lidkit.corpora import Clip, lre, write_corpus
from lidkit.corpora.manifest import read_manifest
from lidkit.errors import LidkitError
from lidkit.io.tables import read_list

log = logging.getLogger("lidkit")
TABLES = Path(__file__).resolve().parent.parent / "conf" / "languages"
TEST_SETS = {"07": "LDC2009S04", "09": "LDC2014S06"}
READERS = {
    "LDC2006S31": prepare_lre03.read,
    "LDC2008S05": prepare_lre05.read,
    "LDC2009S05": prepare_lre07_train.read,
}
TRAINING_SETS = [*prepare_callfriend.LABELS, *READERS]


def read_training(discs: dict[str, Path], labels: lre.LabelTable) -> list[Clip]:
    clips: list[Clip] = []
    for number in sorted(discs.keys() & prepare_callfriend.LABELS):
        clips += labels.apply(prepare_callfriend.read(discs[number], number), number)
    if "LDC2006S31" in discs:
        # LRE96 was cut from CallFriend, and its keys do not say from which calls. Beside those calls it adds
        # little, and it would put their audio on both sides of the development split.
        whole = {clip.language for clip in clips}
        cuts = labels.apply(prepare_lre96.read(discs["LDC2006S31"]), "LRE96")
        clips += [clip for clip in cuts if clip.language not in whole]
        if repeated := sorted(whole & {clip.language for clip in cuts}):
            log.info(f"LRE96: left out {' '.join(repeated)}, whose CallFriend calls hold the same audio")
    for number in sorted(discs.keys() & READERS):
        clips += labels.apply(READERS[number](discs[number]), number)
    return clips


def read_lists(manifests: list[Path], labels: lre.LabelTable, test: list[Clip]) -> list[Clip]:
    tested = {clip.path.resolve() for clip in test} if manifests else set()
    clips = []
    for manifest in manifests:
        for clip in labels.apply(read_manifest(manifest), str(manifest)):
            if clip.path.resolve() in tested:
                raise LidkitError(f"{manifest} lists {clip.path}, which is in the test set. Remove such rows.")
            clips.append(clip._replace(name=str(clip.path)))  # two lists may use the same relative path
    return clips


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--year", choices=TEST_SETS, required=True)
    parser.add_argument("--key", type=Path, help="the test set's answer key, if it is not with the audio")
    parser.add_argument("--duration-column", type=script.positive, help="the 2009 key's column of 3, 10 and 30")
    parser.add_argument("--list", type=Path, action="append", default=[], help="a manifest of more training audio")
    args = parser.parse_args()

    discs = lre.find_discs(args.corpus, [TEST_SETS[args.year], *TRAINING_SETS])
    if not (test_disc := discs.get(TEST_SETS[args.year])):
        raise LidkitError(f"{args.corpus} has no folder named {TEST_SETS[args.year]}. Link the test set there.")
    if args.year == "07":
        test = prepare_lre07_test.read(test_disc, args.key)
    else:
        test = prepare_lre09_test.read(test_disc, args.key, args.duration_column)
    labels = lre.LabelTable(TABLES / "lre_labels.txt", f"lre{args.year}")
    test = labels.apply(test, "the test key", keep_all=True)
    train = read_training(discs, labels) + read_lists(args.list, labels, test)

    official = set(read_list(TABLES / f"lre{args.year}_targets.txt"))
    targets = official & {clip.language for clip in train}
    if len(targets) < 2:
        raise LidkitError(
            f"{args.corpus} has training data for {len(targets)} of the {len(official)} targets. "
            "Add corpora (see --help), or list your own audio with --list."
        )
    if lacking := official - targets:
        log.warning(
            f"no training data for {len(lacking)} of the {len(official)} targets: "
            f"{' '.join(sorted(lacking))}. Their {sum(clip.language in lacking for clip in test)} test "
            "segments count as out-of-set, so the results are not comparable with published ones."
        )
    write_corpus(args.out, {"train": train, "test": test}, targets)


if __name__ == "__main__":
    script.run(main)
