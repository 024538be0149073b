#!/usr/bin/env python3
"""Split a data directory into N parts of about equal size, DATA/splitN/1 to DATA/splitN/N.

The segments of a recording stay together. With fewer than N recordings there are fewer parts,
and the folder is named for their number. Prints that folder.

Example:
    utils/split_data_dir.py data/train 8
"""

import logging
from pathlib import Path

from lidkit import script
from lidkit.io.datadir import DataDir
from lidkit.jobs.sharding import shards


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("n", type=script.positive, metavar="N", help="the number of parts")
    parser.add_argument("--per-speaker", action="store_true", help="keep each speaker in one part instead")
    args = parser.parse_args()

    data = DataDir.read(args.data, needs=())
    group = data.utt2spk.get if args.per_speaker else lambda utterance: data.segment(utterance).recording
    parts = shards(data.utt2spk, args.n, group)
    if len(parts) < args.n:
        unit = "speakers" if args.per_speaker else "recordings"
        logging.getLogger("lidkit").info("too few %s for %d parts: making %d", unit, args.n, len(parts))
    folder = args.data / f"split{len(parts)}"
    for number, utterances in enumerate(parts, 1):
        data.subset(utterances).write(folder / str(number))
    print(folder)


if __name__ == "__main__":
    script.run(main)
