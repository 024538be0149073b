"""The systems of the exemplar paper's Table 1 and Figure 2, trained on cuts of one duration."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.exemplar import ExemplarClassifier
from lidkit.backends.layers import Affine, Chain, Layer, sphere, unit_length
from lidkit.backends.linear import CosineClassifier
from lidkit.backends.training import Examples

BASELINE, CONTROL = "baseline", "svm"  # the cosine with each language's mean, and the SVM with no encoding


class Trained(NamedTuple):
    system: str  # an encoder, BASELINE or CONTROL
    lda: bool
    duration: float
    scorer: Layer
    exemplars: int = 0
    threshold: float = 0.0
    shared_cuts: bool = False  # whether the templates and the SVM had to learn from the same cuts


def baseline(cuts: Examples, lda: bool) -> tuple[Layer, float | None]:
    """The cosine scorer, and the shrinkage that cross-validation chose for its LDA."""
    if lda:
        cosine = CosineClassifier().fit(cuts.vectors, cuts.labels, cuts.speakers)
        return cosine.scorer_, cosine.shrinkage_
    means = unit_length(ClassMoments.of(cuts.vectors, cuts.labels, centre := sphere(cuts.vectors)).means)
    return Chain([centre, Affine(means.T, np.zeros(len(means)))]), None


def train(cuts: Examples, systems: Sequence[str], lda: bool, size: int | None, seed: int) -> Iterator[Trained]:
    """The baseline and then each system, on cuts that all have one duration."""
    (scorer, shrinkage), duration = baseline(cuts, lda), float(cuts.durations[0])
    yield Trained(BASELINE, lda, duration, scorer)
    for system in systems:
        fitted = ExemplarClassifier(None if system == CONTROL else system, size, lda, random_state=seed)
        fitted.set_params(shrinkage=shrinkage).fit(cuts.vectors, cuts.labels, cuts.speakers)
        trained = Trained(system, lda, duration, fitted.scorer_)
        if fitted.encoder:
            count, shared = fitted.encoding_.spreads.shape[1], fitted.shares_speakers_
            trained = trained._replace(exemplars=count, threshold=fitted.threshold_, shared_cuts=shared)
        yield trained
