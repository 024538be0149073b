"""The table of a run's utterances, ranked by how far classifiers that never saw the speaker contradict the label."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from lidkit.backends.class_moments import ClassStatistics
from lidkit.backends.training import Examples
from lidkit.data import duplicates
from lidkit.data.sets import SETS
from lidkit.data.split import deal_speakers
from lidkit.evaluation.scoring import Row
from lidkit.frontends.protocol import FrontEnd
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import cuts_of, originals
from lidkit.io.datadir.wavscp import files_read, parse_entry
from lidkit.recipe import systems
from lidkit.recipe.backend_steps import describe, with_vectors
from lidkit.recipe.vector_dirs import front_end_of

TABLE = "suspects.tsv"
MOST_COMPARED = 30_000  # utterances: the time to compare all their vectors grows as the square
SHRINKAGE = 0.2  # see benchmarks/suspects.py


def vector_folders(table: Path) -> list[Path]:
    """List the vector folders of the front ends that learnt no labels: those in `final`, or failing that any."""

    @cache
    def supervised(name: str) -> bool:
        found = front_end_of(table.parent / "vectors" / name / "train")
        return bool(found and found[1].exists() and models.load(found[1], FrontEnd).supervised)

    rows = [row for row in systems.read(table) if not supervised(row.front_end)]
    names = [row.front_end for row in rows if row.fused] or [row.front_end for row in rows]
    return [table.parent / "vectors" / name for name in dict.fromkeys(names)]


def read_whole(folder: Path, languages: list[str]) -> tuple[Examples, np.ndarray]:
    """Read the whole utterances with speech in a target language, perturbed ones too, and the set of each."""
    parts = []
    for name in SETS:
        examples, cuts = describe(folder / name, languages), cuts_of(DataDir.read(folder / name, needs=[]))
        parts.append((folder / name, examples[np.array([cuts[key].is_whole for key in examples.names])].usable()))
    return with_vectors(parts), np.repeat(SETS, [len(part.names) for _, part in parts])


def held_out_scores(learning: Examples, judged: Examples, languages: int, shrinkage: float = SHRINKAGE) -> np.ndarray:
    """Return (judged, languages) scores of Gaussian classifiers, each fitted to other speakers of `learning`.

    The labels of `judged` are not read. A language that has no other speakers gets NaN.
    """
    folds = deal_speakers(learning.labels, learning.speakers)
    fold_of = dict(zip(learning.speakers, folds, strict=True))
    asked = np.array([fold_of.get(speaker, 0) for speaker in judged.speakers])
    scores = np.full((len(asked), languages), np.nan)
    for fold in np.unique(asked):
        if (others := folds != fold).any():
            present, labels = np.unique(learning.labels[others], return_inverse=True)
            fitted = ClassStatistics.of(learning.vectors[others], labels)
            points = fitted.first(judged.vectors[asked == fold])
            scores[np.ix_(asked == fold, present)] = fitted.moments.log_likelihoods(shrinkage)(points)
    return scores


def label_error_scores(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the (segments,) lead of the best other language over the label, or NaN where the label has no score."""
    own = np.arange(scores.shape[1]) == labels[:, None]
    return np.fmax.reduce(np.where(own, np.nan, scores), axis=1) - scores[own]


def table(sets: Mapping[str, DataDir], folders: Sequence[Path], languages: list[str]) -> list[Row]:
    """Make a row for each utterance that could be scored, from the mean scores of the front ends in `folders`.

    No test label is learnt from. Duplicates share a number in the column `copies`.
    """
    links = duplicates.same_audio({name: data.subset(originals(data)) for name, data in sets.items()})
    found: dict[tuple[str, str], list[np.ndarray]] = {}  # by set and utterance
    for folder in folders:
        examples, parts = read_whole(folder, languages)
        judged = examples[plain := ~examples.perturbed]
        keys = list(zip(parts[plain].tolist(), judged.names, strict=True))
        for key, row in zip(keys, held_out_scores(examples[parts != "test"], judged, len(languages)), strict=True):
            found.setdefault(key, []).append(row)
        if folder == folders[0] and 1 < len(keys) <= MOST_COMPARED:
            links += [[keys[first], keys[second]] for first, second in duplicates.same_vectors(judged.vectors)]
    firsts = duplicates.connect(links)
    numbers = {first: number for number, first in enumerate(sorted(set(firsts.values())), 1)}

    means = np.reshape([np.mean(rows, axis=0) for rows in found.values()], (-1, len(languages)))
    labels = np.array([languages.index(sets[name].utt2lang[utterance]) for name, utterance in found], int)
    errors = label_error_scores(means, labels)
    rows: list[Row] = [
        {
            "utterance": utterance,
            "file": _file(sets[name], utterance),
            "label": languages[label],
            "likeliest": languages[label if np.isnan(error) else np.nanargmax(scores)],
            "doubt": error,
            "speaker": sets[name].utt2spk[utterance],
            "set": name,
            "copies": numbers[firsts[name, utterance]] if (name, utterance) in firsts else "",
        }
        for (name, utterance), scores, label, error in zip(found, means, labels, errors.tolist(), strict=True)
    ]
    return [rows[place] for place in np.argsort(-errors, kind="stable")]


def _file(data: DataDir, utterance: str) -> str:
    """Name the file that holds an utterance, or failing that its command, in a form that fits one cell."""
    entry = data.wav.get(data.segment(utterance).recording, "")
    source = entry and parse_entry(entry)
    name = str(source.path if source else next(iter(files_read(entry)), entry))
    return name if name.isprintable() else repr(name)
