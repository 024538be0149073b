"""The window-length study: the conditions that it can test, its jobs, and their tables. `windows` does the training."""

import dataclasses
import math
from collections import ChainMap
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from lidkit.backends import training
from lidkit.backends.linear import GaussianClassifier
from lidkit.backends.training import Examples
from lidkit.errors import LidkitError
from lidkit.evaluation import scoring
from lidkit.evaluation.bootstrap import Bootstrap, Measured
from lidkit.evaluation.metrics import Trials
from lidkit.evaluation.scoring import Row
from lidkit.experiments import study, windows
from lidkit.experiments.windows import Family, Subset
from lidkit.io.datadir import DataDir
from lidkit.jobs.step import Step
from lidkit.recipe.backend_steps import describe, read_examples

SUBSETS = 20  # of the test set, for the t-test
System = tuple[Path, ...]  # the front ends whose vectors lie side by side
Families = dict[str, list[System]]
Raw = dict[System, tuple[np.ndarray, np.ndarray]]  # the scores of all development and all test segments
Masks = tuple[np.ndarray, np.ndarray]  # of a condition's development and test segments
Choice = tuple[str, int]  # a family, and the number of its systems to fuse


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


def plan(front_end: Path, languages: list[str]) -> tuple[dict[str, Masks], list[str]]:
    """The test conditions that the development set can serve, and the caveats."""
    dev, test = (describe(front_end / name, languages) for name in ("dev", "test"))
    usable = (dev.labels >= 0) & (dev.seconds > 0) & ~dev.perturbed
    conditions, notes, fewer = {}, [], []
    for condition, key in scoring.keys(DataDir.read(front_end / "test", needs=["utt2lang"]), languages).items():
        tested = np.array([name in key for name in test.names]) & (test.labels >= 0)
        rows, caveat = windows.matching(dev[usable], np.unique(test.durations[tested]), len(languages))
        if caveat:
            notes.append(f"In the window study, the condition '{condition}' {caveat}.")
        if rows is not None:
            conditions[condition] = np.isin(np.arange(len(usable)), np.flatnonzero(usable)[rows]), tested
            if (count := len(balanced_subsets(test.labels[tested]))) < SUBSETS:
                fewer.append(f"{count} in '{condition}'")
    if fewer:
        notes.append(
            f"The t-test has fewer than {SUBSETS} subsets ({', '.join(fewer)}): a language has only that many segments."
        )
    return conditions, notes


def balanced_subsets(labels: np.ndarray) -> list[np.ndarray]:
    """The (segments,) counts, 0 or 1, of `SUBSETS` disjoint subsets, or of as many as can each hold every language."""
    count = min(SUBSETS, np.unique(labels, return_counts=True)[1].min())
    shuffled = np.random.default_rng(0).permutation(len(labels))
    subset_of = np.empty(len(labels), int)
    subset_of[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return [(subset_of == subset).astype(int) for subset in range(count)]


def paired_t_test(first: np.ndarray, second: np.ndarray) -> float:
    """The two-tailed p-value; not a number for fewer than two pairs, or pairs that all differ alike."""
    return float(stats.ttest_rel(first, second).pvalue) if np.ptp(first - second) > 1e-12 else math.nan


def comparisons(families: dict[str, Family]) -> Iterator[tuple[str, Choice, Choice]]:
    """The title, the baseline and the system of each gain that these families allow."""
    single, count = ("windows", 1), len(families["windows"].names)
    for family, prefix in (("windows", ""), ("external_vad", "external VAD: ")):
        for size in range(2, count + 1) if family in families else ():
            yield f"{prefix}{'all' if size == count else 'best'} {size} windows over one", (family, 1), (family, size)
    if "external_vad" in families:
        yield "external VAD over energy VAD, one window", single, ("external_vad", 1)
    if "seeds" in families:
        seeds = len(families["seeds"].names)
        yield f"control: {seeds} seeds over one", ("seeds", 1), ("seeds", seeds)
        yield f"control: {count} windows over {seeds} seeds", ("seeds", seeds), ("windows", count)
    for family, fused in (("features", "features"), ("ivectors", "i-vectors")):
        if family in families:
            yield f"future work: fused {fused} over one window", single, (family, 1)


def score(
    families: dict[str, Family], reference: str, condition: str, labels: np.ndarray, speakers: np.ndarray
) -> study.Tables:
    """The tables of one test condition. A subset's gain is over the `reference` window, as in the paper's Figure 3."""
    bootstrap, parts = Bootstrap(labels, speakers.tolist()), balanced_subsets(labels)
    by_part: dict[tuple[str, Subset], np.ndarray] = {}
    cavg: dict[tuple[str, Subset], Measured] = {}
    subsets: list[Row] = []
    for name, family in families.items():
        for subset in family.fusions:
            trials = Trials(family.fused(subset), labels)
            cavg[name, subset] = bootstrap.measure(trials, Trials.cavg)
            by_part[name, subset] = np.array([trials.drawn(counts).cavg() for counts in parts])
            row = {"family": name, "condition": condition, "size": len(subset), "systems": family.name(subset)}
            row |= {"dev_cllr": family.dev_cllr[subset], "picked": subset == family.best(len(subset))}
            subsets.append(row | {"n": len(labels)} | trials.measures())
    anchor = cavg["windows", (families["windows"].names.index(reference),)]
    for row, measured in zip(subsets, cavg.values(), strict=True):
        row |= {"reference": reference} | study.relative_gain(anchor, measured)

    gains = []
    for title, *choices in comparisons(families):
        picks = [(family, families[family].best(size)) for family, size in choices]
        baseline, system = (families[family].name(subset) for family, subset in picks)
        names = {"study": "windows", "condition": condition, "comparison": title, "measure": "Cavg"}
        names |= {"baseline": baseline, "system": system}
        printed = study.window_gains(*choices[1], choices[0][0]) if choices[0][0] in study.WINDOW_CAVG else []
        row = study.gain_row(names, cavg[picks[0]], cavg[picks[1]], printed)
        p = paired_t_test(by_part[picks[0]], by_part[picks[1]])
        gains.append(row | {"t_test_p": p, "t_test_subsets": len(parts)})
    return {"subsets": subsets, "ranges": ranges(subsets), "gains": gains}


def ranges(subsets: list[Row]) -> list[Row]:
    """The paper's Tables 1 to 3: the lowest and highest Cavg and Cllr for each number of fused systems."""
    groups = pd.DataFrame(subsets).groupby(["family", "condition", "size"], sort=False, as_index=False)
    ends = {f"{name}_{end}": (name, end) for name in ("cavg", "cllr") for end in ("min", "max")}
    return groups.agg(subsets=("cavg", "size"), **ends).to_dict("records")


def fuse_and_score(
    condition: str, masks: Masks, families: Families, jobs: Iterable[Raw], reference: Path, languages: list[str]
) -> study.Tables:
    raw, (rows, tested), fused = ChainMap(*jobs), masks, {}
    dev, test = (describe(reference / name, languages) for name in ("dev", "test"))
    for family, systems in families.items():
        names = ["&".join(part.name for part in system) for system in systems]
        scores = [raw[system][0][rows] for system in systems], [raw[system][1][tested] for system in systems]
        fused[family] = windows.fuse(names, dev[rows], *scores)
    return score(fused, reference.name, condition, test.labels[tested], test.speakers[tested])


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
