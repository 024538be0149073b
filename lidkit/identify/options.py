"""From pieces of audio to answers. Files, timelines and streams all go this way, through the model's summaries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from lidkit.features.gate import speech_spans
from lidkit.features.pieces import pieces
from lidkit.frontends.devices import CPU
from lidkit.identify import timeline
from lidkit.identify.answers import Candidates, Identification, Result, Stretch, ranked, shares_of
from lidkit.identify.sources import EACH, Audio, Channel
from lidkit.identify.threads import one_thread
from lidkit.io.audio import AudioError
from lidkit.model import Model

BATCH = 32  # recordings, or steps of one, scored at a time
Summaries = list[np.ndarray]  # one for each front end


@dataclass
class Heard:
    """What is kept of one channel as it goes by."""

    channel: int | None
    total: Summaries = field(default_factory=list)  # empty if the gate let nothing through
    times: list[np.ndarray] = field(default_factory=list)  # of the timeline's steps: blocks of (steps, 2) seconds
    scores: list[np.ndarray] = field(default_factory=list)  # blocks of (steps, candidates) log-likelihoods

    def add(self, summaries: Summaries) -> None:
        self.total = list(map(np.add, self.total, summaries)) if self.total else summaries


@dataclass(frozen=True)
class Question:
    """What a model is asked of each recording."""

    model: Model
    candidates: Candidates
    timeline: bool = False
    channel: Channel = None
    gate: bool = True
    device: str = CPU

    @property
    def rate(self) -> int:
        return max(front_end.source.sample_rate for front_end in self.model.front_ends)

    def ask(self, sources: Iterable[Audio]) -> Iterator[Result]:
        """A result for each channel of each part, or one for a part that cannot be read."""
        parts = (part for source in sources for part in source.parts(self.rate, self.channel))
        heard = ((name, one) for name, blocks in parts for one in self._hear_all(blocks))
        while batch := list(islice(heard, BATCH)):
            answers = iter(self.answers([one for _, one in batch if isinstance(one, Heard)]))
            yield from (Result(name, next(answers) if isinstance(one, Heard) else one) for name, one in batch)

    def _hear_all(self, blocks: Iterable[np.ndarray] | AudioError) -> Sequence[Heard | AudioError]:
        if isinstance(blocks, AudioError):
            return [blocks]
        channels: list[Heard] = []
        try:
            for start, piece in pieces(blocks, self.rate):
                channels = self.hear(piece, start, channels)
        except AudioError as error:
            return [error]
        return channels or self.hear(np.empty((0, 1)), 0, [])

    @one_thread()
    def hear(self, piece: np.ndarray, start: int, channels: list[Heard]) -> list[Heard]:
        """Add (samples, channels), which begin `start` samples in, to what was heard before, if anything was."""
        numbers = range(1, piece.shape[1] + 1) if self.channel == EACH else [self.channel]
        channels = channels or [Heard(number) for number in numbers]
        for heard, samples in zip(channels, np.ascontiguousarray(piece.T), strict=True):
            if not len(samples):
                continue
            spans = speech_spans(samples, self.rate) if self.gate else [slice(0, len(samples))]
            if self.timeline:
                for span in spans:
                    self._follow(samples[span], start + span.start, heard)
            elif spans:
                heard.add(self.model.summarize(np.concatenate([samples[span] for span in spans]), self.rate))
        return channels

    def answers(self, batch: Sequence[Heard]) -> list[Identification]:
        totals = [heard.total for heard in batch if heard.total]
        scored = zip(*self._score(totals), strict=True) if totals else iter(())
        return [self._answer(heard, *(next(scored) if heard.total else (np.empty(0), 0.0))) for heard in batch]

    def _answer(self, heard: Heard, logs: np.ndarray, seconds: float) -> Identification:
        names = self.candidates.names
        posteriors = dict(zip(names, np.exp(logs).tolist(), strict=True)) if seconds else {}
        stretches = (self._timeline(heard, logs) if seconds else []) if self.timeline else None
        if len(shares := shares_of(stretches or [])) > 1:  # no one language is that of the whole
            posteriors = shares | {name: 0.0 for name in names if name not in shares}
        posteriors = ranked(posteriors)
        return Identification(
            next(iter(posteriors), None), posteriors, round(float(seconds), 2), stretches, heard.channel
        )

    def _timeline(self, heard: Heard, logs: np.ndarray) -> list[Stretch]:
        times = np.vstack(heard.times)
        labels = timeline.labels(np.vstack(heard.scores), self.candidates.log_priors, np.diff(times).sum())
        if not np.ptp(labels):  # one language, which the sum of the summaries names best
            labels[:] = logs.argmax()
        return timeline.stretches(times, [self.candidates.names[label] for label in labels])

    def _follow(self, samples: np.ndarray, start: int, heard: Heard) -> None:
        steps = timeline.steps(self.model, samples, self.rate)
        while batch := list(islice(steps, BATCH)):
            for _, summaries in batch:
                heard.add(summaries)
            logs, seconds = self._score([summaries for _, summaries in batch])
            heard.times.append(start / self.rate + np.array([times for times, _ in batch]))
            heard.scores.append((logs - self.candidates.log_priors) * (seconds > 0)[:, None])

    @one_thread()
    def _score(self, segments: list[Summaries]) -> tuple[np.ndarray, np.ndarray]:
        """Log posteriors (segments, candidates), and seconds of speech (segments,)."""
        stacked = [np.stack(summaries) for summaries in zip(*segments, strict=True)]
        scores, out, seconds = self.model.score(stacked, self.device)
        return self.candidates.log_posteriors(scores, out), seconds
