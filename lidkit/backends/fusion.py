"""Calibration and fusion by multiclass logistic regression: one weight a system, one offset a language.

Calibration is the fusion of one system. Scores are (systems, segments, languages) and `seconds` is (segments,).
All that holds confidence down is here, and goes by the number of voices. A voice is one speaker in one language:
however many segments it has, they are one piece of evidence.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from lidkit.backends.probabilities import log_mean_exp, log_posteriors

KNEES = (0.0, 2.0, 15.0)  # seconds
# Prior deviations. They hold sway on a small development set, and fade as its speakers grow in number.
OFFSET_DEVIATION = 0.1
BIASED_OFFSET_DEVIATION = 3.0  # where the data shows that scores favour some languages
DISAGREEMENT_DEVIATION = 0.1  # of one system's weight from the mean weight
SCALE_DEVIATION = 20.0  # of the fused scores, which would grow for ever on a set with no errors
RESCALING_DEVIATION = 0.3  # of the logarithm of a factor that recalibrates scores
ENOUGH_VOICES = 50  # with fewer, SCALE_DEVIATION shrinks
LONG_VOICES = 5  # the voices that must have spoken for so long, before a duration earns more weight
PRIOR_ODDS = 0.5  # that a calibration holds for new speakers, before any voice has borne it out
LEAST_GAIN = 0.5  # nats a voice. Scores that do no better are calibrated to promise little, and need no more smoothing


def _reliabilities(seconds: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """Return (segments, knees) curves that rise from 0 with no speech to 1, and are half way at their knee."""
    return seconds[:, None] / np.maximum(seconds[:, None] + knees, 1e-9)


@dataclass(frozen=True, eq=False)
class Fusion:
    """A weighted sum of systems' scores, whose weights depend on the seconds of speech."""

    weights: np.ndarray  # (systems, knees): a system's weight is a sum of reliability curves
    knees: np.ndarray  # (knees,)
    offsets: np.ndarray  # (languages,)
    longest: float | None = None  # the seconds beyond which the weights grow no more

    def scales(self, seconds: np.ndarray) -> np.ndarray:
        """Return the (systems, segments) factors that the scores are multiplied by."""
        return self.weights @ _reliabilities(seconds.clip(0, self.longest), self.knees).T

    def __call__(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Return (segments, languages) log-likelihoods that sum to zero; all zero for a segment with no speech."""
        fused = np.einsum("sn,snl->nl", self.scales(seconds), scores) + self.offsets
        return (fused - fused.mean(axis=1, keepdims=True)) * (seconds > 0)[:, None]


@dataclass(frozen=True, eq=False)
class PosteriorSmoothing:
    """Averages each language's likelihood over two hypotheses: that its scores hold, and that they say nothing.

    A calibration that rests on a few voices may owe its success to luck, or to those voices.
    """

    log_odds: np.ndarray  # (languages,), that the scores hold for new speakers

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Smooth calibrated (segments, languages) log-likelihoods, keeping their scale."""
        mixed = np.logaddexp(scores + self.log_odds, log_mean_exp(scores)[:, None]) - np.logaddexp(self.log_odds, 0)
        return np.where(scores.any(axis=1, keepdims=True), mixed, 0)  # flat scores stay exactly so

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> "PosteriorSmoothing":
        """Each voice multiplies its language's odds by how much likelier than chance the scores make the truth."""
        gain = max(np.log(scores.shape[1]) - cross_entropy(scores, labels)[0], LEAST_GAIN)
        return cls(np.log(PRIOR_ODDS) + gain * count_voices(labels, speakers, scores.shape[1]))


def cross_entropy(scores: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the loss in nats of (segments, languages) scores, every language weighing the same, and its gradient."""
    counts, rows = np.bincount(labels), np.arange(len(labels))
    weights = 1 / (counts[labels] * np.count_nonzero(counts))
    logs = log_posteriors(scores)
    gradient = np.exp(logs)
    gradient[rows, labels] -= 1
    return float(-weights @ logs[rows, labels]), gradient * weights[:, None]


def voice_segments(labels: np.ndarray, speakers: np.ndarray) -> list[list[int]]:
    """List the segments of each voice, given the (segments,) labels and speakers."""
    segments = defaultdict(list)
    for segment, voice in enumerate(zip(labels.tolist(), speakers.tolist(), strict=True)):
        segments[voice].append(segment)
    return list(segments.values())


def count_voices(labels: np.ndarray, speakers: np.ndarray, languages: int = 0) -> np.ndarray:
    """Return the (languages,) numbers of voices."""
    return np.bincount(labels[[rows[0] for rows in voice_segments(labels, speakers)]], minlength=languages)


def fit_focal(scores: np.ndarray, labels: np.ndarray, voices: int | None = None) -> Fusion:
    """Fit FoCal's fusion: fixed weights of either sign, and next to no regularisation.

    Given the number of `voices`, the offsets and the scale get their priors.
    """
    on_offsets, on_scale = (1 / (voices * d**2) if voices else 2e-6 for d in (OFFSET_DEVIATION, SCALE_DEVIATION))
    return _fit(scores, labels, np.ones(len(labels)), np.zeros(1), (on_offsets, 0, on_scale), lowest=None)


def fit_regularized(scores: np.ndarray, labels: np.ndarray, seconds: np.ndarray, speakers: np.ndarray) -> Fusion:
    """Fit weights that grow with duration, are never negative, and differ only as far as the data insists.

    Several systems should each be calibrated first, so that equal weights are a fair start.
    """
    counts = count_voices(labels, speakers)[np.unique(labels)]
    voices = len(counts) ** 2 / np.sum(1 / counts)  # languages weigh the same, so the scarcest limit what is known
    reach = [seconds[rows].max() for rows in voice_segments(labels, speakers)]
    longest = float(np.sort(reach)[-LONG_VOICES:][0])
    seconds = np.minimum(seconds, longest)
    scale_deviation = SCALE_DEVIATION * min(voices / ENOUGH_VOICES, 1)  # a few right answers may be luck

    def fit(offset_deviation: float) -> tuple[Fusion, float]:
        deviations = np.array([offset_deviation, DISAGREEMENT_DEVIATION, scale_deviation])
        fusion = _fit(scores, labels, seconds, np.array(KNEES), tuple(1 / (voices * deviations**2)), lowest=0)
        present, places = np.unique(labels, return_inverse=True)
        return fusion, voices * cross_entropy(fusion(scores, seconds)[:, present], places)[0]

    # Our own back ends favour no language, but another's scores may. Free offsets gain half a nat each by chance.
    (level, level_loss), (biased, biased_loss) = fit(OFFSET_DEVIATION), fit(BIASED_OFFSET_DEVIATION)
    return replace(biased if level_loss - biased_loss > scores.shape[2] + 2 else level, longest=longest)


def fit_scale(scores: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> float:
    """Find the likeliest factor, of at most 1, that recalibrates (segments, languages) log-likelihoods."""
    if not len(labels):
        return 1.0
    logs, voices = np.linspace(-2, 0, 41), count_voices(labels, speakers).sum()
    losses = np.array([voices * cross_entropy(np.exp(log) * scores, labels)[0] for log in logs])
    return float(np.exp(logs[np.argmin(losses + (logs / RESCALING_DEVIATION) ** 2 / 2)]))


def _fit(
    scores: np.ndarray,
    labels: np.ndarray,
    seconds: np.ndarray,
    knees: np.ndarray,
    penalties: tuple[float, ...],
    lowest: float | None,
) -> Fusion:
    """Minimise the cross-entropy with `penalties` on the offsets, on the weights' disagreement and on the scale."""
    from scipy.optimize import minimize

    # A language that the data lacks would only be pushed down, so it sits out and keeps an offset of zero.
    offsets, (present, labels) = np.zeros(scores.shape[2]), np.unique(labels, return_inverse=True)
    scores = scores[:, :, present]
    systems, _, languages = scores.shape
    scores = scores - scores.mean(axis=2, keepdims=True)
    unit = max(float(scores.std()), 1e-12)  # the search is better conditioned in units of the scores' spread
    curves = _reliabilities(seconds, knees)
    on_offsets, on_disagreement, on_scale = penalties

    def unpack(parameters: np.ndarray) -> Fusion:
        return Fusion(parameters[languages:].reshape(systems, -1) / unit, knees, parameters[:languages])

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        fusion = unpack(parameters)
        loss, gradient = cross_entropy(fusion(scores, seconds), labels)
        # The penalties are quadratic, so they are written as their gradients.
        disagreement = fusion.weights - fusion.weights.mean(axis=0)
        weight_pull = on_disagreement * disagreement / unit + on_scale * fusion.weights * unit
        pull = np.concatenate([on_offsets * fusion.offsets, weight_pull.ravel()])
        slope = np.concatenate(
            [gradient.sum(axis=0), (np.einsum("nl,snl->sn", gradient, scores) @ curves).ravel() / unit]
        )
        return loss + parameters @ pull / 2, slope + pull

    count = systems * len(knees)
    bounds = [(None, None)] * languages + [(lowest, None)] * count
    options = {"ftol": 1e-13, "gtol": 1e-8, "maxiter": 1000, "maxcor": 30}
    best = unpack(minimize(objective, np.zeros(languages + count), jac=True, bounds=bounds, options=options).x)
    offsets[present] = best.offsets
    return Fusion(best.weights, knees, offsets)
