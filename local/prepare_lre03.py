#!/usr/bin/env python3
"""Make a data directory of the LRE03 test segments (in LDC2006S31). A segment's call is its speaker.

local/prepare_lre03.py /corpora/LDC2006S31 data/lre03
"""

from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, lre


def read(corpus: Path) -> list[Clip]:
    disc = lre.Disc(corpus)
    entries = []
    # The side in column 4 is that of the source call: the segment's own file has one channel.
    for segment, language, call, *rest in lre.read_key(disc.key("lid03_key*"), columns=9):
        label = "english.american" if language == "english" else language  # as all four source corpora are
        entries.append(lre.Entry(segment, label, lre.call_id(source=rest[5], call=call)))
    return lre.join("lid03e1", entries, disc.audio(below="lid03e1"), published=3840)


if __name__ == "__main__":
    script.run(lambda: corpora.convert(__doc__, read))
