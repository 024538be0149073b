"""Adapting a whole model to a few labelled clips, as far as their own held-out speakers show that it helps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lidkit.backends import adaptation
from lidkit.backends.adaptation import DEFAULTS, Settings
from lidkit.backends.doubt import deal_speakers
from lidkit.backends.fusion import cross_entropy, voices_of
from lidkit.backends.probabilities import log_posteriors
from lidkit.backends.trained import Backend
from lidkit.backends.training import Examples
from lidkit.backends.trust import Trust
from lidkit.model import Model, System

SCALES = np.exp(np.linspace(-2, 0, 41))  # of the fused scores. A few right answers are no ground for more confidence
SCALE_DEVIATION = 0.3  # of the scale's logarithm, before any voice is heard
CAUTION = 3  # means that are only guessed move as for a third of the voices, or other languages would suffer
Clips = Mapping[str, Examples]  # the same segments, with each front end's vectors


class Outcome(NamedTuple):
    """The figures are for whole clips of held-out speakers, and NaN where there are none."""

    model: Model
    adapted: bool  # whether the clips of the languages that it knew were used
    before: float  # the Cllr of those clips, were they not used
    after: float  # and were they used
    accuracy: dict[str, float]  # for each added language


def has_statistics(model: Model) -> bool:
    """Without them, it cannot learn a language."""
    return all(system.backend.statistics for system in model.systems)


def fused(model: Model, clips: Clips, rows: np.ndarray) -> np.ndarray:
    """(rows, languages) log-likelihoods, before any doubt is mixed in."""
    vectors = {name: (examples.vectors[rows], examples.seconds[rows]) for name, examples in clips.items()}
    return replace(model, final=replace(model.final, trust=None)).score_vectors(vectors)[0]


def taught(model: Model, clips: Clips, rows: np.ndarray, languages: list[str], settings: Settings) -> Model:
    """The model whose back ends have learnt from these rows of the clips. It has no `trust` in added languages."""
    if not rows.any() and languages == model.languages:
        return model
    gaussians = [system for system in model.systems if system.name == f"{system.front_end}_gaussian"]
    guesses = {system.front_end: adaptation.guessed(system.backend) for system in gaussians}

    def changed(system: System) -> Backend:
        backend, examples = system.backend, clips[system.front_end][rows]
        if backend.statistics:
            return adaptation.adapt(backend, examples, languages, settings)
        if guess := guesses.get(system.front_end):
            cautious = settings._replace(known=CAUTION * settings.known)
            backend = adaptation.adapt(replace(backend, statistics=guess), examples, languages, cautious)
        return replace(backend, statistics=None)

    systems = [replace(system, backend=changed(system)) for system in model.systems]
    fusion = adaptation.widened(model.final.fusion, adaptation.widening(model.languages, languages))
    return replace(model, systems=systems, final=replace(model.final, languages=languages, fusion=fusion))


def adapt(model: Model, clips: Clips, languages: list[str], settings: Settings = DEFAULTS) -> Outcome:
    """`languages` are the model's and any to add. The clips' labels number them, and each has two speakers or more."""
    about = next(iter(clips.values()))
    folds, added = deal_speakers(about, about), ~np.isin(languages, model.languages)
    whole, new, everything = about.durations == 0, added[about.labels], np.ones(len(folds), bool)

    def held_out(rows: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(rows), len(languages)))
        for held in (folds == fold for fold in np.unique(folds)):
            scores[held] = fused(taught(model, clips, rows & ~held, languages, settings), clips, held)
        return scores

    rows, scores, scale, adapted = new, held_out(new), 1.0, False
    before = after = np.nan
    if (known := whole & ~new).any():
        raw = held_out(everything)
        tried = (
            raw
            * np.array([_scale(raw, about, known & (folds != fold)) for fold in range(folds.max() + 1)])[folds, None]
        )
        before, after = (cross_entropy(each[known], about.labels[known])[0] / np.log(2) for each in (scores, tried))
        if adapted := after < before and _is_better(tried[known], scores[known], about[known]):
            rows, scores, scale = everything, tried, _scale(raw, about, known)

    result = taught(model, clips, rows, languages, settings)
    fusion, trust = result.final.fusion, model.final.trust
    if trust and added.any():
        earned = Trust.fit(scores, about.labels, about.seconds, about.speakers).log_odds
        trust = Trust(np.where(added, earned, trust.log_odds @ adaptation.widening(model.languages, languages)))
    fusion = replace(fusion, weights=scale * fusion.weights, offsets=scale * fusion.offsets)
    right = scores.argmax(axis=1) == about.labels
    accuracy = {languages[label]: right[whole & (about.labels == label)].mean() for label in np.flatnonzero(added)}
    result = replace(result, final=replace(result.final, fusion=fusion, trust=trust))
    return Outcome(result, bool(adapted), before, after, accuracy)


def _is_better(scores: np.ndarray, rival: np.ndarray, about: Examples) -> bool:
    """Whether the mean gain of a speaker, in the log posterior of the truth, is more than its standard error."""
    gains = (log_posteriors(scores) - log_posteriors(rival))[np.arange(len(scores)), about.labels]
    speakers = np.unique(about.speakers, return_inverse=True)[1]
    gains = np.bincount(speakers, gains) / np.bincount(speakers)
    return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def _scale(scores: np.ndarray, about: Examples, rows: np.ndarray) -> float:
    """The likeliest factor that calibrates these rows of the (segments, languages) scores."""
    if not rows.any():
        return 1.0
    labels = about.labels[rows]
    voices = len(voices_of(labels, about.speakers[rows], about.seconds[rows])[0])
    losses = np.array([voices * cross_entropy(scale * scores[rows], labels)[0] for scale in SCALES])
    return float(SCALES[np.argmin(losses + (np.log(SCALES) / SCALE_DEVIATION) ** 2 / 2)])
