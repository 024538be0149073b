"""A trained model, put to work on recordings."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.pieces import pieces
from lidkit.frontends.devices import CPU
from lidkit.identify import timeline as timing
from lidkit.identify.answers import Candidates, Identification
from lidkit.identify.gate import speech_spans
from lidkit.identify.sources import Audio, Recording, Samples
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
    gate: bool = True


@dataclass
class _Heard:
    """What is kept of a recording as it goes by."""

    total: Summaries = field(default_factory=list)  # empty if the gate let nothing through
    times: list[np.ndarray] = field(default_factory=list)  # of the timeline's steps: blocks of (steps, 2) seconds
    scores: list[np.ndarray] = field(default_factory=list)  # blocks of (steps, candidates) log posteriors


class Recogniser:
    def __init__(self, model: Model, device: str = CPU) -> None:
        for name, front_end in zip(model.front_end_names, model.front_ends, strict=True):
            if obstacle := front_end.source.obstacle:
                raise LidkitError(
                    f"this model cannot hear audio through its front end {name}: {obstacle}. Score such vectors with "
                    f"steps/apply_backend.py, or train a model whose --final-systems leave {name} out."
                )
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

    def identify(
        self,
        audio: FilePath | np.ndarray,
        rate: int | None = None,
        *,
        languages: Iterable[str] | None = None,
        open_set: bool = False,
        timeline: bool = False,
        channel: int | None = None,
        gate: bool = True,
    ) -> Identification:
        """The language of a file, or of an array at `rate` Hz: floats from -1 to 1, int16 or int32.

        `languages` narrows the candidates, `open_set` adds 'unknown' to them, and `timeline` asks for the stretches
        in each language. Channels are mixed unless `channel`, counted from 1, chooses one. Without `gate`, long
        stretches of tones, music and noise are taken for speech. Bad audio raises LidkitError.
        """
        if isinstance(audio, str | PathLike):
            source: Audio = Recording(str(audio), Path(audio), channel)
        elif rate is None:
            raise LidkitError("an array needs its sample rate: identify(samples, rate).")
        else:
            source = Samples(np.asarray(audio), rate, channel)
        (answer,) = self.answer([source], Question(Candidates(self.model, languages, open_set), timeline, gate))
        if isinstance(answer, AudioError):
            raise answer
        return answer

    def identify_files(
        self,
        files: Sequence[FilePath],
        *,
        languages: Iterable[str] | None = None,
        open_set: bool = False,
        timeline: bool = False,
        channel: int | None = None,
        gate: bool = True,
    ) -> Iterator[Identification | LidkitError]:
        """As `identify` for each file in turn, but faster. A file that cannot be read yields its error."""
        question = Question(Candidates(self.model, languages, open_set), timeline, gate)
        for start in range(0, len(files), BATCH):
            batch = [Recording(str(file), Path(file), channel) for file in files[start : start + BATCH]]
            yield from self.answer(batch, question)

    def answer(self, sources: Sequence[Audio], question: Question) -> list[Identification | AudioError]:
        """The answers for one batch."""
        heard = [self._hear(source, question) for source in sources]
        totals = [one.total for one in heard if isinstance(one, _Heard) and one.total]
        scored = zip(*self._score(totals, question.candidates), strict=True) if totals else iter(())

        def conclude(one: _Heard) -> Identification:
            logs, seconds = next(scored) if one.total else (np.empty(0), 0.0)
            stretches = []
            if seconds and one.times:
                stretches = timing.stretches(np.vstack(one.times), np.vstack(one.scores), question.candidates.names)
            return question.candidates.answer(logs, seconds, stretches if question.timeline else None)

        return [conclude(one) if isinstance(one, _Heard) else one for one in heard]

    def _hear(self, source: Audio, question: Question) -> _Heard | AudioError:
        heard = _Heard()
        try:
            for start, piece in pieces(source.blocks(self._rate), self._rate):
                if not (spans := speech_spans(piece, self._rate) if question.gate else [slice(0, len(piece))]):
                    continue
                summaries = self.model.summarize(np.concatenate([piece[span] for span in spans]), self._rate)
                heard.total = list(map(np.add, heard.total, summaries)) if heard.total else summaries
                for span in spans if question.timeline else []:
                    self._follow(piece[span], start + span.start, question.candidates, heard)
        except AudioError as error:
            return error
        return heard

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
