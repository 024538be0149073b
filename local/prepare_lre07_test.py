#!/usr/bin/env python3
"""Make a data directory of the LRE07 test set (LDC2009S04), with NIST's dotted labels and nominal durations.

local/prepare_lre07_test.py --key lre07_key.txt /corpora/LDC2009S04 data/lre07_test
"""

from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, lre

NO_KEY = "Download lre07_key.txt from https://www.openslr.org/23/ and name it with --key."


def read(corpus: Path, key: Path | None) -> list[Clip]:
    disc = lre.Disc(corpus)
    key = key or disc.key("l??07*key*.txt", remedy=NO_KEY)
    entries = lre.timed_entries(key, lre.read_key(key, columns=6), column=6)
    return lre.join("LRE07", entries, disc.audio(), published=7530, is_test=True)


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--key", type=Path, help="the answer key, if it is not in CORPUS")
    args = parser.parse_args()
    corpora.write_data_dir(args.out, read(args.corpus, args.key))


if __name__ == "__main__":
    script.run(main)
