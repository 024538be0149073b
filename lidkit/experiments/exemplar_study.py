"""The exemplar study: its paper's Table 1 and Figure 2, and the gains, at the durations that a corpus can supply."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.encoding import ENCODERS
from lidkit.backends.exemplar import ExemplarClassifier
from lidkit.backends.layers import Affine, Chain, Layer, sphere, unit_length
from lidkit.backends.linear import CosineClassifier
from lidkit.backends.trained import Backend
from lidkit.backends.training import MIN_CUTS, Examples
from lidkit.evaluation.bootstrap import Bootstrap, Measured
from lidkit.evaluation.metrics import Trials
from lidkit.evaluation.scoring import Row
from lidkit.experiments import study
from lidkit.jobs.step import Step
from lidkit.recipe.backend_steps import describe, read_examples, with_vectors

BASELINE, CONTROL = "baseline", "svm"  # the cosine with each language's mean, and the SVM with no encoding
DURATIONS = (30.0, 10.0, 3.0)
FIGURE_DURATIONS = (10.0, 3.0, 30.0)  # the paper's, then those that stand in for it
FIGURE_SIZES = (1, 2, 4, 8, 16, 32, 64)
GAINS = [  # a system and what it is set against, both after LDA and WCCN
    *((encoder, BASELINE, f"{encoder} encoder over the cosine baseline") for encoder in list(study.EXEMPLAR_EER)[1:]),
    ("sparse", BASELINE, "future work: sparse coding over the cosine baseline"),
    (CONTROL, BASELINE, "control: the SVM alone over the cosine baseline"),
    ("cosine", CONTROL, "control: cosine encoder over the SVM alone"),
    ("gaussian", CONTROL, "control: gaussian encoder over the SVM alone"),
]


class Trained(NamedTuple):
    """A system's scorer for one duration, with the settings that its training chose."""

    system: str  # an encoder, BASELINE or CONTROL
    lda: bool
    duration: float
    scorer: Layer
    exemplars: int = 0
    threshold: float = 0.0
    shared_cuts: bool = False  # whether the templates and the SVM had to learn from the same cuts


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


def baseline(cuts: Examples, lda: bool) -> tuple[Layer, float | None]:
    """The cosine scorer, and the shrinkage that cross-validation chose for its LDA."""
    if lda:
        cosine = CosineClassifier().fit(cuts.vectors, cuts.labels, cuts.speakers)
        return cosine.scorer_, cosine.shrinkage_
    means = unit_length(ClassMoments.of(cuts.vectors, cuts.labels, centre := sphere(cuts.vectors)).means)
    return Chain([centre, Affine(means.T, np.zeros(len(means)))]), None


def train(cuts: Examples, systems: Sequence[str], lda: bool, size: int | None, seed: int) -> Iterator[Trained]:
    """Train the baseline and then each system, on cuts that all have one duration."""
    (scorer, shrinkage), duration = baseline(cuts, lda), float(cuts.durations[0])
    yield Trained(BASELINE, lda, duration, scorer)
    for system in systems:
        fitted = ExemplarClassifier(None if system == CONTROL else system, size, lda, random_state=seed)
        fitted.set_params(shrinkage=shrinkage).fit(cuts.vectors, cuts.labels, cuts.speakers)
        trained = Trained(system, lda, duration, fitted.scorer_)
        if fitted.encoder:
            count, shared = fitted.encoding_.spreads.shape[1], fitted.shares_speakers_
            trained = trained._replace(exemplars=count, threshold=fitted.threshold_, shared_cuts=shared)
        yield trained


def train_job(folder: Path, languages: list[str], duration: float, *setting: Any) -> list[Trained]:
    examples = describe(folder / "train", languages).usable()
    return list(train(with_vectors([(folder / "train", examples[examples.durations == duration])]), *setting))


def score(folder: Path, languages: list[str], duration: float, table: Jobs, figure: Jobs) -> study.Tables:
    """One duration's rows, by the pooled EER of raw scores. Segments with no speech stay in the count."""
    test, condition = read_examples(folder / "test", languages), f"{duration:g}s"
    test = test[(test.labels >= 0) & (test.durations == duration)]
    bootstrap = Bootstrap(test.labels, test.speakers.tolist())

    def measure(matched: list[Trained]) -> Measured:
        backend = Backend(languages, [one.scorer for one in matched], [one.duration for one in matched])
        trials = Trials(backend.raw_scores(test.vectors, test.seconds), test.labels, raw=True)
        return bootstrap.measure(trials, Trials.eer)

    def row(one: Trained, eer: Measured) -> Row:
        names = {"system": one.system, "lda": one.lda, "condition": condition, "n": len(test.labels)}
        choices = {"exemplars": one.exemplars, "threshold": one.threshold, "shared_cuts": one.shared_cuts}
        return names | {"eer": eer.value} | eer.interval("eer") | choices

    systems: dict[tuple[str, bool], list[Trained]] = {}  # a scorer for each duration, shortest first
    for one in sorted(chain(*table), key=lambda one: one.duration):
        systems.setdefault((one.system, one.lda), []).append(one)
    eers = {key: measure(matched) for key, matched in systems.items()}
    tables: study.Tables = {"table1": [], "gains": []}
    for one in (one for one in chain(*table) if one.duration == duration):
        eer = eers[one.system, one.lda]
        tables["table1"].append(row(one, eer) | study.relative_gain(eers[BASELINE, one.lda], eer))
    for system, baseline, title in GAINS:
        names = {"study": "exemplars", "condition": condition, "comparison": title, "measure": "EER"}
        names |= {"baseline": baseline, "system": system}
        printed = study.exemplar_gains(system, condition) if baseline == BASELINE else []
        tables["gains"].append(study.gain_row(names, eers[baseline, True], eers[system, True], printed))
    return tables | {"figure2": [row(one, measure([one])) for _, one in figure if one.duration == duration]}


def run(step: Step, folder: Path, languages: list[str], size: int | None, seed: int) -> None:
    """Write the study's tables."""
    (durations, notes), memory = plan(folder, languages, size), study.memory_for([folder])
    tasks = [(folder, languages, d, [CONTROL, *ENCODERS], lda, size, seed) for d in durations for lda in (True, False)]
    table, tasks = step.map("table", train_job, tasks, memory), []
    for duration in [duration for duration in FIGURE_DURATIONS if duration in durations][:1]:
        sizes = [count for count in FIGURE_SIZES if 2 * count <= durations[duration]]
        tasks = [(folder, languages, duration, ["cosine"], False, count, seed) for count in sizes]
        if duration != FIGURE_DURATIONS[0]:
            notes.append(f"Figure 2 is at {duration:g} s, where the paper's is at 10 s.")
    figure = step.map("figure", train_job, tasks, memory)
    scored = step.map("score", score, [(folder, languages, duration, table, figure) for duration in durations], memory)
    study.write(step.staged(), scored, notes)
