"""The step that trains a back end, whichever estimator it is given."""

import argparse
import importlib
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from lidkit import script
from lidkit.backends.training import TRAIN_ON, Examples, fit_calibrated
from lidkit.errors import LidkitError, some
from lidkit.io import models, vectors
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_labels, read_list
from lidkit.jobs.step import Step, add_job_options
from lidkit.split import hold_out

DEV_SHARE = 0.2


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dev", type=Path, help="vectors of other speakers to calibrate on (default: a fifth of TRAIN's)"
    )
    parser.add_argument("--refit", type=script.boolean, default="true", help="once calibrated, learn from those too")
    parser.add_argument("--train-on", choices=TRAIN_ON, default="all", help="matched trains on each duration apart")
    parser.add_argument("--targets", type=Path, help="a list of the languages to tell apart (default: all)")
    add_job_options(parser, split=False)
    parser.add_argument("train", type=Path, help="a folder with ivector.scp, utt2lang and utt2spk")
    parser.add_argument("out", type=Path)


def run(args: argparse.Namespace, estimator: str, **options: Any) -> None:
    """Train `estimator`, named as module.Class within lidkit.backends so that only the job imports scikit-learn."""
    inputs = vectors.vector_files(args.train) + (vectors.vector_files(args.dev) if args.dev else [])
    if not (args.train / "utt2lang").exists():
        raise LidkitError(f"{args.train} has no utt2lang, which training needs.")
    languages = sorted(set(read_list(args.targets) if args.targets else read_labels(args.train / "utt2lang").values()))
    if len(languages) < 2:
        raise LidkitError(f"{args.targets or args.train / 'utt2lang'} must name two languages or more.")
    if args.dev:
        vectors.require_same_front_end(args.train, args.dev)
    settings = {"estimator": estimator, "options": options, "languages": languages}
    settings |= {
        "train_on": args.train_on,
        "refit": args.refit,
        "folders": [args.train.resolve(), args.dev and args.dev.resolve()],
    }
    step = Step(args.out, settings, inputs, args.cmd)
    if not step.is_current():
        with step:
            size = sum(path.stat().st_size for path in inputs if path.suffix == ".ark")
            step.run("train", _train, settings, step.staged(), memory=500e6 + 4 * size)


def _train(settings: dict[str, Any], out: Path) -> None:
    languages, (train_folder, dev_folder) = settings["languages"], settings["folders"]
    train = vectors.read_examples(train_folder, languages).usable()
    if missing := [language for number, language in enumerate(languages) if number not in train.labels]:
        raise LidkitError(f"{train_folder} has no speech in {some(missing)}. Add some, or leave the language out.")
    train, dev = (train, vectors.read_examples(dev_folder, languages).usable()) if dev_folder else _divide(train)
    if len(set(dev.labels[~dev.perturbed])) < 2:
        raise LidkitError(f"{dev_folder or train_folder} has too little speech to calibrate on. Add more speakers.")
    if train.vectors.shape[1] != dev.vectors.shape[1]:
        raise LidkitError(f"the vectors of {train_folder} and {dev_folder} differ in length. Use one extractor.")

    module, name = settings["estimator"].split(".")
    estimator = getattr(importlib.import_module(f"lidkit.backends.{module}"), name)(**settings["options"])
    backend, scores = fit_calibrated(estimator, train, dev, languages, settings["train_on"], settings["refit"])
    models.save(out / models.FINAL, backend)
    plain = ~dev.perturbed
    vectors.write_scores(out / "dev", ScoreTable(list(dev.names[plain]), languages, scores[plain]), dev.seconds[plain])
    if (train_folder / vectors.FRONT_END).exists():
        shutil.copy(train_folder / vectors.FRONT_END, out)


def _divide(examples: Examples) -> tuple[Examples, Examples]:
    speakers, labels = (
        dict(zip(examples.names, map(str, column), strict=True)) for column in (examples.speakers, examples.labels)
    )
    held = hold_out(speakers, labels, DEV_SHARE, seed=0)
    in_dev = np.array([name in held for name in examples.names])
    return examples[~in_dev], examples[in_dev]
