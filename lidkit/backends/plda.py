"""Two-covariance PLDA, in which languages are drawn from one Gaussian, and their vectors from another."""

import numpy as np
from scipy.linalg import eigh

from lidkit.backends.fusion import count_voices
from lidkit.backends.layers import Affine, Chain, Layer
from lidkit.backends.linear import CovarianceClassifier


class PldaClassifier(CovarianceClassifier):
    """Scores are predictive log-likelihoods, which allow for how little is known of each language's mean.

    A speaker counts as one observation, and every language as having the usual number, so that none is favoured.
    """

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        first, moments = self._moments(vectors, labels, speakers)
        count = count_voices(labels, speakers).mean()
        centre = moments.means.mean(axis=0)
        # On these axes the covariance within languages is the identity, and that between them is diagonal.
        between, axes = eigh(np.atleast_2d(np.cov(moments.means.T)), moments.shrunk(self.shrinkage_))
        variance = between / (count * between + 1)  # of a language's true mean
        means = count * variance * ((moments.means - centre) @ axes)
        weights = axes @ (means / (1 + variance)).T
        return Chain([first, Affine(weights, -centre @ weights - (means**2 / (1 + variance)).sum(axis=1) / 2)])
