"""A trained model, put to work on recordings."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.pieces import pieces
from lidkit.frontends.devices import CPU
from lidkit.identify import inputs
from lidkit.identify import timeline as timing
from lidkit.identify.answers import Candidates, Identification, Result
from lidkit.identify.gate import speech_spans
from lidkit.identify.sources import EACH, Audio, Channel, Recording, Samples
from lidkit.io import models
from lidkit.io.audio import AudioError
from lidkit.model import Model

log = logging.getLogger(__name__)
BATCH = 32  # recordings, or windows of one, scored at a time
FilePath = str | PathLike[str]
Summaries = list[np.ndarray]  # one for each front end


@dataclass(frozen=True)
class Question:
    """What is asked of each recording."""

    candidates: Candidates
    timeline: bool = False
    channel: Channel = None
    gate: bool = True


@dataclass
class _Heard:
    """What is kept of one channel as it goes by."""

    channel: int | None
    total: Summaries = field(default_factory=list)  # empty if the gate let nothing through
    times: list[np.ndarray] = field(default_factory=list)  # of the timeline's steps: blocks of (steps, 2) seconds
    scores: list[np.ndarray] = field(default_factory=list)  # blocks of (steps, candidates) log posteriors


class Recogniser:
    def __init__(self, model: Model, device: str = CPU) -> None:
        model.require_audio()
        self.model, self.device = model, device
        self._rate = max(front_end.source.sample_rate for front_end in model.front_ends)

    @classmethod
    def load(cls, path: FilePath) -> "Recogniser":
        model = models.load(models.model_file(Path(path)), Model)
        if model.synthetic:
            log.warning(f"{path} knows only synthetic speech, so its answers for real speech mean nothing")
        return cls(model)

    @property
    def languages(self) -> list[str]:
        return list(self.model.languages)

    def question(
        self,
        languages: Iterable[str] | None = None,
        open_set: bool = False,
        unknown_prior: float | None = None,
        timeline: bool = False,
        channel: Channel = None,
        gate: bool = True,
    ) -> Question:
        """The options that the methods below take as keywords.

        `languages` narrows the candidates. `open_set` adds 'unknown' to them, and so does giving it a prior other
        than 0.2. `timeline` asks for the stretches in each language. Channels are mixed, unless `channel` is one's
        number, counted from 1, or 'each'. Without `gate`, long stretches of tones, music and noise count as speech.
        """
        if isinstance(channel, str) and channel != EACH:
            raise LidkitError(f"a channel is a number, counted from 1, or '{EACH}'; not {channel!r}.")
        return Question(Candidates(self.model, languages, open_set, unknown_prior), timeline, channel, gate)

    @overload
    def identify(
        self, audio: FilePath | np.ndarray, rate: int | None = None, *, channel: Literal["each"], **options: Any
    ) -> list[Identification]: ...

    @overload
    def identify(
        self, audio: FilePath | np.ndarray, rate: int | None = None, *, channel: int | None = None, **options: Any
    ) -> Identification: ...

    def identify(self, audio: FilePath | np.ndarray, rate: int | None = None, **options: Any) -> Any:
        """The language of a file, or of an array at `rate` Hz: floats from -1 to 1, int16 or int32.

        With `channel="each"` it is a list of answers. Bad audio raises LidkitError.
        """
        if isinstance(audio, str | PathLike):
            source: Audio = Recording(str(audio), Path(audio))
        elif rate is None:
            raise LidkitError("an array needs its sample rate: identify(samples, rate).")
        else:
            source = Samples(np.asarray(audio), rate)
        answers = [answer for _, answer in self.answer([source], self.question(**options))]
        if isinstance(answers[0], LidkitError):
            raise answers[0]
        return answers if options.get("channel") == EACH else answers[0]

    def identify_files(self, files: Iterable[FilePath], **options: Any) -> Iterator[Identification | LidkitError]:
        """As `identify` for each file in turn, but faster. A file that cannot be read yields its error."""
        recordings = (Recording(str(file), Path(file)) for file in files)
        return (answer for _, answer in self.answer(recordings, self.question(**options)))

    def identify_data(self, data: FilePath, **options: Any) -> Iterator[Result]:
        """Each name in what `--data` takes, with its answer or its error. Commands in a wav.scp are run."""
        return self.answer(inputs.of_data(fspath(data)), self.question(**options))

    def answer(self, sources: Iterable[Audio], question: Question) -> Iterator[Result]:
        """A result for each channel of each part, or one for a part that cannot be read."""
        parts = (part for source in sources for part in source.parts(self._rate, question.channel))
        heard = ((name, one) for name, blocks in parts for one in self._hear(blocks, question))
        while batch := list(islice(heard, BATCH)):
            totals = [one.total for _, one in batch if isinstance(one, _Heard) and one.total]
            scored = zip(*self._score(totals, question.candidates), strict=True) if totals else iter(())
            for name, one in batch:
                if isinstance(one, AudioError):
                    yield Result(name, one)
                    continue
                logs, seconds = next(scored) if one.total else (np.empty(0), 0.0)
                stretches = []
                if seconds and one.times:
                    stretches = timing.stretches(np.vstack(one.times), np.vstack(one.scores), question.candidates.names)
                timeline = stretches if question.timeline else None
                yield Result(name, question.candidates.answer(logs, seconds, timeline, one.channel))

    def _hear(self, blocks: Iterable[np.ndarray] | AudioError, question: Question) -> list[_Heard] | list[AudioError]:
        if isinstance(blocks, AudioError):
            return [blocks]
        channels = [_Heard(1 if question.channel == EACH else question.channel)]
        try:
            for start, piece in pieces(blocks, self._rate):
                channels += [_Heard(place + 1) for place in range(len(channels), piece.shape[1])]
                for heard, samples in zip(channels, piece.T, strict=True):
                    self._add(np.ascontiguousarray(samples), start, question, heard)
        except AudioError as error:
            return [error]
        return channels

    def _add(self, piece: np.ndarray, start: int, question: Question, heard: _Heard) -> None:
        if not (spans := speech_spans(piece, self._rate) if question.gate else [slice(0, len(piece))]):
            return
        summaries = self.model.summarize(np.concatenate([piece[span] for span in spans]), self._rate)
        heard.total = list(map(np.add, heard.total, summaries)) if heard.total else summaries
        for span in spans if question.timeline else []:
            self._follow(piece[span], start + span.start, question.candidates, heard)

    def _follow(self, samples: np.ndarray, offset: int, candidates: Candidates, heard: _Heard) -> None:
        """Score the timeline's steps in these samples, which start `offset` samples into the recording."""
        steps = timing.steps(len(samples), self._rate)
        for start in range(0, len(steps), BATCH):
            batch = steps[start : start + BATCH]
            summaries = [self.model.summarize(samples[window], self._rate) for _, window in batch]
            logs, seconds = self._score(summaries, candidates)
            times = (offset + np.array([(step.start, step.stop) for step, _ in batch])) / self._rate
            heard.times.append(times[seconds > 0])
            heard.scores.append(logs[seconds > 0])

    def _score(self, segments: list[Summaries], candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
        """Log posteriors (segments, candidates), and seconds of speech (segments,)."""
        stacked = [np.stack(summaries) for summaries in zip(*segments, strict=True)]
        scores, out, seconds = self.model.score(stacked, self.device)
        return candidates.log_posteriors(scores, out), seconds
