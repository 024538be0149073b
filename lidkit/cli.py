"""Spoken language recognition: use a trained model, or start a recipe that trains one.

Examples:
    lidkit new my-recipe && my-recipe/run.sh
    lidkit identify my-recipe/exp/model call.wav
"""

import argparse
import os
import sys
from pathlib import Path

from lidkit import __version__, script

IDENTIFY = """Name the language of each recording, with calibrated probabilities.

A recording that cannot be read is reported, the rest go on, and the exit code is 1.

Examples:
    lidkit identify openai/whisper-base call.wav
    lidkit identify exp/model call.wav recordings/
    lidkit identify exp/model --data data/test --channel each --csv >answers.csv
    lidkit identify exp/model --languages de,fr --open-set --json call.wav
    lidkit identify exp/model --timeline - <meeting.flac
    arecord -r 8000 -f S16_LE | lidkit identify exp/model --stream -
"""
EVALUATE = """Score a saved model on any labelled set, with the recipe's conditions, tables and report.

Languages that the model lacks are out of set. A command that was cut short resumes.

Examples:
    lidkit evaluate exp/model calls/ on-calls
    lidkit evaluate exp/model data/lre09 on-lre09 --nj 40 --cmd utils/slurm.py
"""
ADAPT = """Make a new model for another channel, or with further languages, from a few labelled clips.

Ten clips of a language, from as many speakers, are a good start. It needs no corpus, and leaves MODEL as it is.
It reports the gain on held-out speakers, and holds back where there is none.

Example:
    lidkit adapt exp/model clips/ adapted
"""
COMPARE = """Say whether one run is really better than another, on the test segments and languages that they share.

Each later DIR is set against each earlier one. The tables are printed, and written with overlaid DET curves.

Examples:
    lidkit compare base/exp wide/exp
    lidkit compare exp/scores/w20_gaussian exp/scores/final --out fusion
"""
NEW = """Write a folder whose run.sh trains a model, using the Python environment that this command runs in.

Examples:
    lidkit new demo && demo/run.sh
    lidkit new vox --recipe voxlingua107 && vox/run.sh --corpus /corpora/voxlingua107
"""
NO_GATE = "keep long stretches of tones, music and noise"


def identify(arguments: list[str]) -> int:
    parser = _parser("identify", IDENTIFY)
    parser.add_argument("model", metavar="MODEL", help="a run's exp/model, or a Whisper such as openai/whisper-base")
    parser.add_argument("files", nargs="*", metavar="FILE", help="audio, a folder, or - for standard input")
    data = "a data directory, manifest, wav.scp or list of paths; its commands are run"
    parser.add_argument("--data", action="append", default=[], help=data)
    parser.add_argument("--languages", metavar="A,B", help="the candidates (default: all of the model's)")
    parser.add_argument("--open-set", action="store_true", help="answer 'unknown' for any other language")
    parser.add_argument("--unknown-prior", type=float, metavar="P", help="the same, with this prior instead of 0.2")
    parser.add_argument("--timeline", action="store_true", help="also give the stretches in each language")
    parser.add_argument("--channel", type=_channel, metavar="N|each", help="counted from 1 (default: mix them)")
    parser.add_argument("--no-gate", action="store_true", help=NO_GATE)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON Lines, with every posterior")
    form.add_argument("--csv", action="store_true", help="print a row for every input, bad ones included")
    form.add_argument("--rttm", action="store_true", help="print the timeline as RTTM")
    parser.add_argument("--top", type=script.positive, default=3, metavar="N", help="languages in the table")
    parser.add_argument("--nj", type=script.positive, metavar="N", help="processes (default: one for each core)")
    live = parser.add_argument_group("live audio")
    live.add_argument("--stream", action="store_true", help="print a JSON line for each second, as it arrives")
    live.add_argument("--raw", choices=["s16le", "ulaw", "alaw"], help="the coding of samples with no WAV header")
    live.add_argument("--rate", type=script.positive, metavar="N", help="theirs, in Hz (ulaw and alaw: 8000)")
    # Intermixed parsing takes the names after -- for options in some versions of Python.
    args = parser.parse_args(arguments) if "--" in arguments else parser.parse_intermixed_args(arguments)
    if not args.files and not args.data:
        parser.error("give a FILE after the MODEL, or --data")
    if args.stream and (len(args.files) != 1 or args.data or args.csv or args.rttm):
        parser.error("--stream takes one FILE, such as -, and prints only JSON Lines")
    if (args.raw and not args.stream) or (args.rate and not args.raw):
        parser.error("--rate goes with --raw, and --raw with --stream")

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # recordings share out the cores better than products do
    from lidkit.identify import command

    return command.run(args)


def evaluate(arguments: list[str]) -> int:
    args = _parse_model_and_data("evaluate", EVALUATE, "OUT", "the folder for the scores, tables and report", arguments)
    from lidkit.report import evaluate

    evaluate.run(args)
    return 0


def adapt(arguments: list[str]) -> int:
    args = _parse_model_and_data("adapt", ADAPT, "NEW_MODEL", "the folder for the new model", arguments)
    from lidkit.recipe import adapt

    adapt.run(args)
    return 0


def compare(arguments: list[str]) -> int:
    parser = _parser("compare", COMPARE)
    parser.add_argument("first", type=Path, metavar="DIR", help="a run's exp, or the output of lidkit evaluate")
    parser.add_argument("others", type=Path, nargs="+", metavar="DIR", help="the same, or a system's exp/scores/NAME")
    parser.add_argument("--out", type=Path, default="comparison", help="the folder for the page, tables and figures")
    args = parser.parse_args(arguments)
    from lidkit.report import compare

    compare.run([args.first, *args.others], args.out)
    print(f"Tables and DET curves: {args.out / 'report.html'}")
    return 0


def new(arguments: list[str]) -> int:
    from lidkit.new import recipes, write_recipe

    parser = _parser("new", NEW)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--recipe", choices=recipes(), help="a known corpus (default: the demo, or your own audio)")
    args = parser.parse_args(arguments)
    write_recipe(args.folder, args.recipe)
    run = args.folder / "run.sh" if args.folder != Path() else "./run.sh"
    if args.recipe:
        print(f"Wrote {args.folder}. Train with: {run} --corpus DIR")
    else:
        print(f"Wrote {args.folder}. Train on the demo with {run}, or on your own audio with {run} --corpus DIR")
    return 0


def _channel(text: str) -> int | str:
    if text.lower() != "each" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"expected a number, counted from 1, or each; not {text!r}")
    return int(text) if text.isdecimal() else "each"


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = script.parser(description)
    parser.prog = f"lidkit {command}"
    return parser


def _parse_model_and_data(command: str, description: str, out: str, role: str, words: list[str]) -> argparse.Namespace:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as for identify
    from lidkit.frontends import devices
    from lidkit.jobs.runners.machine import usable_cpus
    from lidkit.jobs.step import add_job_options
    from lidkit.recipe.utterances import MAX_SKIPPED_SHARE

    parser = _parser(command, description)
    parser.add_argument("model", type=Path, metavar="MODEL", help="the folder that a run left as exp/model")
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder of languages, a manifest or a data directory")
    parser.add_argument("out", type=Path, metavar=out, help=role)
    parser.add_argument("--language-map", type=Path, metavar="FILE", help="lines of 'label, the label to use instead'")
    parser.add_argument("--max-skipped", type=float, default=MAX_SKIPPED_SHARE, help="the share that may be unusable")
    parser.add_argument("--no-gate", action="store_true", help=NO_GATE)
    devices.add_option(parser)
    add_job_options(parser)
    parser.set_defaults(nj=min(usable_cpus(), 8))
    return parser.parse_args(words)


def _dispatch() -> int:
    commands = {"identify": identify, "evaluate": evaluate, "adapt": adapt, "compare": compare, "new": new}
    parser = script.parser(__doc__)
    parser.add_argument("--version", action="version", version=f"lidkit {__version__}")
    parser.add_argument("command", choices=commands, help="each has a --help of its own")
    return commands[parser.parse_args(sys.argv[1:2]).command](sys.argv[2:])


def main() -> None:
    script.run(_dispatch)
