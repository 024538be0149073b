"""`lidkit adapt`: a new model for another channel, or with further languages, from a few labelled clips."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lidkit.backends.training import Examples
from lidkit.corpora.data import speakers_unknown
from lidkit.errors import LidkitError, some
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import duration_of
from lidkit.io.files import read_text, write_text
from lidkit.jobs.step import Step
from lidkit.model import Model
from lidkit.recipe import adaptation, speakers
from lidkit.recipe.adaptation import Clips, Outcome
from lidkit.recipe.cutting import DURATIONS, Cutter
from lidkit.recipe.hearing import Hearing
from lidkit.recipe.sets import check_names

log = logging.getLogger(__name__)
LEAST_SPEAKERS = 2  # of a language: one leaves nobody to check on, and would put their own vector in the model
RETRAIN = "Train it again with this lidkit, or give run.sh --front-ends-from and a corpus of all the languages."


def read_clips(hearing: Hearing, step: Step, languages: list[str]) -> Clips:
    """The utterances that hold speech, and their shortest cuts."""
    cutter = Cutter.of(hearing.data, "training", DURATIONS[:1])
    segments, names, batches = hearing.hear(step, cutter, Model.vectors)
    labels = np.array([languages.index(segments.utt2lang[name]) for name in names])
    who = np.array([segments.utt2spk[name] for name in names], object)
    durations = np.array([duration_of(segments.extra["utt2condition"][name]) for name in names])
    clips = {}
    for front_end in hearing.model.front_end_names:
        vectors, seconds = map(np.concatenate, zip(*(batch[front_end] for batch in batches), strict=True))
        clips[front_end] = Examples(np.array(names), vectors, labels, who, seconds, durations, np.zeros(len(who), bool))
    spoken = np.all([examples.seconds > 0 for examples in clips.values()], axis=0)
    return {front_end: examples[spoken] for front_end, examples in clips.items()}


def scarce(voices: set[tuple[str, str]], data: DataDir, model: Model) -> list[str]:
    """The data's languages with too few of these pairs of a language and a speaker. Only known ones can be spared."""
    counts = Counter(language for language, _ in voices)
    few = sorted(language for language in set(data.utt2lang.values()) if counts[language] < LEAST_SPEAKERS)
    if set(few) - set(model.languages) or set(few) >= counts.keys():
        raise LidkitError(
            f"{data.path} has speech from fewer than {LEAST_SPEAKERS} speakers in {some(few)}. Add speakers, best "
            "ten or more for each language."
        )
    return few


def remarks(old: Model, outcome: Outcome, spoken: set[str]) -> Iterator[str]:
    """What was done, with the evidence for it."""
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
    if not adaptation.has_statistics(old):
        yield f"The model has no class statistics, so it adapts on a guess, and learns no language. {RETRAIN}"


def run(args: argparse.Namespace) -> None:
    """Write the new model to `args.out`, unless it is current, and print what was gained."""
    hearing = Hearing.of(args)
    old, data = hearing.model, hearing.data
    spoken = set(data.utt2lang.values())
    added = sorted(spoken - set(old.languages))
    if added and not adaptation.has_statistics(old):
        raise LidkitError(
            f"{args.model} has no class statistics, as lidkit 1.0.0 kept none, so it cannot learn {some(added)}. "
            f"{RETRAIN} Clips of its own languages alone can still adapt it to a channel."
        )
    check_names(args.data, added, added)
    scarce({(data.utt2lang[name], who) for name, who in data.utt2spk.items()}, data, old)
    languages = sorted([*old.languages, *added]) if added else old.languages

    step = hearing.step("adapt")
    if not step.is_current():
        with step:
            clips = read_clips(hearing, step, languages)
            about = next(iter(clips.values()))
            names = np.take(languages, about.labels)
            few = scarce(set(zip(names.tolist(), about.speakers, strict=True)), data, old)
            outcome = adaptation.adapt(old, {key: part[~np.isin(names, few)] for key, part in clips.items()}, languages)

            notes = list(remarks(old, outcome, spoken - set(few)))
            notes += [f"Left out {some(few)}, for having fewer than {LEAST_SPEAKERS} speakers."] * bool(few)
            if speakers_unknown(data):
                notes.append("Speakers are unknown, so each recording counts as one, and the figures may be too good.")
            if old.heard is not None and (familiar := speakers.among(old.heard, data)):
                notes.append(f"The model has already learnt from speakers of these names: {some(familiar, 2)}.")
            learnt = outcome.adapted or added
            heard = np.union1d(speakers.hashed(data), np.empty(0, int) if old.heard is None else old.heard)
            models.save(step.staged(models.MODEL), replace(outcome.model, heard=heard) if learnt else old)
            write_text(step.staged("notes"), "".join(f"{note}\n" for note in notes))
    print(read_text(step.out / "notes"), end="")
    log.info(f"the new model: {args.out}")
