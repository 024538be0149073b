#!/usr/bin/env python3
"""How well `identify --timeline` follows recordings spliced from clips of known language, and what it costs.

A recording has four turns, each in another language than the last, with no pause between them. The control has one
turn. Turns are up to a fifth longer or shorter than stated, so that their ends fall anywhere. `right` is the share of
the time with the right label. `given the turns` is that share when the true turns are cut out and identified one by
one, which shows what finding the boundaries costs.

With --tune, other settings are tried: give the development set of a run made with --refit false.

Examples:
    benchmarks/timeline.py exp/model data/sets/test
    benchmarks/timeline.py --tune --recordings 40 exp/model data/sets/dev
"""

import time
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np

import lidkit
from lidkit import script
from lidkit.features.resample import resample
from lidkit.identify import timeline
from lidkit.identify.answers import Stretch
from lidkit.identify.options import Evidence, Options
from lidkit.identify.recogniser import Recogniser
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals

RATE = 8000
CONDITIONS = ((4, 10), (4, 5), (1, 40))  # turns in a recording, and their seconds
PACES = ((2, 2), (3, 1.5), (4, 2), (6, 2))  # seconds of a piece and of a step
PENALTIES = tuple(product((0, 2, 4, 6), (0.5, 0.75, 1, 1.5, 2)))
Turns = list[tuple[str, np.ndarray]]


def splice(clips: dict[str, list[np.ndarray]], count: int, seconds: float, generator: np.random.Generator) -> Turns:
    turns: Turns = []
    for _ in range(count):
        language = str(generator.choice([one for one in clips if not turns or one != turns[-1][0]]))
        speech = np.concatenate([clips[language][place] for place in generator.permutation(len(clips[language]))])
        turns.append((language, speech[: round(seconds * generator.uniform(0.8, 1.2) * RATE)].copy()))
    return turns


def joined(turns: Turns) -> np.ndarray:
    return np.concatenate([samples for _, samples in turns])


def share_right(timelines: list[list[Stretch] | None], recordings: list[Turns]) -> float:
    right = total = 0.0
    for found, turns in zip(timelines, recordings, strict=True):
        edges = np.cumsum([0, *(len(samples) / RATE for _, samples in turns)])
        total += edges[-1]
        for ((language, _), start, end), stretch in product(zip(turns, edges, edges[1:], strict=False), found or []):
            right += max(min(stretch.end, end) - max(stretch.start, start), 0) * (stretch.language == language)
    return right / total


def measure(recogniser: Recogniser, languages: list[str], recordings: list[Turns]) -> str:
    def ask(samples: np.ndarray, timeline: bool = False) -> tuple[str | None, list[Stretch] | None, float]:
        start = time.process_time()
        answer = recogniser.identify(samples / 32768, RATE, languages=languages, timeline=timeline)
        return answer.language, answer.timeline, time.process_time() - start

    timelines = [ask(joined(turns), True)[1] for turns in recordings]
    given = [ask(samples)[0] == language for turns in recordings for language, samples in turns]
    lengths = [len(samples) for turns in recordings for _, samples in turns]
    spent = np.sum([[ask(joined(turns), both)[2] for both in (False, True)] for turns in recordings[:10]], axis=0)
    return (
        f"right {share_right(timelines, recordings):.1%}, "
        f"given the turns {np.average(given, weights=lengths):.1%}, "
        f"{np.mean([len(found or []) for found in timelines]):.1f} stretches a recording, "
        f"{spent[1] / spent[0]:.2f} times the plain answer's CPU"
    )


def tune(options: Options, conditions: list[list[Turns]]) -> None:
    def gather(turns: Turns) -> Evidence:
        return options.gather(resample(joined(turns), RATE, options.model.sample_rate)[:, None])[0]

    print(f"| Piece | Step | First cost | Change cost | {' | '.join(map(str, CONDITIONS))} | Mean |")
    for piece, step in PACES:
        with patch.multiple(timeline, PIECE_SECONDS=piece, STEP_SECONDS=step):
            gathered = [list(map(gather, recordings)) for recordings in conditions]
        for first, change in PENALTIES:
            with patch.multiple(timeline, FIRST_COST=first, CHANGE_COST=change):
                found = [[answer.timeline for answer in options.answers(batch)] for batch in gathered]
            shares = list(map(share_right, found, conditions))
            cells = [
                piece,
                step,
                first,
                change,
                *(f"{100 * share:.1f}" for share in [*shares, sum(shares) / len(shares)]),
            ]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--recordings", type=script.positive, default=100, help="in each condition")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of clips")
    parser.add_argument("--tune", action="store_true", help="try other settings")
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    args = parser.parse_args()

    recogniser, data = lidkit.load(args.model), DataDir.read(args.data)
    data = data.subset(clip for clip in originals(data) if data.utt2lang[clip] in recogniser.languages)
    clips: dict[str, list[np.ndarray]] = {}
    for clip, samples in read_utterances(data, RATE):
        if isinstance(samples, np.ndarray):
            clips.setdefault(data.utt2lang[clip], []).append(samples)
    generator = np.random.default_rng(args.seed)
    conditions = [[splice(clips, *condition, generator) for _ in range(args.recordings)] for condition in CONDITIONS]
    if args.tune:
        return tune(recogniser.options(list(clips), timeline=True), conditions)
    for (count, seconds), recordings in zip(CONDITIONS, conditions, strict=True):
        print(f"{count} turns of {seconds} s: {measure(recogniser, list(clips), recordings)}", flush=True)


if __name__ == "__main__":
    script.run(main)
