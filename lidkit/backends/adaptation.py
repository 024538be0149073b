"""Teaching any trained back end a new channel or further languages, from a few examples and none of the old ones.

A back end keeps the statistics of a Gaussian classifier of its training vectors. New examples move its means, and
the change in that classifier's scores is added to the back end's own, on its own scale, so the calibration holds.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lidkit.backends.class_moments import ClassMoments, ClassStatistics
from lidkit.backends.fusion import voice_segments
from lidkit.backends.layers import Affine, Chain, Layer, Sum, UnitLength
from lidkit.backends.trained import Backend
from lidkit.backends.training import Examples


class MapSettings(NamedTuple):
    """The relevance factors and the shrinkage of the MAP adaptation. benchmarks/adapt.py compares other values."""

    known: float = 20  # the voices that a known language's old mean is worth
    new: float = 4  # and the centre of all languages, as a guess at a new one's mean
    shrinkage: float = 0.8  # of the covariance: a few voices say little of its narrow directions


DEFAULTS = MapSettings()


def widening(old: list[str], new: list[str]) -> np.ndarray:
    """Make the (old, new) matrix that takes the old languages' values to the new. An added one gets their mean."""
    same = np.equal.outer(old, new)
    return np.where(same.any(axis=0), same, 1 / len(old))


def guess_statistics(backend: Backend) -> ClassStatistics | None:
    """Guess the statistics of a Gaussian back end that kept none, from its weights and a spherical covariance.

    I-vectors come near that. It is good enough to follow a channel, but not to place a new language among the old.
    """
    match backend.scorers:
        case [Chain([Chain([Affine(), UnitLength()]) as first, Affine(np.ndarray() as weights)])]:
            size = len(weights)  # vectors of unit length have a variance of about 1 / size on each axis
            return ClassStatistics(first, ClassMoments(weights.T / size, np.eye(size) / size))
    return None


def adapt(backend: Backend, examples: Examples, languages: list[str], settings: MapSettings = DEFAULTS) -> Backend:
    """Return the back end adapted to the examples, whose labels number `languages`. Those include its own."""
    assert backend.statistics
    first, old, widen = backend.statistics.first, backend.statistics.moments, widening(backend.languages, languages)
    points, known = first(examples.vectors.astype(np.float64)), np.isin(languages, backend.languages)
    worth = np.where(known, settings.known, settings.new)[:, None]
    members = np.eye(len(languages))[examples.labels]
    for rows in voice_segments(examples.labels, examples.speakers):
        members[rows] /= len(rows)  # each voice counts once
    means = (worth * (widen.T @ old.means) + members.T @ points) / (worth + members.sum(axis=0)[:, None])
    new = replace(old, means=means)
    before, after = old.log_likelihoods(settings.shrinkage), new.log_likelihoods(settings.shrinkage)
    assert before.weights is not None and after.weights is not None
    weights, offsets = after.weights - before.weights @ widen, after.offsets - before.offsets @ widen

    scales = [_slope(before(points), scorer(examples.vectors.astype(np.float64))) for scorer in backend.scorers]

    def plus(layer: Layer, mix: np.ndarray) -> Layer:
        """Add the change in the scores to a layer, mixed by a (languages, outputs) matrix."""
        return Sum([layer, Chain([first, Affine(weights @ mix, offsets @ mix)])])

    count = len(languages)
    scorers = [
        plus(Chain([scorer, Affine(widen, np.zeros(count))]), scale * np.eye(count))
        for scorer, scale in zip(backend.scorers, scales, strict=True)
    ]
    # Scores for other languages count from the mean of its own, which has moved. An added language may be among them.
    others = backend.others if known.all() else None
    others = others and replace(others, scorer=plus(others.scorer, np.full((count, 1), -scales[-1] / count)))
    calibration = backend.calibration and replace(backend.calibration, offsets=backend.calibration.offsets @ widen)
    return Backend(languages, scorers, backend.durations, calibration, others, ClassStatistics(first, new))


def _slope(gaussian: np.ndarray, own: np.ndarray) -> float:
    """Measure how far a scorer's (segments, languages) scores rise for each nat of the Gaussian classifier's."""
    gaussian = gaussian - gaussian.mean(axis=1, keepdims=True)
    return max(float(np.sum(gaussian * own) / max(np.sum(gaussian**2), 1e-12)), 0.0)
