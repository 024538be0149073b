#!/usr/bin/env python3
"""Write a table of calibrated log-likelihoods in NIST's trial format: a line for each target and segment.

    2007         General_LR Thai closed-set seg00001 T 2.310000
    2009         closed-set thai seg00001 T 2.310000
    with --key   general_lr thai closed_set seg00001 t 2.310000 thai

The score is the detection log-likelihood ratio, and the decision is T where it is above 0. The open-set
condition needs a table with the column `out`. With --key, OUT is a folder, and gets the two files that NIST's
2007 scorer reads.

    local/export_nist.py --year 07 --condition open-set scores.tsv lre07_open.txt
    local/export_nist.py --key data/test/utt2lang scores.tsv nist
    perl score_lre07.v01d.pl -t nist/targets -n nist/nontargets
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.evaluation import nist, scoring
from lidkit.io import files, owned
from lidkit.io.datadir.origins import duration_of
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_labels, read_language_map


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--year", choices=["07", "09"], default="07", help="whose format to write")
    parser.add_argument("--condition", choices=["closed-set", "open-set"], default="closed-set", help="the task")
    parser.add_argument("--key", type=Path, metavar="UTT2LANG", help="write for the 2007 scorer, with these answers")
    parser.add_argument("--utt2condition", type=Path, help="with --key: add a folder for each duration")
    parser.add_argument("--language-map", type=Path, help="with --key: lines of 'label, NIST's name for it'")
    parser.add_argument("scores", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    if (args.utt2condition or args.language_map) and not args.key:
        parser.error("--utt2condition and --language-map need --key")
    if args.key and args.year != "07":
        parser.error("--key writes for the 2007 scorer, so it does not go with --year 09")
    table = ScoreTable.read(args.scores)
    open_set = args.condition == "open-set"
    if open_set and table.out is None:
        raise LidkitError(f"{args.scores} has no column 'out', so it gives only the closed-set condition")
    if args.out.exists() and args.out.samefile(args.scores):
        raise LidkitError(f"{args.out} is the score table itself. Name another file to write.")
    if not args.key:
        with files.atomic(args.out) as temporary, temporary.open("w", encoding="utf-8") as trials:
            trials.writelines(nist.submission(table, args.year, open_set))
        return

    key, names = scoring.read_key(args.key), read_language_map(args.language_map)
    keys = {args.out: key}
    for segment, condition in (read_labels(args.utt2condition) if args.utt2condition else {}).items():
        if segment in key and duration_of(condition):
            keys.setdefault(args.out / condition, {})[segment] = key[segment]
    for folder, answers in keys.items():
        for name, text in nist.scorer_input(table, answers, open_set, names).items():
            owned.publish_text(folder / name, text)


if __name__ == "__main__":
    script.run(main)
