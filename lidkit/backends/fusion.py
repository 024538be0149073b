"""Calibration and fusion by multiclass logistic regression: one weight a system, one offset a language.

Calibration is the fusion of one system. Scores are (systems, segments, languages) and `seconds` is (segments,).
"""

from dataclasses import dataclass, replace

import numpy as np

from lidkit.backends.probabilities import log_posteriors

KNEES = (0.0, 2.0, 15.0)  # seconds
# Prior deviations. They hold sway on a small development set, and fade as its speakers grow in number.
OFFSET_DEVIATION = 0.1
BIASED_OFFSET_DEVIATION = 3.0  # where the data shows that scores favour some languages
DISAGREEMENT_DEVIATION = 0.1  # of one system's weight from the mean weight
SCALE_DEVIATION = 20.0  # of the fused scores, which would grow for ever on a set with no errors
ENOUGH_VOICES = 50  # pairs of a speaker and a language; with fewer, that deviation shrinks
WITNESSES = 5  # the voices that must have spoken for so long, before a duration earns more weight


def _reliabilities(seconds: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """(segments, knees): curves that rise from 0 with no speech to 1, and are half way at their knee."""
    return seconds[:, None] / np.maximum(seconds[:, None] + knees, 1e-9)


@dataclass(frozen=True, eq=False)
class Fusion:
    weights: np.ndarray  # (systems, knees): a system's weight is a sum of reliability curves
    knees: np.ndarray  # (knees,)
    offsets: np.ndarray  # (languages,)
    longest: float | None = None  # the seconds beyond which the weights grow no more

    def scales(self, seconds: np.ndarray) -> np.ndarray:
        """(systems, segments): what their scores are multiplied by."""
        return self.weights @ _reliabilities(seconds.clip(0, self.longest), self.knees).T

    def __call__(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """(segments, languages) log-likelihoods that sum to zero; all zero for a segment with no speech."""
        fused = np.einsum("sn,snl->nl", self.scales(seconds), scores) + self.offsets
        return (fused - fused.mean(axis=1, keepdims=True)) * (seconds > 0)[:, None]


def cross_entropy(scores: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss in nats of (segments, languages) scores, every language weighing the same, and its gradient."""
    counts, rows = np.bincount(labels), np.arange(len(labels))
    weights = 1 / (counts[labels] * np.count_nonzero(counts))
    logs = log_posteriors(scores)
    gradient = np.exp(logs)
    gradient[rows, labels] -= 1
    return float(-weights @ logs[rows, labels]), gradient * weights[:, None]


def voices_of(labels: np.ndarray, speakers: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The language and the longest segment, (voices,), of each pair of a speaker and a language.

    However many segments such a voice has, they are one piece of evidence.
    """
    longest: dict[tuple[int, str], float] = {}
    for label, speaker, length in zip(labels.tolist(), speakers.tolist(), seconds.tolist(), strict=True):
        longest[label, speaker] = max(length, longest.get((label, speaker), 0))
    return np.array([label for label, _ in longest]), np.array(list(longest.values()))


def fit_focal(scores: np.ndarray, labels: np.ndarray, voices: int | None = None) -> Fusion:
    """FoCal's fusion: fixed weights of either sign, and next to no regularisation.

    Given the number of pairs of a speaker and a language, `voices`, the offsets and the scale get their priors.
    """
    on_offsets, on_scale = (1 / (voices * d**2) if voices else 2e-6 for d in (OFFSET_DEVIATION, SCALE_DEVIATION))
    return _fit(scores, labels, np.ones(len(labels)), np.zeros(1), (on_offsets, 0, on_scale), lowest=None)


def fit_regularized(scores: np.ndarray, labels: np.ndarray, seconds: np.ndarray, speakers: np.ndarray) -> Fusion:
    """Weights that grow with duration, are never negative, and differ only as far as the data insists.

    Several systems should each be calibrated first, so that equal weights are a fair start.
    """
    spoken, reach = voices_of(labels, speakers, seconds)
    counts = np.unique(spoken, return_counts=True)[1]
    voices = len(counts) ** 2 / np.sum(1 / counts)  # languages weigh the same, so the scarcest limit what is known
    longest = float(np.sort(reach)[-WITNESSES:][0])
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


def _fit(
    scores: np.ndarray,
    labels: np.ndarray,
    seconds: np.ndarray,
    knees: np.ndarray,
    penalties: tuple[float, ...],
    lowest: float | None,
) -> Fusion:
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
