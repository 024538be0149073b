#!/usr/bin/env python3
"""Make a data directory of both LRE05 sets (LDC2008S05). A segment's call is its speaker.

local/prepare_lre05.py /corpora/LDC2008S05 data/lre05
"""

from pathlib import Path, PurePath

from lidkit import corpora, script
from lidkit.corpora import Clip, lre

OHSU_ENGLISH = {"ae": "american", "ie": "indian"}  # by the first letters of the call


def evaluation_entry(row: list[str]) -> lre.Entry:
    segment, language, dialect, call, _side, _cut, _duration, source = row[:8]
    if language == "english" and source == "ohsu":
        dialect = OHSU_ENGLISH.get(call[:2], dialect)
    label = language if dialect == "na" else f"{language}.{dialect}"
    return lre.Entry(segment, label, lre.call_id(source, call))


def read(corpus: Path) -> list[Clip]:
    disc = lre.Disc(corpus)
    rows = lre.read_key(disc.key("key.txt", below="lid05d1"), columns=3)
    dev = [lre.Entry(PurePath(path).stem, label, lre.call_id("ohsu", call)) for path, label, call, *_ in rows]
    test = map(evaluation_entry, lre.read_key(disc.key("lid05e_key*"), columns=8))
    return [
        *lre.join("lid05d1", dev, disc.audio(below="lid05d1"), published=None),
        *lre.join("lid05e1", test, disc.audio(below="lid05e1"), published=None),
    ]


if __name__ == "__main__":
    script.run(lambda: corpora.convert(__doc__, read))
