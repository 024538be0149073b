#!/usr/bin/env python3
"""Decide what counts as speech in each utterance, as `lidkit identify` does.

OUT is the data directory with two more tables. utt2gaps has the long stretches without speech that the gate drops, and
vad.scp marks the pauses in what is left. Steps that are given OUT as their data use those gaps. Utterances that cannot
be read, or hold no speech, are listed in OUT/skipped.

Example:
    steps/detect_speech.py --nj 4 data/sets/train exp/speech/train
"""

from pathlib import Path

from lidkit import script
from lidkit.jobs.step import add_job_options
from lidkit.recipe import analysis, utterances


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sample-rate", type=script.size, default="auto", help="in Hz; auto is 8000")
    utterances.add_options(parser)
    add_job_options(parser)
    parser.add_argument("data", type=Path, help="a data directory with wav.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    analysis.make(args, {}, args.sample_rate or 8000, args.gate)


if __name__ == "__main__":
    script.run(main)
