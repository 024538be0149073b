"""A back end for vectors that are already scores: another recogniser's, over languages of its own."""

import numpy as np

from lidkit.backends.base import LanguageClassifier
from lidkit.backends.layers import Affine, Layer
from lidkit.backends.probabilities import log_posteriors
from lidkit.backends.trained import Others

CLAIMED = 0.3  # the weight in a class from which a language counts as that class's own


class MappingClassifier(LanguageClassifier):
    """A class's score is the weighted mean of the scores of the languages that its training speech is taken for.

    It learns so little that it keeps what the other recogniser knows, and it needs no language's name.
    """

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        posteriors = np.exp(log_posteriors(vectors))
        taken_for = np.column_stack([posteriors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
        weights = taken_for**2  # so that the odd confusion counts for little
        self.weights_ = weights / weights.sum(axis=0)
        return Affine(self.weights_, np.zeros(weights.shape[1], weights.dtype))

    def others(self, vectors: np.ndarray | None) -> Others | None:
        """The other recogniser's languages that no class claims. An unknown language is likely to be one of them."""
        free = self.weights_.max(axis=1) < CLAIMED
        if not free.any() or len(free) <= len(self.classes_):
            return None
        weights = np.eye(len(free))[:, free] - self.weights_.mean(axis=1, keepdims=True)
        return Others(Affine(weights, np.zeros(free.sum())), share=1 / free.sum())
