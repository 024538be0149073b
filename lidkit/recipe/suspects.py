"""The table of a run's utterances, with the most doubtful labels first."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lidkit.backends import label_errors
from lidkit.backends.training import Examples
from lidkit.data import duplicates
from lidkit.data.duplicates import twins
from lidkit.data.sets import SETS
from lidkit.evaluation.scoring import Row
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import cuts_of, originals
from lidkit.io.datadir.wavscp import files_read, parse_entry
from lidkit.recipe import systems
from lidkit.recipe.vector_dirs import describe, with_vectors

TABLE = "suspects.tsv"
TAUGHT = ("supervector",)  # front ends that have themselves learnt the training labels
MOST_COMPARED = 30_000  # utterances: the time to compare all their vectors grows as the square
Key = tuple[str, str]  # a set, and an utterance of it


def witnesses(table: Path) -> list[Path]:
    """The vector folders of a run's front ends: those of `final`, or else any, that know nothing of the labels."""
    rows = [row for row in systems.read(table) if row.front_end not in TAUGHT]
    names = [row.front_end for row in rows if row.fused] or [row.front_end for row in rows]
    return [table.parent / "vectors" / name for name in dict.fromkeys(names)]


def read_whole(folder: Path, languages: list[str]) -> tuple[Examples, np.ndarray]:
    """The whole utterances that have speech in a target language, altered copies included; and the set of each."""
    parts = []
    for name in SETS:
        examples, cuts = describe(folder / name, languages), cuts_of(DataDir.read(folder / name, needs=[]))
        parts.append((folder / name, examples[np.array([cuts[key].is_whole for key in examples.names])].usable()))
    return with_vectors(parts), np.repeat(SETS, [len(part.names) for _, part in parts])


def mean_scores(folders: Sequence[Path], languages: list[str]) -> dict[Key, np.ndarray]:
    """For each set and utterance, (languages,) scores averaged over the front ends. No test label is learnt from."""
    found: dict[Key, list[np.ndarray]] = {}
    for folder in folders:
        examples, sets = read_whole(folder, languages)
        judged = examples[plain := ~examples.perturbed]
        scores = label_errors.held_out_scores(examples[sets != "test"], judged, len(languages))
        for name, utterance, row in zip(sets[plain].tolist(), judged.names, scores, strict=True):
            found.setdefault((name, utterance), []).append(row)
    return {key: np.mean(rows, axis=0) for key, rows in found.items()}


def copy_numbers(sets: Mapping[str, DataDir], folders: Sequence[Path], languages: list[str]) -> dict[Key, int]:
    """A number for each group of utterances with the same audio, or with nearly the same vector."""
    groups = duplicates.same_audio({name: data.subset(originals(data)) for name, data in sets.items()})
    for folder in folders[:1]:
        examples, names = read_whole(folder, languages)
        if 1 < (plain := ~examples.perturbed).sum() <= MOST_COMPARED:
            keys = list(zip(names[plain].tolist(), examples.names[plain], strict=True))
            groups += [[keys[first], keys[second]] for first, second in twins(examples.vectors[plain])]
    joined: dict[Key, set[Key]] = {}
    for group in groups:
        members = set(group).union(*(joined.get(key, ()) for key in group))
        joined |= dict.fromkeys(members, members)
    firsts = {key: min(members) for key, members in joined.items()}
    numbers = {first: number for number, first in enumerate(sorted(set(firsts.values())), 1)}
    return {key: numbers[first] for key, first in firsts.items()}


def table(sets: Mapping[str, DataDir], folders: Sequence[Path], languages: list[str]) -> list[Row]:
    """A row for each utterance that could be scored. Those with the same audio share a number in `copies`."""
    numbers = copy_numbers(sets, folders, languages)
    scored = mean_scores(folders, languages)
    labels = np.array([languages.index(sets[name].utt2lang[utterance]) for name, utterance in scored], int)
    doubts = label_errors.doubts(np.reshape(list(scored.values()), (-1, len(languages))), labels).tolist()
    rows: list[Row] = [
        {
            "utterance": utterance,
            "file": _file(sets[name], utterance),
            "label": languages[label],
            "likeliest": languages[label if np.isnan(value) else np.nanargmax(scores)],
            "doubt": value,
            "speaker": sets[name].utt2spk[utterance],
            "set": name,
            "copies": numbers.get((name, utterance), ""),
        }
        for ((name, utterance), scores), label, value in zip(scored.items(), labels, doubts, strict=True)
    ]
    return [rows[place] for place in np.argsort(np.negative(doubts), kind="stable")]


def _file(data: DataDir, utterance: str) -> str:
    """The file that holds an utterance, or failing that its command. It is one cell, whatever its name."""
    entry = data.wav.get(data.segment(utterance).recording, "")
    source = entry and parse_entry(entry)
    name = str(source.path if source else next(iter(files_read(entry)), entry))
    return name if name.isprintable() else repr(name)
