"""A back end for vectors that are already scores: another recogniser's, over languages of its own."""

import numpy as np

from lidkit.backends.base import LanguageClassifier
from lidkit.backends.layers import Affine, Layer
from lidkit.backends.probabilities import log_posteriors


class MappingClassifier(LanguageClassifier):
    """A class's score is the weighted mean of the scores of the languages that its training speech is taken for.

    It learns so little that it keeps what the other recogniser knows, and it needs no language's name.
    """

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        posteriors = np.exp(log_posteriors(vectors))
        taken_for = np.column_stack([posteriors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
        weights = taken_for**2  # so that the odd confusion counts for little
        return Affine(weights / weights.sum(axis=0), np.zeros(weights.shape[1], weights.dtype))
