#!/usr/bin/env python3
"""Train on corpora too poor to trust, and count the wrong answers that the model is then sure of.

Each case draws a small corpus from Common Voice or VoxLingua107, runs the recipe on it, and asks the model about
clips of other speakers. Options after -- go to run.sh.

Example:
    benchmarks/confidence.py /corpora/commonvoice /corpora/voxlingua107 work -- --windows 20
"""

import random
import subprocess
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

import lidkit
from lidkit import script
from lidkit.io.audio import read_audio

RUN = Path(__file__).resolve().parent.parent / "run.sh"
RATE, PIECE = 8000, 20_000  # samples
SURE = 0.9
Speakers = dict[str, list[Path]]


class Case(NamedTuple):
    train: dict[str, Speakers]  # by language
    asked: dict[str, list[Path]]
    flat: bool = False  # recordings are cut into pieces, and nothing says who speaks


def clips(speakers: Speakers, without: Speakers | None = None) -> list[Path]:
    return [file for speaker, files in speakers.items() if speaker not in (without or {}) for file in files]


def cases(commonvoice: Path, voxlingua: Path, seed: int) -> dict[str, Callable[[], Case]]:
    generator = random.Random(seed)
    languages = generator.sample(["de", "en", "fa", "tr"], 3)  # those that both corpora have
    read: dict[str, Speakers] = {language: defaultdict(list) for language in languages}
    videos: dict[str, Speakers] = {language: defaultdict(list) for language in languages}
    for language in languages:
        for clip in pd.read_csv(commonvoice / language / "validated.tsv", sep="\t", quoting=3).itertuples():
            read[language][clip.client_id[:12]].append(commonvoice / language / "clips" / clip.path)
        for file in sorted((voxlingua / language).iterdir()):
            videos[language][file.name[:11]].append(file)

    def draw(speakers: Speakers, count: int) -> Speakers:
        return dict(random.Random(seed).sample(sorted(speakers.items()), min(count, len(speakers))))

    def other_channel(count: int) -> Case:
        return Case({key: draw(read[key], count) for key in languages}, {key: clips(videos[key]) for key in languages})

    def few_voices(count: int) -> Case:
        train = {key: dict(sorted(videos[key].items(), key=lambda item: -len(item[1]))[:count]) for key in languages}
        return Case(train, {key: clips(videos[key], train[key]) for key in languages}, flat=True)

    def scarce(others: int, count: int) -> Case:
        last = languages[-1]
        few = {speaker: files[:1] for speaker, files in draw(read[last], count).items()}
        return Case({key: read[key] for key in languages[:others]} | {last: few}, {last: clips(read[last], few)})

    return {
        "20-speakers": lambda: other_channel(20),
        "100-clips": lambda: other_channel(100),
        "1-voice": lambda: few_voices(1),
        "4-voices": lambda: few_voices(4),
        "100-and-7": lambda: scarce(1, 7),
        "100-100-and-12": lambda: scarce(2, 12),
    }


def lay_out(case: Case, corpus: Path) -> None:
    generator = np.random.default_rng(0)
    for language, speakers in case.train.items():
        for speaker, files in speakers.items():
            (folder := corpus / language / ("" if case.flat else f"speaker{speaker}")).mkdir(
                parents=True, exist_ok=True
            )
            for file in files:
                samples = read_audio(file, RATE) / 32768
                for piece in np.array_split(samples, max(len(samples) // PIECE, 1) if case.flat else 1):
                    soundfile.write(folder / f"{generator.integers(1 << 40)}.wav", piece, RATE)


def measure(case: Case, work: Path, options: list[str]) -> str:
    """A row's cells after the first."""
    lay_out(case, work / "corpus")
    command: list[Path | str] = [
        RUN,
        "--corpus",
        work / "corpus",
        "--work",
        work / "run",
        "--stop-stage",
        "7",
        *options,
    ]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        return f"Stopped: {done.stderr.strip().splitlines()[-1]} | | |"
    recogniser = lidkit.load(work / "run/exp/model")
    answers = [(language, recogniser.identify(file)) for language, files in case.asked.items() for file in files]
    right = np.array([answer.language == language for language, answer in answers])
    sure = np.array([max(answer.posteriors.values(), default=0) > SURE for _, answer in answers])
    return f"{len(answers)} | {right.mean():.0%} | {(right & sure).mean():.0%} | {(~right & sure).mean():.0%}"


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--seeds", default="0", help="one draw of each case for each, such as '0 1 2'")
    parser.add_argument("--cases", default="", help="only these, such as '1-voice 100-and-7'")
    parser.add_argument("commonvoice", type=Path, help="a folder with LOCALE/validated.tsv and LOCALE/clips")
    parser.add_argument("voxlingua", type=Path, help="a folder with LANGUAGE/FILE")
    parser.add_argument("work", type=Path)
    parser.add_argument("options", nargs="*", help="of run.sh")
    args = parser.parse_args()

    print(f"| Case | Seed | Clips | Right | Right, above {SURE} | Wrong, above {SURE} |\n|---|---|---|---|---|---|")
    for seed in map(int, args.seeds.split()):
        for name, case in cases(args.commonvoice, args.voxlingua, seed).items():
            if name in args.cases.split() or not args.cases:
                print(
                    f"| {name} | {seed} | {measure(case(), args.work / f'{name}-{seed}', args.options)} |", flush=True
                )


if __name__ == "__main__":
    script.run(main)
