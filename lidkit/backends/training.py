"""From labelled vectors to a calibrated back end."""

import copy
import dataclasses
import logging
from collections.abc import Mapping
from dataclasses import dataclass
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
    """Segments with their vectors, (segments, R), and (segments,) of everything else."""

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
        """Those of a target language that hold speech."""
        return self[(self.labels >= 0) & (self.seconds > 0)]

    def supplies(self, duration: float, languages: int) -> bool:
        """Whether every language has enough cuts of this duration to train on."""
        return bool(np.bincount(self.labels[self.durations == duration], minlength=languages).min() >= MIN_CUTS)


def fit(
    estimators: Mapping[float | None, "LanguageClassifier"],
    train: Examples,
    languages: list[str],
    others: np.ndarray | None = None,
) -> Backend:
    """An uncalibrated back end with one scorer for each group: a nominal duration, or None for all examples."""
    scorers = []
    for duration, estimator in estimators.items():
        part = train if duration is None else train[train.durations == duration]
        scorers.append(estimator.fit(part.vectors, part.labels, part.speakers).scorer_)
    return Backend(languages, scorers, [duration or 0.0 for duration in estimators], others=estimator.others(others))


def choose_groups(train: Examples, languages: int, train_on: str) -> list[float | None]:
    if train_on != "matched":
        return [0.0 if train_on == "whole" else None]
    durations = [float(duration) for duration in np.unique(train.durations) if duration]
    supplied: list[float | None] = [duration for duration in durations if train.supplies(duration, languages)]
    for duration in (duration for duration in durations if duration not in supplied):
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
    """A back end that `dev` has only calibrated, and the one to keep. `others` are vectors of other languages.

    The latter's scorers learn again from `refit_on`, which is both sets. They keep the settings that cross-validation
    chose, since other settings would change the scale of their scores, and so the calibration still holds.
    """
    estimators = {group: copy.copy(estimator) for group in choose_groups(train, len(languages), train_on)}
    first = kept = fit(estimators, train, languages, others)
    scores, plain = first.raw_scores(dev.vectors, dev.seconds)[None], ~dev.perturbed
    calibration = fit_regularized(scores[:, plain], dev.labels[plain], dev.seconds[plain], dev.speakers[plain])
    if refit_on:
        kept = fit({group: fitted.settled() for group, fitted in estimators.items()}, refit_on, languages, others)
    return dataclasses.replace(first, calibration=calibration), dataclasses.replace(kept, calibration=calibration)


def fit_calibrated(
    estimator: "LanguageClassifier",
    train: Examples,
    dev: Examples,
    languages: list[str],
    train_on: str,
    refit_on: Examples | None,
) -> tuple[Backend, np.ndarray]:
    """A back end, and the (segments, languages) scores that it gave `dev` before it had seen those speakers."""
    first, kept = fit_twice(estimator, train, dev, languages, train_on, refit_on)
    return kept, first(dev.vectors, dev.seconds)
