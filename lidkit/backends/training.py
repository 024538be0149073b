"""From labelled vectors to a calibrated back end."""

import copy
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lidkit.backends.fusion import fit_regularized
from lidkit.backends.trained import Backend

if TYPE_CHECKING:
    from lidkit.backends.base import LanguageClassifier

log = logging.getLogger(__name__)
TRAIN_ON = ("all", "whole", "matched")
MIN_CUTS = 16  # of each language, for a duration to get a scorer of its own


@dataclass(frozen=True)
class Examples:
    """A table of labelled segments. `vectors` is (segments, R), and every other column is (segments,)."""

    names: np.ndarray
    vectors: np.ndarray
    labels: np.ndarray  # numbers of languages; -1 for any other
    speakers: np.ndarray
    seconds: np.ndarray  # of speech; with 0 the vector means nothing
    durations: np.ndarray  # the nominal seconds of a cut; 0 for a whole utterance
    perturbed: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        return Examples(*(column[rows] for column in vars(self).values()))

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def usable(self) -> "Examples":
        """Select the segments of a target language that hold speech."""
        return self[(self.labels >= 0) & (self.seconds > 0)]


def fit(
    estimators: Mapping[float | None, "LanguageClassifier"],
    train: Examples,
    languages: list[str],
    others: np.ndarray | None = None,
) -> Backend:
    """Fit an uncalibrated back end with one scorer for each group: a nominal duration, or None for all examples."""
    scorers = []
    for duration, estimator in estimators.items():
        part = train if duration is None else train[train.durations == duration]
        scorers.append(estimator.fit(part.vectors, part.labels, part.speakers).scorer_)
    return Backend(languages, scorers, [duration or 0.0 for duration in estimators], others=estimator.others(others))


def _groups(train: Examples, languages: int, train_on: str) -> list[float | None]:
    """List the groups of examples that get a scorer each: nominal durations, 0 for whole utterances, None for all."""
    if train_on != "matched":
        return [0.0 if train_on == "whole" else None]
    supplied = []
    for duration in np.unique(train.durations[train.durations > 0]).tolist():
        if np.bincount(train.labels[train.durations == duration], minlength=languages).min() >= MIN_CUTS:
            supplied.append(duration)
        else:
            log.info(f"no scorer for {duration:g} s: a language has fewer than {MIN_CUTS} cuts of that length")
    return supplied or [None]


def fit_twice(
    estimator: "LanguageClassifier",
    train: Examples,
    dev: Examples,
    languages: list[str],
    train_on: str,
    refit_on: Examples | None,
    others: np.ndarray | None = None,
) -> tuple[Backend, Backend]:
    """Return a back end that `dev` has only calibrated, and the one to keep. `others` are other languages' vectors.

    The latter's scorers learn again from `refit_on`, which is both sets. They keep the settings that cross-validation
    chose, since other settings would change the scale of their scores, and so the calibration still holds.
    """
    estimators = {group: copy.copy(estimator) for group in _groups(train, len(languages), train_on)}
    first = kept = fit(estimators, train, languages, others)
    scores, plain = first.raw_scores(dev.vectors, dev.seconds)[None], ~dev.perturbed
    calibration = fit_regularized(scores[:, plain], dev.labels[plain], dev.seconds[plain], dev.speakers[plain])
    if refit_on:
        kept = fit({group: fitted.settled() for group, fitted in estimators.items()}, refit_on, languages, others)
    return replace(first, calibration=calibration), replace(kept, calibration=calibration)
