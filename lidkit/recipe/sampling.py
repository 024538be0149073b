"""What the steps that fit a front end to a sample of the training audio share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions, table_files
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import utterances
from lidkit.recipe.shards import choose_segments, sample

Heard = TypeVar("Heard")


def add_options(parser: argparse.ArgumentParser, segments: int) -> None:
    parser.add_argument("--sample-rate", type=script.size, default="auto", help="in Hz; auto is 8000")
    parser.add_argument("--segments", type=script.positive, default=segments, help="the size of the sample")
    parser.add_argument("--cuts", type=Path, help="the segments to sample (default: the whole utterances)")
    parser.add_argument("--conditions", default="", help='only these of the cuts, such as "all 3s"')
    parser.add_argument("--targets", type=Path, help="a list of the languages to tell apart (default: all)")
    add_job_options(parser)
    devices.add_option(parser)


def rate(args: argparse.Namespace) -> int:
    return args.sample_rate or 8000


def plan(args: argparse.Namespace, settings: dict[str, Any], whole: float = 0) -> tuple[Step, DataDir, DataDir]:
    """The step that writes `args.out`, the data directory, and a sample in which that share is of whole utterances."""
    data, listed = DataDir.read(args.data), args.cuts or args.data
    inputs = [*table_files(args.data), *table_files(listed), *filter(None, [args.targets])]
    settings = settings | {
        "segments": args.segments,
        "conditions": args.conditions,
        "audio": utterances.audio_digest(data),
    }
    step = Step(args.out, settings, inputs, args.cmd, args.nj)
    segments = choose_segments(listed, args.targets, args.conditions)
    chosen = set(sample(segments, round(args.segments * (1 - whole))).utt2spk)
    if whole and (uncut := conditions(segments)[WHOLE]):
        chosen.update(sample(segments.subset(uncut), round(args.segments * whole)).utt2spk)
    return step, data, segments.subset(chosen)


def gather(shares: Iterable[dict[str, Heard]], chosen: DataDir) -> dict[str, Heard]:
    """What the jobs heard of each segment, in an order that does not depend on their number."""
    heard = {name: value for share in shares for name, value in share.items()}
    if len({chosen.utt2lang[name] for name in heard}) < 2:
        raise LidkitError("the training data needs readable speech in two languages or more. Check its wav.scp.")
    return {name: heard[name] for name in sorted(heard)}
