#!/usr/bin/env python3
"""How well `identify --timeline` follows recordings spliced from clips of known language.

A recording has four turns, each in another language than the last, with no pause between them. The control has
one turn. `right` is the share of the time with the right label. `given the turns` is that share when the true
turns are cut out and identified one by one, which shows what finding the boundaries costs.

Example:
    benchmarks/timeline.py exp/model data/sets/test
"""

from pathlib import Path

import numpy as np

import lidkit
from lidkit import script
from lidkit.identify.answers import Stretch
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals

RATE = 8000
CONDITIONS = ((4, 1), (4, 3), (1, 6))  # turns in a recording, and clips in a turn
Turn = tuple[str, np.ndarray]


def splice(entries: dict[str, list[str]], turns: int, clips: int, generator: np.random.Generator) -> list[Turn]:
    """Each turn's language and samples, from each language's wav.scp values."""
    spliced: list[Turn] = []
    for _ in range(turns):
        language = str(generator.choice([one for one in entries if not spliced or one != spliced[-1][0]]))
        chosen = generator.permutation(entries[language])[:clips].tolist()
        spliced.append((language, np.concatenate([read_audio(entry, RATE) for entry in chosen]) / 32768))
    return spliced


def seconds_right(found: list[Stretch], turns: list[Turn]) -> float:
    edges = np.cumsum([0, *(len(samples) / RATE for _, samples in turns)])
    return sum(
        max(min(stretch.end, end) - max(stretch.start, start), 0)
        for (language, _), start, end in zip(turns, edges, edges[1:], strict=False)
        for stretch in found
        if stretch.language == language
    )


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--recordings", type=script.positive, default=20, help="in each condition")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of clips")
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="a data directory of clips, one to a recording")
    args = parser.parse_args()

    recogniser, data = lidkit.load(args.model), DataDir.read(args.data)
    entries: dict[str, list[str]] = {}
    for clip in originals(data):
        if data.utt2lang[clip] in recogniser.languages:
            entries.setdefault(data.utt2lang[clip], []).append(data.wav[data.segment(clip).recording])
    generator = np.random.default_rng(args.seed)
    for count, clips in CONDITIONS:
        total = right = given = stretches = 0.0
        for _ in range(args.recordings):
            turns = splice(entries, count, clips, generator)
            audio = np.concatenate([samples for _, samples in turns])
            found = recogniser.identify(audio, RATE, timeline=True).timeline or []
            total += len(audio) / RATE
            right += seconds_right(found, turns)
            given += sum(len(x) / RATE for language, x in turns if recogniser.identify(x, RATE).language == language)
            stretches += len(found)
        print(
            f"{count} turns of {total / count / args.recordings:.0f} s: right {right / total:.1%}, "
            f"given the turns {given / total:.1%}, {stretches / args.recordings:.1f} stretches a recording"
        )


if __name__ == "__main__":
    script.run(main)
