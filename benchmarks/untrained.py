#!/usr/bin/env python3
"""Whisper as `identify` uses it untrained: fit its fixed calibration, or measure it.

  fit       The constants of lidkit/identify/untrained.py, from training clips of several corpora, half of them at 8 kHz
  measure   Cavg among DATA's languages; and how often answers are right, among those and among all of Whisper's

Each DATA is a data directory labelled with Whisper's codes, and clips in other languages are left out.

Examples:
    benchmarks/untrained.py fit --every 2 vox/data/sets/train cv/data/sets/train
    benchmarks/untrained.py measure --rate 8000 vox/data/sets/test
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import lidkit
from lidkit import script
from lidkit.backends.fusion import KNEES, Fusion, cross_entropy
from lidkit.backends.probabilities import log_posteriors
from lidkit.evaluation.metrics import Trials
from lidkit.features.resample import resample
from lidkit.features.speech import Speech
from lidkit.frontends.statistics import extract
from lidkit.identify import untrained
from lidkit.identify.recogniser import Recogniser
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals

RATE = untrained.RATE


def clips(path: Path, languages: list[str], every: int) -> Iterator[tuple[int, np.ndarray]]:
    data = DataDir.read(path)
    codes = {clip: data.utt2lang[clip].partition("-")[0] for clip in originals(data)[::every]}
    for clip, samples in read_utterances(data.subset(clip for clip in codes if codes[clip] in languages), RATE):
        if isinstance(samples, np.ndarray):
            yield languages.index(codes[clip]), samples


def cut(samples: np.ndarray, seconds: float) -> np.ndarray:
    length = round(seconds * RATE)
    return samples[max(len(samples) - length, 0) // 2 :][:length]


def fit(recogniser: Recogniser, corpora: list[Path], every: int) -> None:
    model, sets = recogniser.model, []
    for path in corpora:
        labels, statistics = [], []
        for number, (label, samples) in enumerate(clips(path, model.languages, every)):
            rate = (8000, RATE)[number % 2]
            for seconds in (1.5, 3, 24):
                labels.append(label)
                speech = Speech(resample(cut(samples, seconds), RATE, rate), rate)
                statistics += next(extract(model.front_ends, speech))
        sets.append((np.array(labels), *model.front_ends[0].vectors(np.array(statistics))))

    ranks = np.log(np.arange(1, len(model.languages) + 1))

    def loss(values: np.ndarray) -> float:
        """Among all of Whisper's languages and among a corpus's own, since it is used both ways."""
        fusion, losses = Fusion(values[None, :-1], np.array(KNEES), np.zeros(len(ranks)), untrained.LONGEST), []
        for labels, tokens, seconds in sets:
            scores = fusion((tokens + values[-1] * ranks)[None], seconds)
            present, places = np.unique(labels, return_inverse=True)
            losses += [cross_entropy(scores, labels)[0], cross_entropy(scores[:, present], places)[0]]
        return float(np.mean(losses))

    start = np.array([1.0, 0, 0, 0])  # Whisper's scores as they are
    best = minimize(loss, start, bounds=[(0, None)] * len(start)).x
    print(f"WEIGHTS {best[:-1].round(2)}, PRIOR_POWER {best[-1]:.2f}: {loss(best):.3f} nats, from {loss(start):.3f}")


def measure(recogniser: Recogniser, path: Path, every: int, rate: int) -> None:
    names, labels, conditions = recogniser.languages, [], {"whole": 3600, "3 s": 3}
    rows: dict[str, list[list[float]]] = {condition: [] for condition in conditions}
    for label, samples in clips(path, names, every):
        labels.append(label)
        for condition, seconds in conditions.items():
            answer = recogniser.identify(resample(cut(samples, seconds), RATE, rate) / 32768, rate)
            rows[condition].append([answer.posteriors.get(name, 1) + 1e-300 for name in names])
    present, places = np.unique(labels, return_inverse=True)
    for condition, posteriors in rows.items():
        scores = np.log(posteriors)
        print(f"{condition}: {len(labels)} clips, Cavg {100 * Trials(scores[:, present], places).cavg():.1f} %")
        for part, truth in ((scores[:, present], places), (scores, labels)):
            best, right = np.exp(log_posteriors(part).max(axis=1)), part.argmax(axis=1) == truth
            bands = {"above 0.9": best > 0.9, "0.5 to 0.9": (best > 0.5) & (best <= 0.9), "below": best <= 0.5}
            told = [f"{name}: {right[band].sum()} of {band.sum()}" for name, band in bands.items()]
            print(f"  among {part.shape[1]}: {right.mean():.1%} right; {'; '.join(told)}")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--model", default="openai/whisper-base", help="the checkpoint")
    parser.add_argument("--every", type=script.positive, default=1, help="take one clip in this many")
    parser.add_argument("--rate", type=script.positive, default=RATE, help="for measure: 8000 is the telephone's band")
    parser.add_argument("task", choices=["fit", "measure"])
    parser.add_argument("data", type=Path, nargs="+")
    args = parser.parse_args()

    recogniser = lidkit.load(args.model)
    if args.task == "fit":
        return fit(recogniser, args.data, args.every)
    for path in args.data:
        measure(recogniser, path, args.every, args.rate)


if __name__ == "__main__":
    script.run(main)
