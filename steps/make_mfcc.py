#!/usr/bin/env python3
"""Compute MFCC and speech decisions for one or more window lengths, from one decoding of the audio.

Each window gets a data directory with feats.scp and vad.scp: OUT/w20, OUT/w25 and so on. Utterances that
cannot be read, or hold no speech, are left out and listed in OUT/skipped.

With --detect-speech true, as in run.sh, OUT is also what steps/detect_speech.py would write, and the features are
those of the audio without its gaps. Otherwise they cover all of it, as Kaldi's do.

Example:
    steps/make_mfcc.py --mfcc-config conf/mfcc.conf --vad-config conf/vad.conf --windows "20 25" \\
        data/train exp/mfcc/train
"""

import dataclasses
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.features.vad import EnergyVad
from lidkit.frontends.sources.cepstra import Analysis
from lidkit.io.conf import read_conf, read_mfcc
from lidkit.jobs.step import add_job_options
from lidkit.recipe import analysis, utterances


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--mfcc-config", type=Path, help="options of compute-mfcc-feats (default: Kaldi's)")
    parser.add_argument("--vad-config", type=Path, help="options of the energy VAD (default: Kaldi's)")
    parser.add_argument("--windows", default="", help="window lengths in ms (default: the configured one)")
    parser.add_argument(
        "--sample-rate", type=script.size, help="in Hz; audio is resampled to it (default: auto, the file's)"
    )
    parser.add_argument("--detect-speech", type=script.boolean, default="false", help="as steps/detect_speech.py does")
    utterances.add_options(parser)
    add_job_options(parser)
    parser.add_argument("data", type=Path, help="a data directory with wav.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    mfcc = read_mfcc(args.mfcc_config, args.sample_rate)
    vad = read_conf(args.vad_config, EnergyVad)
    windows = args.windows.replace(",", " ").split()
    if bad := [word for word in windows if not word.replace(".", "", 1).isdecimal()]:
        raise LidkitError(f'--windows takes lengths in ms, such as "10 20 30", not {bad[0]!r}.')
    analyses = {
        f"w{window}": Analysis(dataclasses.replace(mfcc, frame_length=float(window)), vad)
        for window in windows or [f"{mfcc.frame_length:g}"]
    }
    analysis.make(args, analyses, mfcc.sample_frequency, args.gate if args.detect_speech else None)


if __name__ == "__main__":
    script.run(main)
