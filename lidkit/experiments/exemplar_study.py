"""The exemplar study: the durations that a corpus can supply, and Table 1, Figure 2 and the gains for them."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from lidkit.backends.encoding import ENCODERS
from lidkit.backends.trained import Backend
from lidkit.backends.training import MIN_CUTS
from lidkit.evaluation.comparison import Measured, Resampling
from lidkit.evaluation.metrics import Trials, convex_hull_eer
from lidkit.evaluation.results import Row
from lidkit.experiments import exemplars, papers, study
from lidkit.experiments.exemplars import BASELINE, CONTROL, Trained
from lidkit.experiments.gains import compare, relative_gain
from lidkit.jobs.step import Step
from lidkit.recipe.vector_dirs import describe, read_examples, with_vectors

DURATIONS = (30.0, 10.0, 3.0)
FIGURE_DURATIONS = (10.0, 3.0, 30.0)  # the paper's, then those that stand in for it
FIGURE_SIZES = (1, 2, 4, 8, 16, 32, 64)
GAINS = [  # a system and what it is set against, both after LDA and WCCN
    *((encoder, BASELINE, f"{encoder} encoder over the cosine baseline") for encoder in list(papers.EXEMPLAR_EER)[1:]),
    ("sparse", BASELINE, "future work: sparse coding over the cosine baseline"),
    (CONTROL, BASELINE, "control: the SVM alone over the cosine baseline"),
    ("cosine", CONTROL, "control: cosine encoder over the SVM alone"),
    ("gaussian", CONTROL, "control: gaussian encoder over the SVM alone"),
]
Jobs = Iterable[list[Trained]]


def plan(folder: Path, languages: list[str], size: int | None) -> tuple[dict[float, int], list[str]]:
    """The durations to try, each with the training cuts of its rarest language; and why others are left out."""
    train, test = describe(folder / "train", languages).usable(), describe(folder / "test", languages)
    needed, durations, notes = max(MIN_CUTS, size or 0), {}, []
    for duration in DURATIONS:
        fewest = np.bincount(train.labels[train.durations == duration], minlength=len(languages)).min()
        if fewest < needed:
            reason = f"a language has {fewest} training cuts with that much speech, and each needs {needed}"
        elif len(set(test.labels[test.durations == duration]) - {-1}) < 2:
            reason = "fewer than two languages have test segments of that length"
        else:
            durations[duration] = fewest
            continue
        notes.append(f"The exemplar study leaves out {duration:g} s: {reason}.")
    return durations, notes


def train(folder: Path, languages: list[str], duration: float, *setting: Any) -> list[Trained]:
    examples = describe(folder / "train", languages).usable()
    cuts = with_vectors([(folder / "train", examples[examples.durations == duration])])
    return list(exemplars.train(cuts, *setting))


def score(folder: Path, languages: list[str], duration: float, table: Jobs, figure: Jobs) -> study.Tables:
    """One duration's rows, by the pooled EER of raw scores. Segments with no speech stay in the count."""
    test, condition = read_examples(folder / "test", languages), f"{duration:g}s"
    test = test[(test.labels >= 0) & (test.durations == duration)]
    resample = Resampling(test.labels, test.speakers.tolist())

    def measure(matched: list[Trained]) -> Measured:
        backend = Backend(languages, [one.scorer for one in matched], [one.duration for one in matched])
        trials = Trials(backend.raw_scores(test.vectors, test.seconds), test.labels, raw=True)
        return resample(lambda counts: convex_hull_eer(*trials.roc(counts)))

    def row(one: Trained, eer: Measured) -> Row:
        low, high = eer.interval()
        names = {"system": one.system, "lda": one.lda, "condition": condition, "n": len(test.labels)}
        choices = {"exemplars": one.exemplars, "threshold": one.threshold, "shared_cuts": one.shared_cuts}
        return names | {"eer": eer.value, "eer_low": low, "eer_high": high} | choices

    systems: dict[tuple[str, bool], list[Trained]] = {}  # a scorer for each duration, shortest first
    for one in sorted(chain(*table), key=lambda one: one.duration):
        systems.setdefault((one.system, one.lda), []).append(one)
    eers = {key: measure(matched) for key, matched in systems.items()}
    tables: study.Tables = {"table1": [], "gains": []}
    for one in (one for one in chain(*table) if one.duration == duration):
        eer = eers[one.system, one.lda]
        tables["table1"].append(row(one, eer) | relative_gain(eers[BASELINE, one.lda], eer))
    for system, baseline, title in GAINS:
        names = {"study": "exemplars", "condition": condition, "comparison": title, "measure": "EER"}
        names |= {"baseline": baseline, "system": system}
        printed = papers.exemplar_gains(system, condition) if baseline == BASELINE else []
        tables["gains"].append(compare(names, eers[baseline, True], eers[system, True], printed))
    return tables | {"figure2": [row(one, measure([one])) for _, one in figure if one.duration == duration]}


def run(step: Step, folder: Path, languages: list[str], size: int | None, seed: int) -> None:
    """Write the study's tables."""
    (durations, notes), memory = plan(folder, languages, size), study.memory_for([folder])
    tasks = [(folder, languages, d, [CONTROL, *ENCODERS], lda, size, seed) for d in durations for lda in (True, False)]
    table, tasks = step.map("table", train, tasks, memory), []
    for duration in [duration for duration in FIGURE_DURATIONS if duration in durations][:1]:
        sizes = [count for count in FIGURE_SIZES if 2 * count <= durations[duration]]
        tasks = [(folder, languages, duration, ["cosine"], False, count, seed) for count in sizes]
        notes += [f"Figure 2 is at {duration:g} s, where the paper's is at 10 s."] * (duration != FIGURE_DURATIONS[0])
    figure = step.map("figure", train, tasks, memory)
    scored = step.map("score", score, [(folder, languages, duration, table, figure) for duration in durations], memory)
    study.write(step.staged(), scored, notes)
