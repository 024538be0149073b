#!/usr/bin/env python3
"""Copy a data directory into the form that Kaldi's scripts and programs need. No audio is copied.

Each file that is not 16-bit mono WAV at the sample rate becomes a command that decodes it, so Kaldi's jobs need
lidkit's python3 on their PATH. Segments that end at -1 get their times. If the ids do not sort by speaker, each
gains its speaker in front. Perturbed copies are left out, since only lidkit can make their audio.

Example:
    utils/export_data_dir.py --sample-rate 8000 data/sets/train ~/kaldi/egs/lre07/v1/data/train
"""

import logging
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io import kaldi
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import copy_notes, out_of_speaker_order, table_names
from lidkit.io.datadir.origins import originals


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sample-rate", type=script.positive, default=8000, help="in Hz, as in Kaldi's mfcc.conf")
    parser.add_argument("data", type=Path, help="the data directory")
    parser.add_argument("out", type=Path, help="a new directory to write")
    args = parser.parse_args()
    if args.out.is_dir() and table_names(args.out):
        raise LidkitError(f"{args.out} is a data directory already. Name a new folder.")

    data = DataDir.read(args.data, needs=["wav.scp"])
    data = kaldi.with_ends(data.subset(originals(data)))
    data.wav = {recording: kaldi.readable_entry(entry, args.sample_rate) for recording, entry in data.wav.items()}
    if out_of_speaker_order(data.utt2spk):
        logging.getLogger("lidkit").warning("the ids do not sort by speaker, so each now begins with its speaker")
        data = kaldi.with_speakers_first(data)
    data.write(args.out)
    copy_notes([args.data], args.out)
    print(f"{args.out}: {data.summary()}")


if __name__ == "__main__":
    script.run(main)
