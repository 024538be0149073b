#!/usr/bin/env python3
"""Synthesise the demo corpus: telephone speech in OUT/audio, and the data directories OUT/train and OUT/test.

Every voice speaks every language. One voice in four is in the test set, which shares no voice and no word
with the training set. The defaults give 1.7 hours; this gives 100:

    local/prepare_demo.py --voices 64 --utterances 10 --seconds 35 45 --nj 8 data/demo
"""

import argparse
import logging
from importlib.metadata import version
from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip
from lidkit.errors import LidkitError
from lidkit.jobs.step import Step, add_job_options

log = logging.getLogger("lidkit")


def arguments() -> argparse.Namespace:
    parser = script.parser(__doc__)
    parser.add_argument("--languages", type=corpora.names, help='such as "english thai" (default: the 14 of LRE07)')
    parser.add_argument("--voices", type=script.positive, default=28, help="voices, each speaking every language")
    parser.add_argument("--utterances", type=script.positive, default=1, help="for each voice and language")
    parser.add_argument(
        "--seconds",
        type=float,
        nargs=2,
        default=(12, 20),
        metavar=("MIN", "MAX"),
        help="length of an utterance",
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses the voices, words and channels")
    add_job_options(parser)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    if not 1 <= args.seconds[0] <= args.seconds[1] <= 3600:
        parser.error("--seconds takes the shortest length and then the longest, from 1 to 3600")
    if args.seed < 0:
        parser.error("--seed takes a whole number from 0 up")
    return args


def main() -> None:
    args = arguments()
    try:
        from lidkit.corpora import synthetic
    except ImportError as error:
        raise LidkitError(f"the demo corpus needs lidkit's demo extra: pip install '.[demo]' ({error})") from None

    seconds = (float(args.seconds[0]), float(args.seconds[1]))
    languages = sorted(set(args.languages or synthetic.LANGUAGES))
    plans = synthetic.plan_corpus(languages, args.voices, args.utterances, seconds, args.seed)
    settings: dict[str, object] = {"languages": languages, "seconds": seconds}
    settings |= {name: getattr(args, name) for name in ("voices", "utterances", "seed")}
    settings |= {package: version(package) for package in ("espeakng-loader", "babel")}
    step = Step(args.out / "audio", settings, cmd=args.cmd, nj=args.nj)
    if not step.is_current():
        log.info(f"synthesising {len(plans)} utterances, about {len(plans) * sum(seconds) / 7200:.1f} hours")
        by_name = {plan.name: plan for plan in plans}
        with step:
            tasks = [([by_name[name] for name in shard], step.staged()) for shard in step.shards(list(by_name))]
            list(step.map("synthesise", synthetic.write_audio, tasks))

    parts: dict[str, list[Clip]] = {"train": [], "test": []}
    for plan in plans:
        parts[plan.part].append(Clip(plan.name, step.out / plan.file, plan.language, plan.voice))
    corpora.write_corpus(args.out, parts, synthetic=True)


if __name__ == "__main__":
    script.run(main)
