#!/usr/bin/env python3
"""Give several windows' features one set of speech decisions, made without regard to the window.

The decisions come from Silero's neural VAD, from a Kaldi vad.scp at the features' frame rate, or from a segments
file of the speech ('name recording start end'). They are taken for the unperturbed audio, and stretched for copies
at other speeds. Each feature directory gets one of the same name under OUT, which uses the same stored cepstra.

Example:
    steps/apply_external_vad.py --vad silero --nj 4 data/sets/train exp/mfcc/train/w{10,20,30} exp/mfcc_vad/train
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.experiments import external_vad
from lidkit.experiments.external_vad import SILERO
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals, table_files
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import utterances
from lidkit.recipe.feature_dirs import FeatureDir


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--vad", default=SILERO, help="silero, a vad.scp, or a segments file")
    add_job_options(parser)
    parser.add_argument("data", type=Path, help="the data directory that the features were made from")
    parser.add_argument("features", type=Path, nargs="+", help="each window's feature directory")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    windows = [FeatureDir.read(path.resolve()) for path in args.features]
    if len({features.path.name for features in windows}) < len(windows):
        raise LidkitError("the feature directories need different names, such as w10 and w20.")
    data = DataDir.read(args.data, needs=["wav.scp"] if args.vad == SILERO else []).subset(originals(windows[0].data))
    inputs = [*table_files(args.data), *(path for features in windows for path in features.files())]
    inputs += external_vad.files_of(args.vad)
    step = Step(args.out, {"audio": args.vad == SILERO and utterances.audio_digest(data)}, inputs, args.cmd, args.nj)
    if not step.is_current():
        with step:
            external_vad.run(step, args.vad, data, windows)


if __name__ == "__main__":
    script.run(main)
