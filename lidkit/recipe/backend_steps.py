"""The steps that read vector directories as labelled examples, train back ends on them, and apply those."""

import argparse
import dataclasses
import operator
import shutil
import sys
from collections.abc import Sequence
from functools import cache, reduce
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from lidkit import script
from lidkit.backends.class_moments import ClassStatistics
from lidkit.backends.registry import BACKENDS, EXEMPLAR_BACKENDS
from lidkit.backends.trained import Backend
from lidkit.backends.training import TRAIN_ON, Examples, fit_twice
from lidkit.data.split import hold_out
from lidkit.errors import LidkitError, some
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, duration_of, originals
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_labels, read_list
from lidkit.jobs.step import Step, add_job_options, together
from lidkit.recipe import vector_dirs
from lidkit.recipe.score_dirs import write_scores

DEV_SHARE = 0.2


class BackendSpec(NamedTuple):
    """An estimator, its options and the segments that it learns from."""

    estimator: str  # as in the registry
    options: dict[str, Any]
    train_on: str

    @classmethod
    def of(cls, backend: str, args: argparse.Namespace) -> "BackendSpec":
        estimator, options = BACKENDS[backend]
        if backend not in EXEMPLAR_BACKENDS:
            return cls(estimator, options, args.train_on)
        options = options | {"exemplars": args.exemplars, "lda": args.lda, "threshold": args.threshold}
        return cls(estimator, options | {"random_state": args.seed}, args.exemplars_train_on or args.train_on)


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `BackendSpec.of` and `train` read."""
    parser.add_argument("--targets", type=Path, help="a list of the languages to tell apart (default: all)")
    parser.add_argument("--others", type=Path, help="vectors with other languages among them, for the open set")
    parser.add_argument("--refit", type=script.boolean, default="true", help="once calibrated, learn from dev too")
    parser.add_argument("--train-on", choices=TRAIN_ON, default="all", help="matched trains on each duration apart")
    add_job_options(parser, split=False)
    group = parser.add_argument_group("exemplar back ends")
    group.add_argument("--exemplars", type=script.size, default="auto", help="for each language; auto is up to 8")
    group.add_argument("--exemplars-train-on", choices=TRAIN_ON, help="--train-on for these alone")
    group.add_argument("--lda", type=script.boolean, default="true", help="apply LDA and WCCN first")
    group.add_argument("--threshold", type=float, help="of the soft encoders (default: by cross-validation)")
    group.add_argument("--seed", type=int, default=0, help="for k-means")


def add_arguments_for_one(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dev", type=Path, help="other speakers' vectors, to calibrate on (default: a fifth of TRAIN)")
    add_options(parser)
    parser.add_argument("train", type=Path, help="a folder with ivector.scp, utt2lang and utt2spk")
    parser.add_argument("out", type=Path)


def train(specs: dict[Path, BackendSpec], training: Path, dev: Path | None, args: argparse.Namespace) -> None:
    """Train a back end into each folder that is out of date. They share a job, which reads the vectors once."""
    further = [folder for folder in (dev, args.others) if folder]
    inputs = [file for folder in (training, *further) for file in vector_dirs.vector_files(folder)]
    if not (training / "utt2lang").exists():
        raise LidkitError(f"{training} has no utt2lang, which training needs.")
    languages = sorted(set(read_list(args.targets) if args.targets else read_labels(training / "utt2lang").values()))
    if len(languages) < 2:
        raise LidkitError(f"{args.targets or training / 'utt2lang'} must name two languages or more.")
    for folder in further:
        vector_dirs.require_same_front_end(training, folder)
    folders = training.resolve(), dev and dev.resolve(), args.others and args.others.resolve()
    common = {"languages": languages, "refit": args.refit, "folders": folders}
    steps = [(Step(out, spec._asdict() | common, inputs, args.cmd), spec) for out, spec in specs.items()]
    if not (due := {step: spec for step, spec in steps if not step.is_current()}):
        return
    with together(list(due)) as first:
        staged = {step.staged(): spec for step, spec in due.items()}
        size = sum(path.stat().st_size for path in inputs if path.suffix == ".ark")
        first.run("train", _train, staged, languages, args.refit, folders, memory=1e9 + 2 * size)


def _train(
    specs: dict[Path, BackendSpec], languages: list[str], refit: bool, folders: tuple[Path, Path | None, Path | None]
) -> None:
    both, count = _read(*folders[:2], languages)
    train, dev, others = both[:count], both[count:], _read_others(folders[2], languages)
    learnt = both if refit else train
    statistics = ClassStatistics.of(learnt.vectors, learnt.labels)
    for out, spec in specs.items():
        estimator = resolve_name(spec.estimator)(**spec.options)
        first, backend = fit_twice(estimator, train, dev, languages, spec.train_on, both if refit else None, others)
        models.save(out / models.FINAL, dataclasses.replace(backend, statistics=statistics))
        plain = dev[~dev.perturbed]
        table = ScoreTable(list(plain.names), languages, first(plain.vectors, plain.seconds))
        write_scores(out / "dev", table, plain.seconds, first.score_others(plain.vectors, plain.seconds))
        if (folders[0] / vector_dirs.FRONT_END).exists():
            shutil.copy(folders[0] / vector_dirs.FRONT_END, out)


def describe(folder: Path, languages: list[str]) -> Examples:
    """A folder's examples, with each language as its place in `languages`, and as yet with vectors of length 0."""
    data = DataDir.read(folder, needs=["utt2lang"])
    segments, plain = list(data.utt2spk), set(originals(data))
    number = {language: place for place, language in enumerate(languages)}
    nominal, duration = data.extra.get("utt2condition", {}), cache(duration_of)
    return Examples(
        np.array(segments, object),
        np.empty((len(segments), 0), np.float32),
        np.array([number.get(language, -1) for language in data.utt2lang.values()]),
        np.array(list(map(sys.intern, data.utt2spk.values())), object),
        vector_dirs.read_seconds(folder, segments),
        np.array([duration(nominal.get(segment, WHOLE)) for segment in segments]),
        np.array([segment not in plain for segment in segments]),
    )


def with_vectors(parts: Sequence[tuple[Path, Examples]]) -> Examples:
    """The examples that `describe` gave for each folder, or some of them, joined and with their vectors."""
    joined = reduce(operator.add, (examples for _, examples in parts))
    return dataclasses.replace(
        joined, vectors=vector_dirs.gather([(folder, list(part.names)) for folder, part in parts])
    )


def read_examples(folder: Path, languages: list[str]) -> Examples:
    return with_vectors([(folder, describe(folder, languages))])


def _read(train_folder: Path, dev_folder: Path | None, languages: list[str]) -> tuple[Examples, int]:
    """Read the training and then the development examples into one table, and count the former."""
    train = describe(train_folder, languages).usable()
    if missing := [language for number, language in enumerate(languages) if number not in train.labels]:
        raise LidkitError(f"{train_folder} has no speech in {some(missing)}. Add some, or leave the language out.")
    train, dev = (train, describe(dev_folder, languages).usable()) if dev_folder else _divide(train)
    if len(set(dev.labels[~dev.perturbed])) < 2:
        raise LidkitError(f"{dev_folder or train_folder} has too little speech to calibrate on. Add more speakers.")
    parts = [(train_folder, train), (dev_folder, dev)] if dev_folder else [(train_folder, train + dev)]
    return with_vectors(parts), len(train.names)


def _read_others(folder: Path | None, languages: list[str]) -> np.ndarray | None:
    """Read the (segments, R) vectors of the folder's speech in other languages, if it has any."""
    if not folder:
        return None
    examples = describe(folder, languages)
    others = examples[(examples.labels < 0) & (examples.seconds > 0)]
    return with_vectors([(folder, others)]).vectors if len(others.names) else None


def _divide(examples: Examples) -> tuple[Examples, Examples]:
    utt2spk = dict(zip(examples.names, examples.speakers, strict=True))
    held = hold_out(utt2spk, dict(zip(examples.names, map(str, examples.labels), strict=True)), DEV_SHARE, seed=0)
    in_dev = np.array([name in held for name in examples.names])
    return examples[~in_dev], examples[in_dev]


def apply(outs: dict[Path, Path], folder: Path) -> None:
    """Score the vectors in `folder` with each trained back end, into its output folder."""

    @cache
    def read() -> tuple[list[str], np.ndarray, np.ndarray]:
        data = DataDir.read(folder, needs=[])
        return list(data.utt2spk), *vector_dirs.read_vectors(folder, data)

    inputs = vector_dirs.vector_files(folder)
    for trained, out in outs.items():
        step = Step(out, {}, [trained / models.FINAL, *inputs])
        if step.is_current():
            continue
        vector_dirs.require_same_front_end(trained, folder)
        backend, (segments, values, seconds) = models.load(trained / models.FINAL, Backend), read()
        try:
            scores = backend(values, seconds)
        except ValueError:
            raise LidkitError(f"{trained} was not trained on vectors of length {values.shape[1]}.") from None
        with step:
            table = ScoreTable(segments, backend.languages, scores)
            write_scores(step.staged(), table, seconds, backend.score_others(values, seconds))
