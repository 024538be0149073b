#!/usr/bin/env python3
"""Repeat the window-length paper's experiments: fuse every subset of several front ends, and test the gains.

A front end is a folder with the vectors of train, dev and test. Its Gaussian classifier's scores go through ZT-norm,
a discriminative Gaussian back end and FoCal's fusion, all trained on development segments of the test condition's
duration. The windows' i-vectors are also joined into one system. OUT gets subsets.tsv, ranges.tsv, gains.tsv and notes.

Example:
    local/fuse_windows.py --targets data/sets/targets --reference w20 --nj 4 \\
        exp/vectors/w{10,15,20,25,30} exp/experiments/windows
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.experiments import study
from lidkit.jobs.step import Step


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--reference", help="the window that Figure 3 compares with, such as w20 (default: the first)")
    for option, text in {
        "--external-vad": "a window's front end with the external VAD; once for each window",
        "--seeds": "a front end that differs from the reference only in its seed; once for each",
        "--features": "the front end on the windows' fused features",
    }.items():
        parser.add_argument(option, type=Path, action="append", default=[], metavar="DIR", help=text)
    study.add_options(parser)
    parser.add_argument("windows", type=Path, nargs="+", help="each window's front end")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    windows = {path.resolve().name: path.resolve() for path in args.windows}
    if len(windows) < len(args.windows) or (args.reference and args.reference not in windows):
        raise LidkitError("the windows' folders need different names, and --reference must be one of them.")
    reference = windows[args.reference or next(iter(windows))]
    languages = study.read_languages(args.targets, reference)
    given = {"windows": args.windows, "external_vad": args.external_vad, "features": args.features}
    given["seeds"] = [reference, *args.seeds] if args.seeds else []
    folders = {family: [path.resolve() for path in paths] for family, paths in given.items()}
    front_ends = {path for paths in folders.values() for path in paths}
    settings = {"families": folders, "reference": reference, "languages": languages}
    step = Step(args.out, settings, study.vector_files(front_ends), args.cmd, args.nj)
    if not step.is_current():
        from lidkit.experiments import window_study

        study.require_same_segments(reference, front_ends)
        with step:
            window_study.run(step, folders, reference, languages)


if __name__ == "__main__":
    script.run(main)
