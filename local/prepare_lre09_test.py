#!/usr/bin/env python3
"""Make a data directory of the LRE09 test set (LDC2014S06), telephone and broadcast segments alike.

local/prepare_lre09_test.py /corpora/LDC2014S06 data/lre09_test
"""

from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, lre
from lidkit.errors import LidkitError

NO_KEY = "Find NIST_LRE09_segment.key.v0.txt in the corpus's documents and name it with --key."


def find_duration_column(key: Path, rows: list[list[str]]) -> int:
    """The column, counting from 1, that holds only 3, 10 and 30. File lengths do not tell the duration."""
    columns = enumerate(zip(*rows, strict=False), 1)
    found = [number for number, values in columns if all(map(lre.is_duration, values))]
    if len(found) != 1:
        raise LidkitError(
            f"{key}: {len(found)} columns hold only 3, 10 and 30. Name the nominal duration's column with "
            "--duration-column, and begin any header line with #."
        )
    return found[0]


def read(corpus: Path, key: Path | None, duration_column: int | None) -> list[Clip]:
    disc = lre.Disc(corpus)
    key = key or disc.key("*lre09*seg*key*", remedy=NO_KEY)
    rows = lre.read_key(key, columns=max(3, duration_column or 0), delimiter=",")
    entries = lre.timed_entries(key, rows, duration_column or find_duration_column(key, rows))
    return lre.join("LRE09", entries, disc.audio(), published=None, is_test=True)


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--key", type=Path, help="the answer key, if it is not in CORPUS")
    parser.add_argument("--duration-column", type=script.positive, help="the key's column of 3, 10 and 30")
    args = parser.parse_args()
    corpora.write_data_dir(args.out, read(args.corpus, args.key, args.duration_column))


if __name__ == "__main__":
    script.run(main)
