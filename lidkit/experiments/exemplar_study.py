"""The exemplar study from end to end: the durations that the corpus can supply, and its jobs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidkit.backends.encoding import ENCODERS
from lidkit.backends.training import MIN_CUTS
from lidkit.experiments import exemplars, study
from lidkit.experiments.exemplar_tables import Scorer
from lidkit.experiments.exemplars import CONTROL, Trained
from lidkit.jobs.shares import shares
from lidkit.jobs.step import Step
from lidkit.recipe import vectors

DURATIONS = (30.0, 10.0, 3.0)
FIGURE_DURATIONS = (10.0, 3.0, 30.0)  # the paper's, then those that stand in for it
FIGURE_SIZES = (1, 2, 4, 8, 16, 32, 64)
# Whether for Table 1 (or Figure 2), the duration, LDA, the number of exemplars.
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


def train(folder: Path, languages: list[str], settings: list[Setting], seed: int) -> list[tuple[bool, Trained]]:
    examples, trained = vectors.read_examples(folder / "train", languages).usable(), []
    for for_table, duration, lda, size in settings:
        cuts, systems = examples[examples.durations == duration], [CONTROL, *ENCODERS] if for_table else ["cosine"]
        trained += [(for_table, one) for one in exemplars.train(cuts, systems, lda, size, seed)]
    return trained


def score(
    folder: Path, languages: list[str], duration: float, jobs: Iterable[list[tuple[bool, Trained]]]
) -> study.Tables:
    scorer, trained = Scorer(study.read_test(folder, languages), duration, languages), [t for job in jobs for t in job]
    table, gains = scorer.table([one for for_table, one in trained if for_table])
    swept = {one.exemplars: one for for_table, one in trained if not for_table and one.duration == duration}
    figure = [scorer.row(one, scorer.measure([one])) for size, one in swept.items() if size]
    return {"table1": table, "figure2": figure, "gains": gains}


def run(step: Step, folder: Path, languages: list[str], size: int | None, seed: int) -> None:
    """Write the study's tables."""
    settings, durations, notes = plan(folder, languages, size)
    memory = study.memory_for(study.vector_files([folder], ["train", "test"]))
    trained = step.map("train", train, [(folder, languages, part, seed) for part in shares(settings, step.nj)], memory)
    scored = step.map("score", score, [(folder, languages, duration, trained) for duration in durations], memory)
    study.write(step.staged(), scored, notes)
