"""Holding posteriors to what the calibration data has shown.

A calibration that rests on a few voices may owe its success to luck, or to those voices. So each language's likelihood
is averaged over two hypotheses: that the scores hold for new speakers of it, and that they say nothing about them.
"""

from dataclasses import dataclass

import numpy as np

from lidkit.backends.fusion import cross_entropy, voices_of
from lidkit.backends.probabilities import log_mean_exp

PRIOR_ODDS = 0.5  # that the scores hold, before any voice is heard
LEAST_GAIN = 0.5  # nats a voice. Scores that do no better are calibrated to promise little, and need no more doubt


@dataclass(frozen=True, eq=False)
class PosteriorSmoothing:
    log_odds: np.ndarray  # (languages,), that the scores hold

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Calibrated (segments, languages) log-likelihoods -> the same, on the same scale, with the doubt mixed in."""
        any_language = log_mean_exp(scores)[:, None]
        mixed = np.logaddexp(scores + self.log_odds, any_language) - np.logaddexp(self.log_odds, 0)
        return np.where(scores.any(axis=1, keepdims=True), mixed, 0)  # flat scores stay exactly so

    @classmethod
    def fit(
        cls, scores: np.ndarray, labels: np.ndarray, seconds: np.ndarray, speakers: np.ndarray
    ) -> "PosteriorSmoothing":
        """Each voice multiplies its language's odds by how much likelier than chance the scores make the truth."""
        languages = scores.shape[1]
        gain = max(np.log(languages) - cross_entropy(scores, labels)[0], LEAST_GAIN)
        voices = np.bincount(voices_of(labels, speakers, seconds)[0], minlength=languages)
        return cls(np.log(PRIOR_ODDS) + gain * voices)
