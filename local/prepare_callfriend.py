#!/usr/bin/env python3
"""Make a data directory of one CallFriend corpus. A side is a recording, and the call is its speaker.

The catalogue number gives the language and dialect. It is taken from the folder's name unless you give it.

    local/prepare_callfriend.py /corpora/LDC96S55 data/callfriend_mandarin
"""

from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, lre
from lidkit.errors import LidkitError

LABELS = {
    "LDC96S46": "english.american.general",
    "LDC96S47": "english.american.southern",
    "LDC96S48": "french.canadian",
    "LDC96S49": "arabic.egyptian",
    "LDC96S50": "farsi",
    "LDC96S51": "german",
    "LDC96S52": "hindi",
    "LDC96S53": "japanese",
    "LDC96S54": "korean",
    "LDC96S55": "mandarin.mainland",
    "LDC96S56": "mandarin.taiwan",
    "LDC96S57": "spanish.caribbean",
    "LDC96S58": "spanish.noncaribbean",
    "LDC96S59": "tamil",
    "LDC96S60": "vietnamese",
    "LDC2014S01": "farsi",
}


def read(corpus: Path, number: str) -> list[Clip]:
    clips = []
    for path in lre.Disc(corpus).audio():
        name = f"{number}-{path.stem}".lower()
        clips += lre.sides(name, path, LABELS[number], lre.call_id("callfriend", path.stem))
    return clips


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--number", type=str.upper, choices=LABELS, metavar="LDC96S..", help="catalogue number")
    args = parser.parse_args()
    number = args.number or lre.catalogue_number(args.corpus)
    if number not in LABELS:
        raise LidkitError(f"{args.corpus} is not named after a CallFriend catalogue number. Give it with --number.")
    corpora.write_data_dir(args.out, read(args.corpus, number))


if __name__ == "__main__":
    script.run(main)
