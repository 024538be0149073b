"""What a model is asked of recordings, and how it answers. Files, timelines and streams all go this way."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from lidkit.features.long import Long, column, split
from lidkit.features.speech import Gaps, Speech
from lidkit.frontends.devices import CPU
from lidkit.frontends.statistics import Statistics, extract
from lidkit.identify import timeline
from lidkit.identify.answers import Candidates, Identification, Result, Stretch, ranked, shares_of
from lidkit.identify.recordings import EACH, Audio, Channel
from lidkit.identify.threads import one_thread
from lidkit.io.audio import AudioError
from lidkit.model import Model

BATCH = 32  # recordings, or steps of one, scored at a time


@dataclass
class Evidence:
    """What is kept of one channel of a recording."""

    channel: int | None
    total: Statistics = field(default_factory=list)  # empty if the gate let nothing through
    times: list[np.ndarray] = field(default_factory=list)  # of the timeline's steps: blocks of (steps, 2) seconds
    scores: list[np.ndarray] = field(default_factory=list)  # blocks of (steps, candidates) log-likelihoods

    def add(self, statistics: Statistics) -> None:
        self.total = list(map(np.add, self.total, statistics)) if self.total else statistics


@dataclass(frozen=True)
class Options:
    """A model, with the options of one call."""

    model: Model
    candidates: Candidates
    timeline: bool = False
    channel: Channel = None
    gate: bool = True
    device: str = CPU

    def identify(self, recordings: Iterable[Audio]) -> Iterator[Result]:
        """A result for each channel of each part, or one for a part that cannot be read."""
        gathered = (
            (name, one)
            for recording in recordings
            for name, audio in recording.parts(self.model.sample_rate, self.channel)
            for one in ([audio] if isinstance(audio, AudioError) else self.gather(audio))
        )
        while batch := list(islice(gathered, BATCH)):
            answers = iter(self.answers([one for _, one in batch if isinstance(one, Evidence)]))
            yield from (Result(name, next(answers) if isinstance(one, Evidence) else one) for name, one in batch)

    @one_thread()
    def gather(self, audio: Long, earlier: Sequence[Evidence] = ()) -> list[Evidence]:
        """The evidence of each channel of (samples, channels) at the model's rate, added to any of `earlier` audio."""
        rate, count = self.model.sample_rate, np.asarray(audio[:1]).shape[1] if len(audio) else 1
        numbers = range(1, count + 1) if self.channel == EACH else [self.channel]
        channels = [Evidence(one.channel, one.total) for one in earlier] or list(map(Evidence, numbers))
        for place, evidence in enumerate(channels if len(audio) else ()):
            samples = column(audio, place)
            gaps = Gaps.find(samples, rate, self.gate)
            if self.timeline:
                for span in gaps.between(samples, rate):
                    for piece in split(range(span.start, span.stop), rate):
                        self._follow(np.asarray(samples[piece.start : piece.stop]), piece.start / rate, evidence)
            elif len((speech := Speech.of(samples, rate, gaps)).samples):
                evidence.add(*extract(self.model.front_ends, speech))
        return channels

    def answers(self, batch: Sequence[Evidence]) -> list[Identification]:
        totals = [evidence.total for evidence in batch if evidence.total]
        scored = zip(*self._score(totals), strict=True) if totals else iter(())
        return [self._answer(evidence, *(next(scored) if evidence.total else (np.empty(0), 0.0))) for evidence in batch]

    def _answer(self, evidence: Evidence, logs: np.ndarray, seconds: float) -> Identification:
        names = self.candidates.names
        posteriors = dict(zip(names, np.exp(logs).tolist(), strict=True)) if seconds else {}
        stretches = (self._timeline(evidence, logs) if seconds else []) if self.timeline else None
        if len(shares := shares_of(stretches or [])) > 1:  # no one language is that of the whole
            posteriors = shares | {name: 0.0 for name in names if name not in shares}
        posteriors = ranked(posteriors)
        return Identification(
            next(iter(posteriors), None), posteriors, round(float(seconds), 2), stretches, evidence.channel
        )

    def _timeline(self, evidence: Evidence, logs: np.ndarray) -> list[Stretch]:
        times = np.vstack(evidence.times)
        labels = timeline.labels(np.vstack(evidence.scores), self.candidates.log_priors, np.diff(times).sum())
        if not np.ptp(labels):  # one language, which the sum of the statistics names best
            labels[:] = logs.argmax()
        return timeline.stretches(times, [self.candidates.names[label] for label in labels])

    def _follow(self, samples: np.ndarray, start: float, evidence: Evidence) -> None:
        """Score the timeline's steps in (samples,) that begin `start` seconds in."""
        steps = timeline.steps(self.model, samples)
        while batch := list(islice(steps, BATCH)):
            for _, statistics in batch:
                evidence.add(statistics)
            logs, seconds = self._score([statistics for _, statistics in batch])
            evidence.times.append(start + np.array([times for times, _ in batch]))
            evidence.scores.append((logs - self.candidates.log_priors) * (seconds > 0)[:, None])

    @one_thread()
    def _score(self, segments: list[Statistics]) -> tuple[np.ndarray, np.ndarray]:
        """Log posteriors (segments, candidates), and seconds of speech (segments,)."""
        scores, out, seconds = self.model.score(segments, self.device)
        return self.candidates.log_posteriors(scores, out), seconds
