"""The window-length paper's chain: Gaussian classifier, ZT-norm, discriminative Gaussian back end, FoCal's fusion."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from lidkit.backends.fusion import Fusion, count_voices, cross_entropy, fit_focal
from lidkit.backends.score_backend import DiscriminativeGaussian, zt_norm
from lidkit.backends.training import Examples
from lidkit.data.split import speaker_folds

Subset = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Family:
    """Systems to be fused in every combination, in one test condition."""

    names: list[str]
    scores: np.ndarray  # (systems, test segments, languages), from the back end; zero where there is no speech
    fusions: dict[Subset, Fusion]
    dev_cllr: dict[Subset, float]  # in bits, on development speakers that the fusion had not seen

    def fused(self, subset: Subset) -> np.ndarray:
        """The (test segments, languages) log-likelihoods of these systems' fusion."""
        scores = self.scores[list(subset)]
        return self.fusions[subset](scores, scores.any(axis=(0, 2)).astype(float))

    def best(self, size: int) -> Subset:
        """The subset of that many systems that the development data favours."""
        return min((subset for subset in self.fusions if len(subset) == size), key=self.dev_cllr.__getitem__)

    def name(self, subset: Subset) -> str:
        return "+".join(self.names[member] for member in subset)


def back_end(dev: Examples, raw: np.ndarray) -> np.ndarray:
    """Turn (segments, languages) raw scores into log-likelihoods, learning from `dev`, whose vectors are raw scores."""
    fitted = DiscriminativeGaussian().fit(zt_norm(dev.vectors, dev.vectors), dev.labels, dev.speakers)
    return fitted.scores(zt_norm(raw, dev.vectors))


def fuse(names: list[str], dev: Examples, raw_dev: Sequence[np.ndarray], raw_test: Sequence[np.ndarray]) -> Family:
    """Train every subset's fusion. Each system's raw scores are (segments, languages), and zero without speech.

    The back end flatters the segments that it learnt from, so the fusion learns from its cross-validated scores.
    """
    folds = speaker_folds(dev.labels, dev.speakers)
    held_out = np.zeros((len(names), *raw_dev[0].shape))
    scores = np.zeros((len(names), *raw_test[0].shape))
    for system, (ours, test) in enumerate(zip(raw_dev, raw_test, strict=True)):
        examples = dataclasses.replace(dev, vectors=ours)
        for held in folds:
            held_out[system, held] = back_end(examples[~held], ours[held]) * ours[held].any(axis=1, keepdims=True)
        scores[system] = back_end(examples, test) * test.any(axis=1, keepdims=True)

    covered = np.any(folds, axis=0)
    held_out, labels, folds = held_out[:, covered], dev.labels[covered], [held[covered] for held in folds]
    voices = count_voices(labels, dev.speakers[covered]).sum()
    fusions, dev_cllr = {}, {}
    for size in range(1, len(names) + 1):
        for subset in itertools.combinations(range(len(names)), size):
            fusions[subset] = fit_focal(held_out[list(subset)], labels, voices)
            dev_cllr[subset] = _cross_validated_cllr(held_out[list(subset)], labels, voices, folds)
    return Family(names, scores, fusions, dev_cllr)


def _cross_validated_cllr(scores: np.ndarray, labels: np.ndarray, voices: int, folds: list[np.ndarray]) -> float:
    fused = np.zeros(scores.shape[1:])
    for held in folds:
        fused[held] = fit_focal(scores[:, ~held], labels[~held], voices)(scores[:, held], np.ones(held.sum()))
    return cross_entropy(fused, labels)[0] / float(np.log(2))


def matching(dev: Examples, durations: np.ndarray, languages: int) -> tuple[np.ndarray | None, str]:
    """The mask of the development segments for a test condition with these nominal durations, and any caveat.

    None if no choice lets the back end be cross-validated.
    """
    matched = np.isin(dev.durations, durations)
    enough = count_voices(dev.labels[matched], dev.speakers[matched], languages).min() >= 2
    rows = matched if enough else matched | (dev.durations == 0)
    folds = speaker_folds(dev.labels[rows], dev.speakers[rows])
    if len(folds) < 2 or len(set(dev.labels[rows])) < languages or len(set(dev.labels[rows][np.any(folds, 0)])) < 2:
        return None, "is left out: the development set needs speech in every language, from two speakers or more"
    if (rows != matched).any():
        return rows, "also learns from whole development utterances: a language has fewer than two speakers that long"
    return rows, ""
