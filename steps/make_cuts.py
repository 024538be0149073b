#!/usr/bin/env python3
"""List the segments that every system will turn into vectors: each utterance whole, and short cuts of it.

Training cuts hold the given seconds of speech each, and an utterance gives as many as it can. Perturbed copies
together add about as many cuts as their originals have. A test utterance gives one cut of each length: its middle,
pauses included. One that is too short stays whole at the shortest length and is left out at the others. Test data with
utt2condition already has its durations, and is not cut.

With --kind others, the list has only training cuts, of the languages outside --targets, if there are any.

Example:
    steps/make_cuts.py --kind test data/test exp/mfcc/test/w20 exp/cuts/test
"""

import logging
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.data import cuts
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import table_files
from lidkit.io.tables import read_list
from lidkit.jobs.step import Step
from lidkit.recipe.feature_dirs import FeatureDir

log = logging.getLogger("lidkit")


def cut_all(data: DataDir, features: FeatureDir, cutter: cuts.Cutter, limit: int | None) -> cuts.Cuts:
    """At most `limit` cuts of each duration, drawn by their names."""
    found: cuts.Cuts = {f"{seconds}s": {} for seconds in cutter.durations}
    for utterance in data.utt2spk:
        speech = features[utterance].speech() if utterance in features else np.empty(0, bool)
        for condition, name, cut in cutter(utterance, speech, features.frames_per_second):
            found[condition][name] = cut
    return {
        condition: {name: listed[name] for name in cuts.draw(data, listed)[:limit]}
        for condition, listed in found.items()
    }


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--kind", choices=["training", "test", "others"], default="training", help="how to cut")
    parser.add_argument("--durations", default=" ".join(map(str, cuts.DURATIONS)), help="in seconds")
    parser.add_argument("--max-cuts", type=script.positive, default=60_000, help="training cuts of each duration")
    parser.add_argument("--targets", type=Path, help="a list of the languages to keep (default: all)")
    parser.add_argument("data", type=Path, help="the data directory, which lists even the unreadable utterances")
    parser.add_argument("features", type=Path, nargs="?", help="whose VAD counts the speech; without, nothing is cut")
    parser.add_argument("out", type=Path)
    args = parser.parse_intermixed_args()

    durations = sorted(set(map(script.positive, args.durations.split())))
    data = DataDir.read(args.data, needs=["utt2lang"] if args.targets else [])
    features = FeatureDir.read(args.features) if args.features else None
    targets = set(read_list(args.targets)) if args.targets else None
    settings = {
        "kind": args.kind,
        "durations": durations,
        "max_cuts": args.max_cuts,
        "targets": targets and sorted(targets),
    }
    step = Step(args.out, settings, [*table_files(args.data), *(features.files() if features else [])])
    if step.is_current():
        return

    with step:
        others, kind = args.kind == "others", args.kind.replace("others", "training")
        if targets:
            data = data.subset(name for name, language in data.utt2lang.items() if (language in targets) != others)
        cutter = cuts.Cutter.of(data, kind, durations)
        found = cut_all(data, features, cutter, None if kind == "test" else args.max_cuts) if features else {}
        listing = cuts.listing(data, kind, found)
        listing = listing.subset(listing.utt2spk.keys() - data.utt2spk.keys()) if others else listing
        if listing.utt2spk or not others:
            listing.write(step.staged())
        counts = "".join(f", {len(listed)} cuts of {condition}" for condition, listed in found.items())
        if data.utt2spk:
            log.info(f"{args.data.name}: {len(data.utt2spk)} utterances{' in other languages' * others}{counts}")


if __name__ == "__main__":
    script.run(main)
