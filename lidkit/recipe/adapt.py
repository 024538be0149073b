"""`lidkit adapt`: a new model for another channel, or with further languages, from a few labelled clips."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lidkit.backends import adaptation
from lidkit.backends.adaptation import DEFAULTS, MapSettings
from lidkit.backends.fusion import PosteriorSmoothing, cross_entropy, fit_scale
from lidkit.backends.probabilities import log_posteriors
from lidkit.backends.trained import Backend
from lidkit.backends.training import Examples
from lidkit.corpora.reading import speakers_unknown
from lidkit.data import speakers
from lidkit.data.cuts import DURATIONS, CutRule
from lidkit.data.languages import check_names
from lidkit.data.split import deal_speakers
from lidkit.errors import LidkitError, some
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import duration_of
from lidkit.io.files import read_text, write_text
from lidkit.jobs.step import Step
from lidkit.model import Model, System, Vectors
from lidkit.recipe.model_pass import ModelPass

log = logging.getLogger(__name__)
LEAST_SPEAKERS = 2  # of a language: one leaves nobody to check on, and would put their own vector in the model
RETRAIN = "Train it again with this lidkit, or give run.sh --front-ends-from and a corpus of all the languages."
CAUTION = 3  # means that are only guessed move as for a third of the voices, or other languages would suffer
Clips = Mapping[str, Examples]  # the same segments, with each front end's vectors


class Adaptation(NamedTuple):
    """An adapted model, with figures for the whole clips of held-out speakers, which are NaN if there are none."""

    model: Model
    adapted: bool  # whether the clips of the languages that it knew were used
    before: float  # the Cllr of those clips, were they not used
    after: float  # and were they used
    accuracy: dict[str, float]  # for each added language


def has_statistics(model: Model) -> bool:
    """Tell whether every back end kept class statistics, without which a model cannot learn a language."""
    return all(system.backend.statistics for system in model.systems)


def _fused(model: Model, clips: Clips, rows: np.ndarray) -> np.ndarray:
    """Return (rows, languages) log-likelihoods, before posterior smoothing."""
    vectors = {name: (examples.vectors[rows], examples.seconds[rows]) for name, examples in clips.items()}
    return replace(model, final=replace(model.final, smoothing=None)).score_vectors(vectors)[0]


def _with_clips(model: Model, clips: Clips, rows: np.ndarray, languages: list[str], settings: MapSettings) -> Model:
    """Return the model whose back ends have learnt from these rows of the clips. Its smoothing is as before."""
    if not rows.any() and languages == model.languages:
        return model
    gaussians = [system for system in model.systems if system.name == f"{system.front_end}_gaussian"]
    guesses = {system.front_end: adaptation.guess_statistics(system.backend) for system in gaussians}

    def changed(system: System) -> Backend:
        backend, examples = system.backend, clips[system.front_end][rows]
        if backend.statistics:
            return adaptation.adapt(backend, examples, languages, settings)
        if guess := guesses.get(system.front_end):
            cautious = settings._replace(known=CAUTION * settings.known)
            backend = adaptation.adapt(replace(backend, statistics=guess), examples, languages, cautious)
        return replace(backend, statistics=None)

    systems = [replace(system, backend=changed(system)) for system in model.systems]
    offsets = model.final.fusion.offsets @ adaptation.widening(model.languages, languages)
    fusion = replace(model.final.fusion, offsets=offsets)
    return replace(model, systems=systems, final=replace(model.final, languages=languages, fusion=fusion))


def adapt(model: Model, clips: Clips, languages: list[str], settings: MapSettings = DEFAULTS) -> Adaptation:
    """Adapt a model to clips whose labels number `languages`: its own, and any to add. Each needs two speakers."""
    about = next(iter(clips.values()))
    folds, added = deal_speakers(about.labels, about.speakers), ~np.isin(languages, model.languages)
    whole, new, everything = about.durations == 0, added[about.labels], np.ones(len(folds), bool)

    def held_out(rows: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(rows), len(languages)))
        for held in (folds == fold for fold in np.unique(folds)):
            scores[held] = _fused(_with_clips(model, clips, rows & ~held, languages, settings), clips, held)
        return scores

    def scale_for(scores: np.ndarray, rows: np.ndarray) -> float:
        return fit_scale(scores[rows], about.labels[rows], about.speakers[rows])

    rows, scores, scale, adapted = new, held_out(new), 1.0, False
    before = after = np.nan
    if (known := whole & ~new).any():
        raw = held_out(everything)
        scales = np.array([scale_for(raw, known & (folds != fold)) for fold in range(folds.max() + 1)])
        tried = raw * scales[folds, None]
        before, after = (cross_entropy(each[known], about.labels[known])[0] / np.log(2) for each in (scores, tried))
        if adapted := after < before and _is_better(tried[known], scores[known], about[known]):
            rows, scores, scale = everything, tried, scale_for(raw, known)

    result = _with_clips(model, clips, rows, languages, settings)
    fusion, smoothing = result.final.fusion, model.final.smoothing
    if smoothing and added.any():
        log_odds = PosteriorSmoothing.fit(scores, about.labels, about.speakers).log_odds
        log_odds[~added] = (smoothing.log_odds @ adaptation.widening(model.languages, languages))[~added]
        smoothing = PosteriorSmoothing(log_odds)
    fusion = replace(fusion, weights=scale * fusion.weights, offsets=scale * fusion.offsets)
    right = scores.argmax(axis=1) == about.labels
    accuracy = {languages[label]: right[whole & (about.labels == label)].mean() for label in np.flatnonzero(added)}
    result = replace(result, final=replace(result.final, fusion=fusion, smoothing=smoothing))
    return Adaptation(result, bool(adapted), before, after, accuracy)


def _is_better(scores: np.ndarray, rival: np.ndarray, about: Examples) -> bool:
    """Tell whether the mean gain of a speaker, in the log posterior of the truth, is more than its standard error."""
    gains = (log_posteriors(scores) - log_posteriors(rival))[np.arange(len(scores)), about.labels]
    speakers = np.unique(about.speakers, return_inverse=True)[1]
    gains = np.bincount(speakers, gains) / np.bincount(speakers)
    return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def _vectors(model: Model, vectors: Vectors) -> Vectors:
    return vectors


def read_clips(model_pass: ModelPass, step: Step, languages: list[str]) -> Clips:
    """The utterances that hold speech, and their shortest cuts."""
    segments, names, batches = model_pass.run(step, CutRule.of(model_pass.data, False, DURATIONS[:1]), _vectors)
    labels = np.array([languages.index(segments.utt2lang[name]) for name in names])
    who = np.array([segments.utt2spk[name] for name in names], object)
    durations = np.array([duration_of(segments.extra["utt2condition"][name]) for name in names])
    clips = {}
    for front_end in model_pass.model.front_end_names:
        vectors, seconds = map(np.concatenate, zip(*(batch[front_end] for batch in batches), strict=True))
        clips[front_end] = Examples(np.array(names), vectors, labels, who, seconds, durations, np.zeros(len(who), bool))
    spoken = np.all([examples.seconds > 0 for examples in clips.values()], axis=0)
    return {front_end: examples[spoken] for front_end, examples in clips.items()}


def scarce(voices: set[tuple[str, str]], data: DataDir, model: Model) -> list[str]:
    """List the languages with too few `voices`, pairs of a language and a speaker. Refuse any that is needed."""
    counts = Counter(language for language, _ in voices)
    few = sorted(language for language in set(data.utt2lang.values()) if counts[language] < LEAST_SPEAKERS)
    if set(few) - set(model.languages) or set(few) >= counts.keys():
        raise LidkitError(
            f"{data.path} has speech from fewer than {LEAST_SPEAKERS} speakers in {some(few)}. Add speakers, best "
            "ten or more for each language."
        )
    return few


def remarks(old: Model, outcome: Adaptation, spoken: set[str]) -> Iterator[str]:
    """Yield sentences on what was done, with the evidence for it."""
    if outcome.accuracy:
        shares = ", ".join(f"{language} {share:.0%}" for language, share in outcome.accuracy.items())
        yield f"Added {len(outcome.accuracy)} to the model's languages. Accuracy on held-out speakers: {shares}."
        if absent := sorted(set(old.languages) - spoken):
            yield (
                f"There are no clips of {some(absent)}, which may be taken for an added language when recorded as "
                "these clips were. If an added language is one of them under another name, give --language-map."
            )
    if known := sorted(spoken & set(old.languages)):
        change = (
            f"Cllr on held-out speakers of {some(known)} goes from {outcome.before:.3f} to {outcome.after:.3f} bits"
        )
        if outcome.adapted:
            yield f"Adapted: {change}, a gain of {1 - outcome.after / outcome.before:.0%}."
        else:
            copy = "" if outcome.accuracy else " The new model answers as the old one does."
            yield f"Held back: {change}, which is no clear gain, so their clips are not used.{copy}"
    if not has_statistics(old):
        yield f"The model has no class statistics, so it adapts on a guess, and learns no language. {RETRAIN}"


def run(args: argparse.Namespace) -> None:
    """Write the new model to `args.out`, unless it is current, and print what was gained."""
    model_pass = ModelPass.of(args)
    old, data = model_pass.model, model_pass.data
    spoken = set(data.utt2lang.values())
    added = sorted(spoken - set(old.languages))
    if added and not has_statistics(old):
        raise LidkitError(
            f"{args.model} has no class statistics, as lidkit 1.0.0 kept none, so it cannot learn {some(added)}. "
            f"{RETRAIN} Clips of its own languages alone can still adapt it to a channel."
        )
    check_names(args.data, added, added)
    scarce({(data.utt2lang[name], who) for name, who in data.utt2spk.items()}, data, old)
    languages = sorted([*old.languages, *added]) if added else old.languages

    step = model_pass.step("adapt")
    if not step.is_current():
        with step:
            clips = read_clips(model_pass, step, languages)
            about = next(iter(clips.values()))
            names = np.take(languages, about.labels)
            few = scarce(set(zip(names.tolist(), about.speakers, strict=True)), data, old)
            outcome = adapt(old, {key: part[~np.isin(names, few)] for key, part in clips.items()}, languages)

            notes = list(remarks(old, outcome, spoken - set(few)))
            if few:
                notes.append(f"Left out {some(few)}, for having fewer than {LEAST_SPEAKERS} speakers.")
            if speakers_unknown(data):
                notes.append("Speakers are unknown, so each recording counts as one, and the figures may be too good.")
            if old.speakers is not None and (familiar := speakers.among(old.speakers, data)):
                notes.append(f"The model has already learnt from speakers of these names: {some(familiar, 2)}.")
            learnt = outcome.adapted or added
            hashes = np.union1d(speakers.hashed(data), np.empty(0, int) if old.speakers is None else old.speakers)
            models.save(step.staged(models.MODEL), replace(outcome.model, speakers=hashes) if learnt else old)
            write_text(step.staged("notes"), "".join(f"{note}\n" for note in notes))
    print(read_text(step.out / "notes"), end="")
    log.info(f"the new model: {args.out}")
