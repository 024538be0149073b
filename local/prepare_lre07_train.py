#!/usr/bin/env python3
"""Make a data directory of the LRE07 supplemental training calls (LDC2009S05).

The files are lre07_tr/<code>/lre07_tr_<code>_<call>_<a or b>.sph, and the code is the label.

    local/prepare_lre07_train.py /corpora/LDC2009S05 data/lre07_train
"""

import re
from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, lre


def read(corpus: Path) -> list[Clip]:
    clips = []
    for path in lre.Disc(corpus).audio():
        code = path.parent.name.lower()
        side = f"{code}-{path.stem.lower()}"
        clips += lre.sides(side, path, code, call=re.sub(r"[-_][ab]$", "", side))
    return clips


if __name__ == "__main__":
    script.run(lambda: corpora.convert(__doc__, read))
