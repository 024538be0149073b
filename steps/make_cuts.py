#!/usr/bin/env python3
"""List the segments that every system will turn into vectors: each utterance whole, and short cuts of it.

Training cuts hold the given seconds of speech each, and an utterance gives as many as it can. A test
utterance gives one cut of each length: its middle, pauses included. One that is too short stays whole at the
shortest length and is left out at the others. Test data with utt2condition already has its durations, and is
not cut.

Example:
    steps/make_cuts.py --kind test data/test exp/mfcc/test/w20 exp/cuts/test
"""

import logging
import zlib
from pathlib import Path

from lidkit import script
from lidkit.features import cuts
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, Cut, suffix_mark, table_files
from lidkit.io.tables import read_list
from lidkit.jobs.step import Step
from lidkit.recipe.features import FeatureDir

log = logging.getLogger("lidkit")


def training_cuts(data: DataDir, features: FeatureDir, durations: list[int], limit: int) -> dict[str, dict[str, Cut]]:
    rate, found = features.frames_per_second, {seconds: dict[str, Cut]() for seconds in durations}
    mark = suffix_mark(data)
    for utterance in filter(features.get, data.utt2spk):
        speech = features[utterance].speech()
        for seconds, listed in found.items():
            for start, end in cuts.by_speech(speech, round(seconds * rate)):
                listed[f"{utterance}{mark}{seconds}s-{start:07d}"] = Cut(utterance, start / rate, end / rate)
    return {
        f"{seconds}s": {name: listed[name] for name in sorted(listed, key=lambda n: zlib.crc32(n.encode()))[:limit]}
        for seconds, listed in found.items()
    }


def test_cuts(data: DataDir, features: FeatureDir, durations: list[int]) -> dict[str, dict[str, Cut]]:
    rate, found = features.frames_per_second, {f"{seconds}s": dict[str, Cut]() for seconds in durations}
    mark = suffix_mark(data)
    for utterance in data.utt2spk:
        frames = len(features[utterance].speech()) if utterance in features else 0
        for seconds in durations:
            if frames >= seconds * rate or seconds == min(durations):
                start, end = cuts.middle(frames, round(seconds * rate))
                found[f"{seconds}s"][f"{utterance}{mark}{seconds}s"] = Cut(utterance, start / rate, end / rate)
    return found


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--kind", choices=["training", "test"], default="training", help="how to cut")
    parser.add_argument("--durations", default="3 10 30", help="in seconds")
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
        if targets:
            data = data.subset(utterance for utterance, language in data.utt2lang.items() if language in targets)
        nominal = data.extra.get("utt2condition", {}) if args.kind == "test" else {}
        if not features or nominal:
            found = {}
        elif args.kind == "training":
            found = training_cuts(data, features, durations, args.max_cuts)
        else:
            found = test_cuts(data, features, durations)
        sources = {utterance: Cut(utterance) for utterance in data.utt2spk}
        conditions = dict.fromkeys(sources, WHOLE) | nominal
        for condition, listed in found.items():
            sources |= listed
            conditions |= dict.fromkeys(listed, condition)

        def inherited(table: dict[str, str]) -> dict[str, str]:
            return {segment: table[cut.utterance] for segment, cut in sources.items() if table}

        extra = {
            "utt2cut": {segment: str(cut) for segment, cut in sources.items()},
            "utt2condition": conditions,
            "utt2perturbation": inherited(data.extra.get("utt2perturbation", {})),
        }
        DataDir(inherited(data.utt2spk), inherited(data.utt2lang), extra=extra).write(step.staged())
        counts = "".join(f", {len(listed)} cuts of {condition}" for condition, listed in found.items())
        log.info(f"{args.data.name}: {len(data.utt2spk)} utterances{counts}")


if __name__ == "__main__":
    script.run(main)
