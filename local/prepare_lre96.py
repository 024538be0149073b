#!/usr/bin/env python3
"""Make a data directory of the LRE96 development and test segments (in LDC2006S31).

The keys name no calls, and one call gives many segments. All segments of a label in a set therefore count as
one speaker, so that no split can part them.

    local/prepare_lre96.py /corpora/LDC2006S31 data/lre96
"""

from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, lre

PUBLISHED = {"lid96d1": 3493, "lid96e1": 4497}


def read(corpus: Path) -> list[Clip]:
    disc = lre.Disc(corpus)
    clips = []
    for name, published in PUBLISHED.items():
        rows = [row for key in disc.keys("seg_lang.ndx", below=name) for row in lre.read_key(key, columns=2)]
        entries = [lre.Entry(segment, label, call=f"{name}-{label}") for segment, label, *_ in rows]
        clips += lre.join(name, entries, disc.audio(below=name), published)
    return clips


if __name__ == "__main__":
    script.run(lambda: corpora.convert(__doc__, read))
