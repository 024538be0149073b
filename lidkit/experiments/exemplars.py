"""The systems of the exemplar paper's Table 1 and Figure 2, trained on cuts of one duration."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lidkit.backends.base import numbered, sphere
from lidkit.backends.exemplar import ExemplarClassifier, ExemplarEncoder
from lidkit.backends.layers import Affine, Chain, Layer, unit_length
from lidkit.backends.linear import ClassMoments, CosineClassifier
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


class EncoderComparison(ExemplarClassifier):
    """The scorers that ExemplarClassifier gives for several encoders, from one conditioning and one k-means."""

    def fit_all(self, cuts: Examples, encoders: Sequence[str]) -> list[Trained]:
        """The baseline, the control and each encoder, on cuts that all have one duration."""
        vectors, labels, speakers = cuts.vectors, cuts.labels, numbered(cuts.speakers)
        if self.lda:
            cosine = CosineClassifier().fit(vectors, labels, speakers)
            condition, baseline = cosine.conditioner_, cosine.scorer_
        else:
            condition = sphere(vectors)
            means = unit_length(ClassMoments.of(vectors, labels, condition).means)
            baseline = Chain([condition, Affine(means.T, np.zeros(len(means)))])

        for_svm, for_templates = self._divide(labels, speakers)
        points, truth = condition(vectors[for_svm]), labels[for_svm]
        clustering = ExemplarEncoder(exemplars=self.exemplars, random_state=self.random_state)
        dictionary = clustering.fit(condition(vectors[for_templates]), labels[for_templates]).encoding_
        size, shared = dictionary.spreads.shape[1], bool(np.isin(speakers[for_svm], speakers[for_templates]).any())

        setting = (self.lda, float(cuts.durations[0]))
        trained = [
            Trained(BASELINE, *setting, baseline),
            Trained(CONTROL, *setting, Chain([condition, self._svm(points, truth)])),
        ]
        for encoder in encoders:
            self.encoder, encoding = encoder, dataclasses.replace(dictionary, kind=encoder)
            threshold = self._choose_threshold(encoding, points, truth, speakers[for_svm])
            encoding = dataclasses.replace(encoding, threshold=threshold)
            scorer = Chain([condition, encoding, self._svm(encoding(points), truth)])
            trained.append(Trained(encoder, *setting, scorer, size, threshold, shared))
        return trained
