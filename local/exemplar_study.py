#!/usr/bin/env python3
"""Repeat the exemplar paper's experiments on one front end's vectors.

Every encoder, the cosine baseline and the SVM alone learn from cuts of 30, 10 and 3 s, with and without LDA and
WCCN, and are judged by the pooled EER of their raw scores. OUT gets table1.tsv, figure2.tsv (the cosine encoder
against the number of exemplars), gains.tsv, and notes on what the corpus could not supply.

Example:
    local/exemplar_study.py --targets data/sets/targets --nj 4 exp/vectors/w20 exp/experiments/exemplars
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lidkit import script
from lidkit.backends.encoding import ENCODERS
from lidkit.backends.training import MIN_CUTS
from lidkit.experiments import study
from lidkit.jobs.shares import shares
from lidkit.jobs.step import Step
from lidkit.recipe import vectors

if TYPE_CHECKING:
    from lidkit.experiments.exemplars import Trained

DURATIONS = (30.0, 10.0, 3.0)
FIGURE_DURATIONS = (10.0, 3.0, 30.0)  # the paper's, then those that stand in for it
FIGURE_SIZES = (1, 2, 4, 8, 16, 32, 64)
# One conditioning and one k-means: whether for Table 1 (or Figure 2), the duration, LDA, the number of exemplars.
Setting = tuple[bool, float, bool, int | None]


def plan(folder: Path, languages: list[str], size: int | None) -> tuple[list[Setting], list[float], list[str]]:
    """The settings to train, the durations to test, and the reasons for what is left out."""
    train, test = vectors.read_examples(folder / "train", languages).usable(), study.read_test(folder, languages)
    fewest = {d: np.bincount(train.labels[train.durations == d], minlength=len(languages)).min() for d in DURATIONS}
    needed, trained, notes = max(MIN_CUTS, size or 0), [], []
    for duration in DURATIONS:
        if fewest[duration] < needed:
            reason = f"a language has {fewest[duration]} training cuts with that much speech, and each needs {needed}"
        elif len(np.unique(test.labels[test.durations == duration])) < 2:
            reason = "fewer than two languages have test segments of that length"
        else:
            trained.append(duration)
            continue
        notes.append(f"The exemplar study leaves out {duration:g} s: {reason}.")

    settings = [(True, duration, lda, size) for duration in trained for lda in (True, False)]
    for duration in [duration for duration in FIGURE_DURATIONS if duration in trained][:1]:
        settings += [(False, duration, False, count) for count in FIGURE_SIZES if 2 * count <= fewest[duration]]
        if duration != FIGURE_DURATIONS[0]:
            notes.append(f"Figure 2 is at {duration:g} s, where the paper's is at 10 s.")
    return settings, trained, notes


def train(folder: Path, languages: list[str], settings: list[Setting], seed: int) -> list[tuple[bool, "Trained"]]:
    from lidkit.experiments.exemplars import EncoderComparison

    examples, trained = vectors.read_examples(folder / "train", languages).usable(), []
    for for_table, duration, lda, size in settings:
        comparison = EncoderComparison(exemplars=size, lda=lda, random_state=seed)
        systems = comparison.fit_all(examples[examples.durations == duration], ENCODERS if for_table else ["cosine"])
        trained += [(for_table, one) for one in systems]
    return trained


def score(
    folder: Path, languages: list[str], duration: float, jobs: Iterable[list[tuple[bool, "Trained"]]]
) -> study.Tables:
    from lidkit.experiments.exemplar_tables import Scorer

    scorer, trained = Scorer(study.read_test(folder, languages), duration, languages), [t for job in jobs for t in job]
    table, gains = scorer.table([one for for_table, one in trained if for_table])
    swept = {one.exemplars: one for for_table, one in trained if not for_table and one.duration == duration}
    figure = [scorer.row(one, scorer.measure([one])) for size, one in swept.items() if size]
    return {"table1": table, "figure2": figure, "gains": gains}


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--exemplars", type=script.size, default="auto", help="for each language; auto is up to 8")
    parser.add_argument("--seed", type=int, default=0, help="for k-means")
    study.add_options(parser)
    parser.add_argument("vectors", type=Path, help="a folder with the vectors of train and test")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    folder, languages = args.vectors.resolve(), study.read_languages(args.targets, args.vectors)
    inputs = study.vector_files([folder], ["train", "test"])
    options = {"languages": languages, "exemplars": args.exemplars, "seed": args.seed}
    step, memory = Step(args.out, options, inputs, args.cmd, args.nj), study.memory_for(inputs)
    if step.is_current():
        return
    with step:
        settings, durations, notes = plan(folder, languages, args.exemplars)
        tasks = [(folder, languages, share, args.seed) for share in shares(settings, args.nj)]
        trained = step.map("train", train, tasks, memory)
        scored = step.map("score", score, [(folder, languages, duration, trained) for duration in durations], memory)
        study.write(step.staged(), scored, notes)


if __name__ == "__main__":
    script.run(main)
