"""Whether one system is really better than another: both are measured on the same draws of the test speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.evaluation import scoring
from lidkit.evaluation.bootstrap import Bootstrap, difference, too_few_speakers
from lidkit.evaluation.metrics import MEASURES, Trials
from lidkit.evaluation.scoring import Condition, Row
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import JOINT
from lidkit.io.datadir.origins import Cut, cuts_of
from lidkit.io.scores import ScoreTable

CUT_TOLERANCE = 0.1  # seconds by which two runs' cuts of one recording may differ, as their frames do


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


def common_trials(systems: Sequence[Scored]) -> tuple[list[list[Condition]], list[str]]:
    """For each condition, every system's closed-set trials of the languages and segments that all of them have.

    The notes say what is left out.
    """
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
    keys = scoring.keys(lead.data.subset(ids), languages) if ids else {}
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
    common = []
    for condition, segments in kept.items():
        labels = np.searchsorted(languages, [lead.data.utt2lang[segment] for segment in segments])
        speakers = [lead.data.utt2spk[segment] for segment in segments]
        columns = zip(systems, zip(*(ids[segment] for segment in segments), strict=True), strict=True)
        scores = (system.table.select(theirs, languages).values for system, theirs in columns)
        common.append([Condition(condition, Trials(values, labels), speakers) for values in scores])
        if reason := too_few_speakers(labels, speakers, languages):
            notes.append(f"Intervals are left out in condition {condition}: {reason}.")
    return common, notes


def _matches(lead: Scored, systems: Sequence[Scored]) -> dict[str, list[str]]:
    """The segments of `lead` that all the systems have, each with every system's id for it.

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
    """Whether two runs cut alike. An empty cut passes: a run that could not read the recording pays for that."""
    apart = max(abs(first.start - second.start), abs(first.end - second.end))
    return apart <= CUT_TOLERANCE or 0 in (first.end, second.end)


def compare(first: Scored, second: Scored) -> tuple[list[Row], list[str]]:
    """The rows of comparison.tsv, one for each condition and measure; and notes on what is left out."""
    (common, notes), rows = common_trials([first, second]), []
    for (condition, trials, speakers), other in common:
        bootstrap = Bootstrap(trials.labels, speakers)
        before, after = bootstrap.measures(trials), bootstrap.measures(other.trials)
        for name, measure in MEASURES.items():
            value, low, high, verdict = difference(before[name], after[name], measure.higher_is_better)
            row = {"first": first.name, "second": second.name, "condition": condition, "n": len(speakers)}
            row |= {"speakers": bootstrap.speakers, "measure": name}
            row |= {"first_value": before[name].value, "second_value": after[name].value}
            rows.append(row | {"difference": value, "difference_low": low, "difference_high": high, "verdict": verdict})
    return rows, notes
