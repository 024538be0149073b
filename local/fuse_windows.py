#!/usr/bin/env python3
"""Repeat the window-length paper's experiments: fuse every subset of several front ends, and test the gains.

A front end is a folder with the vectors of train, dev and test. Its Gaussian classifier's scores go through ZT-norm,
a discriminative Gaussian back end and FoCal's fusion, all trained on development segments of the test condition's
duration. The windows' i-vectors are also joined into one system. OUT gets subsets.tsv, ranges.tsv, gains.tsv and notes.

Example:
    local/fuse_windows.py --targets data/sets/targets --reference w20 --nj 4 \\
        exp/vectors/w{10,15,20,25,30} exp/experiments/windows
"""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.backends import training
from lidkit.backends.training import Examples
from lidkit.errors import LidkitError
from lidkit.evaluation import results
from lidkit.experiments import study
from lidkit.experiments.family import Family
from lidkit.io.datadir import DataDir
from lidkit.jobs.shares import shares
from lidkit.jobs.step import Step
from lidkit.recipe import vectors

System = tuple[Path, ...]  # the front ends whose vectors lie side by side
Raw = dict[System, tuple[np.ndarray, np.ndarray]]  # the scores of all development and all test segments
Condition = tuple[np.ndarray, np.ndarray]  # the masks of its development and test segments


def read_joined(system: System, name: str, languages: list[str]) -> Examples:
    parts = [vectors.read_examples(front_end / name, languages) for front_end in system]
    seconds = np.min([part.seconds for part in parts], axis=0)
    return dataclasses.replace(parts[0], vectors=np.hstack([part.vectors for part in parts]), seconds=seconds)


def classify(systems: list[System], languages: list[str]) -> Raw:
    from lidkit.backends.linear import GaussianClassifier

    raw = {}
    for system in systems:
        train, dev, test = (read_joined(system, name, languages) for name in ("train", "dev", "test"))
        if missing := set(range(len(languages))) - set(train.usable().labels):
            raise LidkitError(f"{system[0] / 'train'} has no speech in {languages[missing.pop()]}. Check its VAD.")
        backend = training.fit({None: GaussianClassifier()}, train.usable(), languages)
        raw[system] = backend.raw_scores(dev.vectors, dev.seconds), backend.raw_scores(test.vectors, test.seconds)
    return raw


def plan(front_end: Path, languages: list[str]) -> tuple[dict[str, Condition], list[str]]:
    """The test conditions that the development set can serve, and the caveats."""
    from lidkit.experiments.gains import SUBSETS, balanced_subsets
    from lidkit.experiments.windows import matching

    dev, test = (vectors.read_examples(front_end / name, languages) for name in ("dev", "test"))
    usable = (dev.labels >= 0) & (dev.seconds > 0) & ~dev.perturbed
    conditions, notes, fewer = {}, [], []
    for condition, key in results.keys(DataDir.read(front_end / "test", needs=["utt2lang"]), languages).items():
        tested = np.array([name in key for name in test.names]) & (test.labels >= 0)
        rows, caveat = matching(dev[usable], np.unique(test.durations[tested]), len(languages))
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


def fuse(
    tasks: list[tuple[str, str, list[System], Condition]], jobs: Iterable[Raw], front_end: Path, languages: list[str]
) -> dict[tuple[str, str], Family]:
    from lidkit.experiments import windows

    raw = {system: scores for job in jobs for system, scores in job.items()}
    dev, fused = vectors.read_examples(front_end / "dev", languages), {}
    for condition, family, systems, (rows, tested) in tasks:
        names = ["&".join(part.name for part in system) for system in systems]
        scores = [raw[system][0][rows] for system in systems], [raw[system][1][tested] for system in systems]
        fused[condition, family] = windows.fuse(names, dev[rows], *scores)
    return fused


def score(
    condition: str, tested: np.ndarray, jobs: Iterable[dict[tuple[str, str], Family]], key: Path, languages: list[str]
) -> study.Tables:
    from lidkit.experiments import window_tables

    families = {name: family for job in jobs for (where, name), family in job.items() if where == condition}
    test = vectors.read_examples(key / "test", languages)[tested]
    return window_tables.score(families, key.name, condition, test.labels, test.speakers)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--reference", help="the window that Figure 3 compares with, such as w20 (default: the first)")
    for option, text in {
        "--external-vad": "a window's front end with the external VAD; once for each window",
        "--seeds": "a front end that differs from the reference only in its seed; once for each",
        "--features": "the front end on the windows' fused features",
    }.items():
        parser.add_argument(option, type=Path, action="append", default=[], metavar="DIR", help=text)
    study.add_options(parser)
    parser.add_argument("windows", type=Path, nargs="+", help="each window's front end")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    windows = {path.resolve().name: path.resolve() for path in args.windows}
    if len(windows) < len(args.windows) or (args.reference and args.reference not in windows):
        raise LidkitError("the windows' folders need different names, and --reference must be one of them.")
    reference, languages = (
        windows[args.reference or next(iter(windows))],
        study.read_languages(args.targets, args.windows[0]),
    )
    folders = {"windows": args.windows, "external_vad": args.external_vad, "features": args.features}
    folders["seeds"] = [reference, *args.seeds] if args.seeds else []
    families: dict[str, list[System]] = {
        name: [(p.resolve(),) for p in paths] for name, paths in folders.items() if paths
    }
    if len(windows) > 1:
        families["ivectors"] = [tuple(windows.values())]
    systems = list(dict.fromkeys(system for family in families.values() for system in family))
    sets, front_ends = ["train", "dev", "test"], {front_end for system in systems for front_end in system}
    settings = {"families": families, "reference": reference, "languages": languages}
    step = Step(args.out, settings, study.vector_files(front_ends, sets), args.cmd, args.nj)
    if step.is_current():
        return
    study.require_same_segments(reference, front_ends, sets)
    memory = study.memory_for(study.vector_files(windows.values(), sets))

    with step:
        conditions, notes = plan(reference, languages)
        if len(windows) == 1:
            notes.append("With one window, the fusions of scores, features, i-vectors and seeds are left out.")
        if not args.external_vad:
            notes.append(
                "The controls that train extractors of their own (external VAD, seeds, features) are left out."
            )
        raw = step.map("classify", classify, [(share, languages) for share in shares(systems, args.nj)], memory)
        work = [(name, *family, masks) for name, masks in conditions.items() for family in families.items()]
        fused = step.map("fuse", fuse, [(share, raw, reference, languages) for share in shares(work, args.nj)], memory)
        tasks = [(name, tested, fused, reference, languages) for name, (_, tested) in conditions.items()]
        study.write(step.staged(), step.map("score", score, tasks, memory), notes)


if __name__ == "__main__":
    script.run(main)
