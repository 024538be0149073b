#!/usr/bin/env python3
"""Compare the default training of the UBM and the extractor with full EM, by cross-validation over training speakers.

WORK is a work folder that has been through stage 2 with the window w20; its test set is not read. Everything is trained
afresh in each of four folds, with that fold's number as the seed. Likelihoods are of held-out speakers, a frame.
Cavg is in per cent and Cllr in bits, of the Gaussian classifier, after one calibration of the pooled scores.

Example:
    benchmarks/ivector_training.py --ivector-dim 200 vox
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from deep_ivectors import figures

from lidkit import script
from lidkit.backends.base import numbered
from lidkit.backends.fusion import fit_regularized
from lidkit.backends.linear import GaussianClassifier
from lidkit.data import cuts
from lidkit.data.split import speaker_folds
from lidkit.features.speech import NO_GAPS, Speech
from lidkit.frontends.ivector import gmm, sizes
from lidkit.frontends.ivector.trainer import Trainer
from lidkit.frontends.ivector.variability import TotalVariability, objective
from lidkit.frontends.poolings.mixture import Mixture, Ubm
from lidkit.frontends.protocol import MAIN, FrontEnd
from lidkit.frontends.statistics import extract
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, Cut, cuts_of, originals
from lidkit.io.tables import read_list
from lidkit.recipe import ubm
from lidkit.recipe.extractor import StoredStatistics
from lidkit.recipe.feature_dirs import FeatureDir

FULL, DEFAULT, FURTHER = "Full EM", "The default", "The default, and a second iteration"


def batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(sizes.BATCH, len(rows), sizes.BATCH))


class Corpus:
    """The training and development sets together, with every cut of their target languages."""

    def __init__(self, work: Path) -> None:
        sets = [FeatureDir.read(work / "exp/mfcc" / name / "w20") for name in ("train", "dev")]
        self.stored = {name: features[name] for features in sets for name in features.data.utt2spk}
        self.read = {name: stored.open() for name, stored in self.stored.items()}
        self.ubm = models.load(work / "exp/ubm/w20" / models.FINAL, Ubm)
        first, second = (features.data for features in sets)
        self.everyone = DataDir(first.utt2spk | second.utt2spk, first.utt2lang | second.utt2lang)
        self.everyone.extra["utt2perturbation"] = first.extra["utt2perturbation"] | second.extra["utt2perturbation"]
        targets = read_list(work / "data/sets/targets")
        data = self.everyone.subset(name for name, label in self.everyone.utt2lang.items() if label in targets)

        rule, found = cuts.CutRule.of(data, test=False), dict[str, Cut]()
        for utterance in data.utt2spk:
            found |= rule(utterance, self.read[utterance].speech, NO_GAPS)
        self.segments = rule.listing(data, found)
        self.cuts, self.drawn = cuts_of(self.segments), {*data.utt2spk, *cuts.draw(data, found, len(found))}

    def frames(self, utterance: str) -> np.ndarray:
        return self.ubm.source.forward(self.read[utterance])[MAIN].values

    def statistics(self, mixture: gmm.Gmm, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The segments' (segments, C, 1 + D), and their seconds of speech."""
        front_end, rows = FrontEnd(self.ubm.source, pooling := Mixture(mixture)), []
        for cut in map(self.cuts.__getitem__, segments):
            rows += next(extract([front_end], Speech.stored(self.read[cut.utterance]), [cut]))
        return pooling.by_gaussian(np.array(rows)[:, 1:]), np.array(rows)[:, 0]

    def pieces(self, mixture: gmm.Gmm, utterances: np.ndarray) -> np.ndarray:
        """The statistics that the extractor is trained on, (pieces, C, 1 + D)."""
        front_end = FrontEnd(self.ubm.source, pooling := Mixture(mixture))
        shard = StoredStatistics(front_end, sizes.piece_frames(0), Path(), [], [])
        rows = [row[1:] for _, row in shard.pieces(map(self.stored.__getitem__, utterances), "cpu")]
        return pooling.by_gaussian(np.array(rows))

    def mixture(self, procedure: str, held: set[str], seed: int) -> gmm.Gmm:
        names = [name for name, speaker in self.everyone.utt2spk.items() if speaker not in held]
        size, total = len(self.ubm.gmm.weights), sum(int(self.read[name].speech.sum()) for name in names)
        wanted = size * (ubm.START_FRAMES if procedure == FULL else ubm.STEPWISE_FRAMES)
        sample = ubm.sample(self.ubm.source, [self.stored[name] for name in names], wanted, total, seed)
        if procedure != FULL:
            return gmm.fit_stepwise(sample, size, seed)
        mixture, stride = gmm.initialize(sample, size, seed), max(total // (ubm.PASS_FRAMES * size), 1)
        for _ in range(gmm.ITERATIONS):
            mixture = mixture.update(mixture.accumulate(self.frames(name)[::stride] for name in names))
        return mixture


def extractors(procedure: str, pieces: np.ndarray, rank: int, seed: int) -> Iterator[tuple[str, TotalVariability]]:
    trainer = Trainer((*pieces[0, :, 1:].shape, rank), 0, 5 if procedure == FULL else None, seed=seed)
    yield procedure, (model := trainer.fit(pieces))
    if procedure != FULL:
        yield FURTHER, trainer.iterate(model, lambda: batches(pieces))[0]


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--ivector-dim", type=script.positive, default=200)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()

    corpus = Corpus(args.work)
    segments, names = corpus.segments, np.array(list(corpus.segments.utt2spk))
    speakers, labels = np.array(list(segments.utt2spk.values())), numbered([segments.utt2lang[name] for name in names])
    condition = np.array([segments.extra["utt2condition"][name] for name in names])
    plain, drawn, whole = np.isin(names, originals(segments)), np.isin(names, list(corpus.drawn)), condition == WHOLE
    seconds = np.zeros(len(names))

    scores: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros((len(names), labels.max() + 1)))
    measures = defaultdict(list)
    for seed, held in enumerate(speaker_folds(labels, numbered(speakers), 4)):
        for procedure in (FULL, DEFAULT):
            began = time.process_time()
            mixture = corpus.mixture(procedure, set(speakers[held]), seed)
            pieces = corpus.pieces(mixture, names[~held & whole])
            trained = [
                (*one, time.process_time() - began) for one in extractors(procedure, pieces, args.ivector_dim, seed)
            ]

            new = names[held & whole & plain]
            fit = mixture.accumulate((corpus.frames(name) for name in new), gmm.BEAM).objective
            choices = {"All": ~held, "Drawn": ~held & drawn} if procedure == FULL else {"Drawn": ~held & drawn}
            vectors = np.zeros((len(trained), len(names), args.ivector_dim), np.float32)
            for rows in batches(np.flatnonzero(np.any([*choices.values(), held & plain], axis=0))):
                statistics, seconds[rows] = corpus.statistics(mixture, names[rows])
                vectors[:, rows] = [model.extract(statistics) for _, model, _ in trained]
            for (title, model, cpu), values in zip(trained, vectors, strict=True):
                gain = objective([model.accumulate(batches(corpus.pieces(mixture, new)))])
                measures[title].append((cpu, fit, gain))
                for choice, train in choices.items():
                    backend = GaussianClassifier().fit(values[train], labels[train], speakers[train])
                    scores[title, choice][held] = backend.scores(values[held])

    print("| Training | Copies' cuts | CPU s | UBM | Extractor's gain | Cavg, whole | Cllr | Cavg, 3 s | Cllr |")
    print("|---|---" + "|--:" * 7 + "|")
    for (title, choice), raw in scores.items():
        final = fit_regularized(raw[None, plain], labels[plain], seconds[plain], speakers[plain])(raw[None], seconds)
        cells = [figures(final[rows], labels[rows]) for rows in (plain & whole, plain & (condition == "3s"))]
        cpu, fit, gain = np.mean(measures[title], axis=0)
        print(f"| {title} | {choice} | {cpu:.1f} | {fit:.2f} | {gain:.3f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    script.run(main)
