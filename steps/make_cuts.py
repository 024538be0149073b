#!/usr/bin/env python3
"""List the segments that every system will turn into vectors: each utterance whole, and short cuts of it.

Training cuts hold the given seconds of speech each, and an utterance gives as many as it can. Perturbed copies
together add about as many cuts as their originals have. A test utterance gives one cut of each length, pauses included:
its middle, or else the nearest stretch with two thirds as much speech as the fullest. One that is too short stays whole
at the shortest length and is left out at the others. Test data with utt2condition already has its durations, and is not
cut. The gaps that the gate drops count for nothing, although a cut may span one.

With --kind others, the list has only training cuts, of the languages outside --targets, if there are any.

Example:
    steps/make_cuts.py --kind test data/test exp/speech/test exp/cuts/test
"""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.data import cuts
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import gaps_of, table_files
from lidkit.io.tables import read_list
from lidkit.jobs.step import Step
from lidkit.recipe.feature_dirs import FeatureDir

log = logging.getLogger("lidkit")


def cut_all(data: DataDir, speech: FeatureDir, rule: cuts.CutRule) -> cuts.Cuts:
    found: cuts.Cuts = {}
    for utterance in data.utt2spk:
        decisions = speech[utterance].speech() if utterance in speech else np.empty(0, bool)
        found |= rule(utterance, decisions, gaps_of(speech.data, utterance), speech.frames_per_second)
    return found


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--kind", choices=["training", "test", "others"], default="training", help="how to cut")
    parser.add_argument("--durations", default=" ".join(map(str, cuts.DURATIONS)), help="in seconds")
    parser.add_argument("--max-cuts", type=script.positive, default=60_000, help="training cuts of each duration")
    parser.add_argument("--targets", type=Path, help="a list of the languages to keep (default: all)")
    parser.add_argument("data", type=Path, help="the data directory, which lists even the unreadable utterances")
    parser.add_argument("speech", type=Path, nargs="?", help="a data directory with vad.scp; without, nothing is cut")
    parser.add_argument("out", type=Path)
    args = parser.parse_intermixed_args()

    durations = sorted(set(map(script.positive, args.durations.split())))
    data = DataDir.read(args.data, needs=["utt2lang"] if args.targets else [])
    speech = FeatureDir.read(args.speech, ["vad.scp"]) if args.speech else None
    targets = set(read_list(args.targets)) if args.targets else None
    settings = {
        "kind": args.kind,
        "durations": durations,
        "max_cuts": args.max_cuts,
        "targets": targets and sorted(targets),
    }
    step = Step(args.out, settings, [*table_files(args.data), *(speech.files() if speech else [])])
    if step.is_current():
        return

    with step:
        others = args.kind == "others"
        if targets:
            data = data.subset(name for name, language in data.utt2lang.items() if (language in targets) != others)
        rule = cuts.CutRule.of(data, args.kind == "test", durations if speech else ())
        found = cut_all(data, speech, rule) if speech else {}
        found = found if rule.test else cuts.draw(data, found, args.max_cuts)
        listing = rule.listing(data, found)
        if found or not others:
            (listing.subset(found) if others else listing).write(step.staged())
        if data.utt2spk:
            counts = Counter(cut.condition for cut in found.values())
            said = "".join(f", {counts[f'{seconds}s']} cuts of {seconds}s" for seconds in rule.durations)
            log.info(f"{args.data.name}: {len(data.utt2spk)} utterances{' in other languages' if others else ''}{said}")


if __name__ == "__main__":
    script.run(main)
