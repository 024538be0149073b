#!/usr/bin/env python3
"""Which evidence helps the open-set score, judged on a finished run's development speakers, and never its test set.

Each round draws some targets to be unknown, and trains back ends on the rest. Further targets can stand in for the
other training languages, where the run has none. The development speakers are then scored in two folds, each by the
fusion of the other.

Example:
    benchmarks/open_set_folds.py --systems "deep_gaussian decoder_gaussian tokens_mapping" work/whisper/exp
"""

import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from lidkit import script
from lidkit.backends.probabilities import log_mean_exp
from lidkit.backends.registry import BACKENDS
from lidkit.backends.trained import Backend
from lidkit.backends.training import Examples, fit_twice
from lidkit.evaluation.metrics import OUT, OUT_OF_SET_PRIOR, Trials
from lidkit.io.tables import read_labels
from lidkit.model import FinalFusion
from lidkit.recipe import systems
from lidkit.recipe.backend_steps import read_examples


def measures(scores: np.ndarray, out: np.ndarray, labels: np.ndarray) -> list[float]:
    """Open-set Cavg, the mean of the known named and the unknown rejected, and the Cllr of known against unknown."""
    known, odds = labels >= 0, out - log_mean_exp(scores)
    rejected = out + np.log(OUT_OF_SET_PRIOR) > scores.max(axis=1) + np.log((1 - OUT_OF_SET_PRIOR) / scores.shape[1])
    named = ~rejected & (scores.argmax(axis=1) == labels)
    cllr = (np.logaddexp(0, odds[known]).mean() + np.logaddexp(0, -odds[~known]).mean()) / 2 / np.log(2)
    cavg = Trials(scores, np.where(known, labels, OUT), out).cavg()
    return [100 * cavg, 50 * (named[known].mean() + rejected[~known].mean()), cllr]


def judge(backends: list[Backend], devs: list[Examples]) -> dict[str, list[float]]:
    """The measures, for whole clips and then for 3 s, of each choice of evidence."""
    about, pairs = devs[0], list(zip(backends, devs, strict=True))
    scores = np.array([backend(dev.vectors, dev.seconds) for backend, dev in pairs])
    others = np.array([backend.score_others(dev.vectors, dev.seconds) for backend, dev in pairs])
    shares = np.array([backend.others.share if backend.others else 0 for backend in backends])
    ways = {
        "shape alone": (others * np.nan, shares),
        "training languages": (np.where(shares[:, None] == 0, others, np.nan), shares),
        "encoder's languages": (np.where(shares[:, None] > 0, others, np.nan), shares),
        "both, with no share": (others, shares * 0),
        "both": (others, shares),
    }
    folds, found = np.array([zlib.crc32(speaker.encode()) % 2 for speaker in about.speakers]), {}
    for way, (evidence, share) in ways.items():
        fused, out = np.zeros_like(scores[0]), np.zeros(len(folds))
        for held in (folds == 0, folds == 1):
            rest = about[rows := ~held & (about.labels >= 0)]
            known = backends[0].languages, scores[:, rows], rest.labels, rest.seconds, rest.speakers
            final = FinalFusion.fit(*known, evidence[:, rows], share)
            fused[held], out[held] = final(scores[:, held], about.seconds[None, held], evidence[:, held])
        conditions = (about.durations == 0, about.durations == 3)
        found[way] = [value for rows in conditions for value in measures(fused[rows], out[rows], about.labels[rows])]
    return found


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--systems", default="w20_gaussian")
    parser.add_argument("--unknown", type=int, default=3, help="targets that are unknown in each round")
    parser.add_argument("--background", type=int, default=0, help="targets that are other training languages")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    rows = [row for row in systems.read(args.exp / systems.TABLE) if row.system in args.systems.split()]
    folders = [args.exp / "vectors" / row.front_end for row in rows]
    targets = sorted(set(read_labels(folders[0] / "train/utt2lang").values()))
    sets = [[read_examples(folder / name, targets).usable() for name in ("train", "dev")] for folder in folders]
    generator, results = np.random.default_rng(0), defaultdict(list)
    for _ in range(args.rounds):
        _, background, kept = np.split(generator.permutation(len(targets)), np.cumsum([args.unknown, args.background]))
        number, backends, devs = np.full(len(targets), -1), [], []
        number[kept] = range(len(kept))
        for row, folder, (train, dev) in zip(rows, folders, sets, strict=True):
            others = train[np.isin(train.labels, background) & (train.durations == 3) & ~train.perturbed].vectors
            if not args.background:
                others = read_examples(folder / "others", []).vectors
            dev = dev[~np.isin(dev.labels, background) & ~dev.perturbed]
            train, dev = (replace(part, labels=number[part.labels]) for part in (train, dev))
            name, options = BACKENDS[row.backend]
            known = resolve_name(name)(**options), train.usable(), dev.usable(), [targets[n] for n in kept]
            backends.append(fit_twice(*known, "all", None, others)[0])
            devs.append(dev)
        for way, values in judge(backends, devs).items():
            results[way].append(values)
    print("Whole clips, then 3 s: open-set Cavg; the mean of known named and unknown rejected; Cllr of that choice.")
    for way, rounds in results.items():
        print("{:20}{:6.1f}{:6.1f}{:6.2f}   |{:6.1f}{:6.1f}{:6.2f}".format(way, *np.mean(rounds, axis=0)))


if __name__ == "__main__":
    script.run(main)
