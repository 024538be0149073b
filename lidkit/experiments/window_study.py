"""The window-length study from end to end: the conditions that it can test, and its jobs."""

import dataclasses
from collections import ChainMap
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidkit.backends import training
from lidkit.backends.linear import GaussianClassifier
from lidkit.backends.training import Examples
from lidkit.errors import LidkitError
from lidkit.evaluation import results
from lidkit.experiments import study, window_tables, windows
from lidkit.experiments.gains import SUBSETS, balanced_subsets
from lidkit.io.datadir import DataDir
from lidkit.jobs.step import Step
from lidkit.recipe.vector_dirs import describe, read_examples

System = tuple[Path, ...]  # the front ends whose vectors lie side by side
Families = dict[str, list[System]]
Raw = dict[System, tuple[np.ndarray, np.ndarray]]  # the scores of all development and all test segments
Condition = tuple[np.ndarray, np.ndarray]  # the masks of its development and test segments


def read_joined(system: System, name: str, languages: list[str]) -> Examples:
    parts = [read_examples(front_end / name, languages) for front_end in system]
    seconds = np.min([part.seconds for part in parts], axis=0)
    return dataclasses.replace(parts[0], vectors=np.hstack([part.vectors for part in parts]), seconds=seconds)


def classify(system: System, languages: list[str]) -> Raw:
    train, dev, test = (read_joined(system, name, languages) for name in study.SETS)
    if missing := set(range(len(languages))) - set(train.usable().labels):
        raise LidkitError(f"{system[0] / 'train'} has no speech in {languages[missing.pop()]}. Check its VAD.")
    backend = training.fit({None: GaussianClassifier()}, train.usable(), languages)
    return {system: (backend.raw_scores(dev.vectors, dev.seconds), backend.raw_scores(test.vectors, test.seconds))}


def plan(front_end: Path, languages: list[str]) -> tuple[dict[str, Condition], list[str]]:
    """The test conditions that the development set can serve, and the caveats."""
    dev, test = (describe(front_end / name, languages) for name in ("dev", "test"))
    usable = (dev.labels >= 0) & (dev.seconds > 0) & ~dev.perturbed
    conditions, notes, fewer = {}, [], []
    for condition, key in results.keys(DataDir.read(front_end / "test", needs=["utt2lang"]), languages).items():
        tested = np.array([name in key for name in test.names]) & (test.labels >= 0)
        rows, caveat = windows.matching(dev[usable], np.unique(test.durations[tested]), len(languages))
        notes += [f"In the window study, the condition '{condition}' {caveat}."] * bool(caveat)
        if rows is not None:
            conditions[condition] = np.isin(np.arange(len(usable)), np.flatnonzero(usable)[rows]), tested
            if (count := len(balanced_subsets(test.labels[tested]))) < SUBSETS:
                fewer.append(f"{count} in '{condition}'")
    if fewer:
        notes.append(
            f"The t-test has fewer than {SUBSETS} subsets ({', '.join(fewer)}): a language has only that many segments."
        )
    return conditions, notes


def fuse_and_score(
    condition: str, masks: Condition, families: Families, jobs: Iterable[Raw], reference: Path, languages: list[str]
) -> study.Tables:
    raw, (rows, tested), fused = ChainMap(*jobs), masks, {}
    dev, test = (describe(reference / name, languages) for name in ("dev", "test"))
    for family, systems in families.items():
        names = ["&".join(part.name for part in system) for system in systems]
        scores = [raw[system][0][rows] for system in systems], [raw[system][1][tested] for system in systems]
        fused[family] = windows.fuse(names, dev[rows], *scores)
    return window_tables.score(fused, reference.name, condition, test.labels[tested], test.speakers[tested])


def run(step: Step, folders: dict[str, list[Path]], reference: Path, languages: list[str]) -> None:
    """Write the study's tables. `folders` has the front ends of each family: windows, and any of its controls."""
    families: Families = {name: [(path,) for path in paths] for name, paths in folders.items() if paths}
    conditions, notes = plan(reference, languages)
    if len(folders["windows"]) > 1:
        families["ivectors"] = [tuple(folders["windows"])]
    else:
        notes.append("With one window, the fusions of scores, features, i-vectors and seeds are left out.")
    if "external_vad" not in families:
        notes.append("The controls that train extractors of their own (external VAD, seeds, features) are left out.")
    systems = dict.fromkeys(system for family in families.values() for system in family)
    memory = study.memory_for(folders["windows"])
    raw = step.map("classify", classify, [(system, languages) for system in systems], memory)
    tasks = [(*condition, families, raw, reference, languages) for condition in conditions.items()]
    study.write(step.staged(), step.map("fuse", fuse_and_score, tasks, memory), notes)
