"""Whether one system is really better than another: both are measured on the same draws of the test speakers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lidkit.errors import LidkitError, some
from lidkit.evaluation import bootstrap, results
from lidkit.evaluation.metrics import MEASURES, Trials
from lidkit.evaluation.results import Row
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import JOINT
from lidkit.io.datadir.origins import Cut, cuts_of
from lidkit.io.scores import ScoreTable

BETTER, WORSE, SAME, UNCLEAR, TOO_FEW = "better", "worse", "the same", "no clear difference", "too few speakers"
CUT_TOLERANCE = 0.1  # seconds by which two runs' cuts of one recording may differ, as their frames do


@dataclass(frozen=True)
class Measured:
    """A measure of one system, on a test set and on each draw of its speakers. Too few speakers give no draws."""

    value: float
    draws: np.ndarray
    speakers: int

    def interval(self) -> tuple[float, float]:
        """The middle 95 % of the draws, or NaN if they show no spread."""
        low, high = bootstrap.interval(self.draws.tolist()) if len(self.draws) else (0, 0)
        return (low, high) if high - low > 1e-12 else (math.nan, math.nan)


class Resampling:
    """The draws of one test set's speakers. All systems meet the same ones, so comparisons are paired."""

    def __init__(self, labels: np.ndarray, speakers: Sequence[str]) -> None:
        self.whole, self.speakers = np.ones(len(labels)), len(set(speakers))
        self.draws = [] if bootstrap.too_few_speakers(labels, speakers) else list(bootstrap.speaker_draws(speakers))

    def __call__(self, measure: Callable[[np.ndarray], float]) -> Measured:
        """`measure` takes (segments,) counts: how often each segment is drawn."""
        return Measured(measure(self.whole), np.array([measure(counts) for counts in self.draws]), self.speakers)

    def measures(self, trials: Trials) -> dict[str, Measured]:
        whole, *drawn = map(trials.measures, [self.whole, *self.draws])
        return {name: Measured(whole[name], np.array([one[name] for one in drawn]), self.speakers) for name in MEASURES}


class Difference(NamedTuple):
    value: float  # the second system's measure, less the first's
    low: float  # the ends of its 95 % interval, which are NaN where the draws show no spread
    high: float
    verdict: str  # on the second system


def difference(first: Measured, second: Measured, lower_is_better: bool = True) -> Difference:
    """Percentiles are too narrow for few speakers, so the interval is Student's, on the bootstrap's standard error."""
    value, draws, count = second.value - first.value, second.draws - first.draws, first.speakers
    if not len(draws):
        return Difference(value, math.nan, math.nan, TOO_FEW)
    margin = float(stdtrit(count - 1, 0.975) * np.std(draws, ddof=1) * math.sqrt(count / (count - 1)))
    if abs(value) > margin + 1e-12:
        verdict = BETTER if (value < 0) == lower_is_better else WORSE
    else:
        verdict = UNCLEAR if margin > 1e-12 else SAME
    return Difference(value, *((value - margin, value + margin) if margin > 1e-12 else (math.nan, math.nan)), verdict)


@dataclass(frozen=True)
class Scored:
    """A system's scores, with the languages, speakers and conditions of their segments."""

    name: str
    table: ScoreTable
    data: DataDir

    @cached_property
    def cuts(self) -> dict[str, Cut]:
        return cuts_of(self.data)

    def segments(self) -> dict[str, str]:
        """Each scored segment, under the name that it has without a speaker in front: anna!call1 is call1."""
        scored = [segment for segment in self.table.segments if segment in self.data.utt2spk]
        bare = {segment.split(JOINT, 1)[-1]: segment for segment in scored}
        return bare if len(bare) == len(scored) else {segment: segment for segment in scored}


class Shared(NamedTuple):
    """The segments of one condition that several systems have all scored."""

    scores: list[np.ndarray]  # (segments, languages) for each system
    labels: np.ndarray
    speakers: list[str]


def share(systems: Sequence[Scored]) -> tuple[dict[str, Shared], list[str]]:
    """The languages and segments that all have, as a closed set in each condition; and notes on what is left out."""
    names, notes = " and ".join(system.name for system in systems), []
    known = [set(system.table.languages) for system in systems]
    if len(languages := sorted(set.intersection(*known))) < 2:
        listed = "; ".join(f"{system.name} has {some(system.table.languages)}" for system in systems)
        raise LidkitError(f"{names} do not have two languages in common: {listed}.")
    if others := sorted(set.union(*known) - set(languages)):
        notes.append(f"{names} are compared on the {len(languages)} languages in common, without {some(others)}.")

    # Joined speakers are the safer ones: a run that does not know them counts every utterance as one.
    lead = min(systems, key=lambda system: len(set(system.data.utt2spk.values())) / len(system.data.utt2spk))
    ids = _matches(lead, systems)
    keys = results.keys(lead.data.subset(ids), languages) if ids else {}
    kept = {condition: [segment for segment in key if key[segment] in languages] for condition, key in keys.items()}
    if len({lead.data.utt2lang[segment] for segments in kept.values() for segment in segments}) < 2:
        listed = "; ".join(f"{system.name} has {some(system.data.utt2spk, 1)}" for system in systems)
        raise LidkitError(
            f"{names} do not share test segments in two languages: {listed}. Score them on the same test set."
        )
    for system in systems:
        total = sum(language in languages for language in system.data.utt2lang.values())
        if spare := total - sum(lead.data.utt2lang[segment] in languages for segment in ids):
            notes.append(
                f"{names} are compared without {spare} of the {total} segments and cuts of {system.name}: "
                "not every run has scored them, or their languages or lengths differ."
            )
    shared = {}
    for condition, segments in kept.items():
        columns = zip(systems, zip(*(ids[segment] for segment in segments), strict=True), strict=True)
        scores = [system.table.select(theirs, languages).values for system, theirs in columns]
        labels = np.searchsorted(languages, [lead.data.utt2lang[segment] for segment in segments])
        shared[condition] = Shared(scores, labels, [lead.data.utt2spk[segment] for segment in segments])
        if few := bootstrap.too_few_speakers(labels, shared[condition].speakers):
            notes.append(
                f"Intervals are left out in condition {condition}: fewer than {bootstrap.MIN_SPEAKERS} test speakers "
                f"in {some(languages[number] for number in few)}."
            )
    return shared, notes


def _matches(lead: Scored, systems: Sequence[Scored]) -> dict[str, list[str]]:
    """The lead's segments that all systems have, each with their ids for it.

    One name may stand for different audio in two corpora, so an utterance counts only if its label and cuts agree.
    """
    named, ids, doubtful = [system.segments() for system in systems], {}, set()
    for name, segment in lead.segments().items():
        if all(name in theirs for theirs in named):
            ids[segment], cut = [theirs[name] for theirs in named], lead.cuts[segment]
            for system, other in zip(systems, ids[segment], strict=True):
                if not _alike(cut, system.cuts[other]) or system.data.utt2lang[other] != lead.data.utt2lang[segment]:
                    doubtful.add(cut.utterance)
    return {segment: theirs for segment, theirs in ids.items() if lead.cuts[segment].utterance not in doubtful}


def _alike(first: Cut, second: Cut) -> bool:
    """The cut of a recording that a run could not read is empty. That failure counts against the run."""
    apart = max(abs(first.start - second.start), abs(first.end - second.end))
    return apart <= CUT_TOLERANCE or 0 in (first.end, second.end)


def compare(first: Scored, second: Scored) -> tuple[list[Row], list[str]]:
    """A row for each condition and measure, and the notes of `share`."""
    (shared, notes), rows = share([first, second]), []
    for condition, (scores, labels, speakers) in shared.items():
        resample = Resampling(labels, speakers)
        before, after = (resample.measures(Trials(values, labels)) for values in scores)
        names = {"first": first.name, "second": second.name, "condition": condition}
        for name in MEASURES:
            value, low, high, verdict = difference(before[name], after[name], lower_is_better=name != "accuracy")
            row = names | {"n": len(labels), "speakers": resample.speakers, "measure": name}
            row |= {"first_value": before[name].value, "second_value": after[name].value}
            rows.append(row | {"difference": value, "difference_low": low, "difference_high": high, "verdict": verdict})
    return rows, notes
