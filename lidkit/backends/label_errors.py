"""How far each label is contradicted by classifiers that never heard its speaker."""

import numpy as np

from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.layers import sphere
from lidkit.backends.training import Examples

FOLDS = 5
SHRINKAGE = 0.2  # see benchmarks/suspects.py


def deal_speakers(dealt: Examples, segments: Examples) -> np.ndarray:
    """The fold of each of `segments`, when the speakers of `dealt` are dealt out language by language."""
    by_language = dealt.speakers[np.argsort(dealt.labels, kind="stable")]
    fold_of = {speaker: place % FOLDS for place, speaker in enumerate(dict.fromkeys(by_language))}
    return np.array([fold_of.get(speaker, 0) for speaker in segments.speakers])


def held_out_scores(learning: Examples, judged: Examples, languages: int, shrinkage: float = SHRINKAGE) -> np.ndarray:
    """(judged, languages) scores of Gaussian classifiers, each fitted to other speakers of `learning`.

    The labels of `judged` are not read. A language that has no other speakers gets NaN.
    """
    taught, asked = deal_speakers(learning, learning), deal_speakers(learning, judged)
    scores = np.full((len(asked), languages), np.nan)
    for fold in np.unique(asked):
        if (others := taught != fold).any():
            vectors, (present, labels) = (
                learning.vectors[others],
                np.unique(learning.labels[others], return_inverse=True),
            )
            moments = ClassMoments.of(vectors, labels, first := sphere(vectors))
            scores[np.ix_(asked == fold, present)] = moments.log_likelihoods(shrinkage)(
                first(judged.vectors[asked == fold])
            )
    return scores


def doubts(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(segments,): by how much the best other language outscores the label. It is NaN where the label has no score."""
    own = np.arange(scores.shape[1]) == labels[:, None]
    return np.fmax.reduce(np.where(own, np.nan, scores), axis=1) - scores[own]
