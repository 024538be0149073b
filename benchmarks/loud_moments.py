#!/usr/bin/env python3
"""Count a model's right answers on quiet speech beside a loud sound, and on talkers of very different levels.

Each clip is brought to a level, and a sound that peaks near full scale is put before it, within it or after it.
For two talkers, a clip follows another that is 30 dB louder. To choose the detector's constants,
give it development speakers and change one at a time with --set.

Example:
    benchmarks/loud_moments.py exp/model data/sets/dev /corpora/esc10
    benchmarks/loud_moments.py --set LOUD=12 --levels -36 -- exp/model data/sets/dev /corpora/esc10
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

import lidkit
from lidkit import script
from lidkit.features import vad
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir

RATE = 16000
TIME = np.arange(RATE // 2) / RATE


def read(file: Path) -> np.ndarray:
    return read_audio(file, RATE) / 32768


def at_level(samples: np.ndarray, dbfs: float) -> np.ndarray:
    return samples * 10 ** (dbfs / 20) / samples.std()


def loudest(samples: np.ndarray, seconds: float) -> np.ndarray:
    """The stretch of this length with the most energy, peaking at -3 dBFS."""
    length, total = min(round(seconds * RATE), len(samples) - 1), np.cumsum(np.square(samples, dtype=np.float64))
    stretch = samples[(total[length:] - total[:-length]).argmax() :][:length]
    return stretch * 0.7 / np.abs(stretch).max()


def readable(folder: Path) -> Iterator[np.ndarray]:
    for file in sorted(folder.rglob("*.*")):
        with suppress(lidkit.LidkitError):
            yield read(file)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--levels", type=float, nargs="+", default=[-26, -36, -46], help="of the speech, in dBFS")
    parser.add_argument("--every", type=script.positive, default=1, help="take every nth clip")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="of lidkit.features.vad")
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="a data directory with one clip in each file")
    parser.add_argument("noise", type=Path, help="a folder of sounds that are not speech")
    args = parser.parse_args()

    for name, value in (setting.split("=") for setting in args.set):
        setattr(vad, name, type(getattr(vad, name))(value))
    recogniser, data, noises = lidkit.load(args.model), DataDir.read(args.data), list(readable(args.noise))
    labels = {data.segment(key).recording: language for key, language in data.utt2lang.items()}
    clips = [(labels[key], read(Path(file))) for key, file in list(data.wav.items())[:: args.every]]
    generator = np.random.default_rng(0)
    sounds: dict[str, Callable[[int], np.ndarray]] = {
        "Nothing": lambda _: np.empty(0),
        "A beep of 0.5 s": lambda _: np.sin(2 * np.pi * 1000 * TIME) / 2,
        "A knock of 50 ms": lambda _: loudest(generator.normal(size=len(TIME)) * np.exp(-TIME / 0.02), 0.05),
        "A sound of 1 s": lambda number: loudest(noises[7 * number % len(noises)], 1),
        "A sound of 2 s": lambda number: loudest(noises[7 * number % len(noises)], 2),
        "A sound of 5 s": lambda number: loudest(noises[7 * number % len(noises)], 5),
    }

    def right(sound: Callable[[int], np.ndarray], level: float) -> int:
        count = 0
        for number, (language, clip) in enumerate(clips):
            audio = np.insert(at_level(clip, level), number % 3 * len(clip) // 2, sound(number))
            count += recogniser.identify(audio, RATE).language == language
        return count

    print(f"| Right answers of {len(clips)}, beside |", *(f"{level:g} dBFS |" for level in args.levels))
    print("|---" * (1 + len(args.levels)) + "|")
    for name, sound in sounds.items():
        print(f"| {name} |", *(f"{right(sound, level)} |" for level in args.levels), flush=True)

    def seconds(*parts: np.ndarray) -> float:
        return recogniser.identify(np.concatenate(parts), RATE).speech_seconds

    pairs = [(at_level(clips[n - 1][1], -16), at_level(clips[n][1], -46)) for n in range(len(clips))]
    alone, together = np.sum([(seconds(quiet), seconds(loud, quiet) - seconds(loud)) for loud, quiet in pairs], axis=0)
    print(f"\nAfter a talker 30 dB louder, {together / alone:.0%} of a talker's speech still counts.")


if __name__ == "__main__":
    script.run(main)
