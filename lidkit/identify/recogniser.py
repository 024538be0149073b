"""A trained model, put to work on recordings."""

import logging
from collections.abc import Iterable, Iterator
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Any, Literal, overload

import numpy as np

from lidkit.errors import LidkitError
from lidkit.identify import streams, untrained
from lidkit.identify.answers import Candidates, Identification, Result
from lidkit.identify.options import Options
from lidkit.identify.recordings import EACH, Audio, Channel, Recording, Samples, arriving, of_data
from lidkit.io import models
from lidkit.model import Model

log = logging.getLogger(__name__)
FilePath = str | PathLike[str]


class Recogniser:
    def __init__(self, model: Model) -> None:
        model.require_audio()
        self.model = model

    @classmethod
    def load(cls, path: FilePath) -> "Recogniser":
        if untrained.names_whisper(fspath(path)):
            return cls(untrained.whisper_model(fspath(path)))
        if not Path(path).exists():
            raise LidkitError(
                f"there is no model {path}. Give the folder that a run left as exp/model, or a Whisper: "
                "openai/whisper-base, or another of Hugging Face's as OWNER/NAME@main."
            )
        model = models.load(models.model_file(Path(path)), Model)
        if model.synthetic:
            log.warning(f"{path} knows only synthetic speech, so its answers for real speech mean nothing")
        return cls(model)

    @property
    def languages(self) -> list[str]:
        return list(self.model.languages)

    def options(
        self,
        languages: Iterable[str] | None = None,
        open_set: bool = False,
        unknown_prior: float | None = None,
        timeline: bool = False,
        channel: Channel = None,
        gate: bool = True,
    ) -> Options:
        """The options that the methods below take as keywords.

        `languages` narrows the candidates. `open_set` adds 'unknown' to them, and so does giving it a prior other
        than 0.2. `timeline` asks for the stretches in each language. Channels are mixed, unless `channel` is one's
        number, counted from 1, or 'each'. Without `gate`, long stretches of tones, music and noise count as speech.
        """
        if isinstance(channel, str) and channel != EACH:
            raise LidkitError(f"a channel is a number, counted from 1, or '{EACH}'; not {channel!r}.")
        return Options(self.model, Candidates(self.model, languages, open_set, unknown_prior), timeline, channel, gate)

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
        answers = [answer for _, answer in self.options(**options).identify([source])]
        if isinstance(answers[0], LidkitError):
            raise answers[0]
        return answers if options.get("channel") == EACH else answers[0]

    def identify_files(self, files: Iterable[FilePath], **options: Any) -> Iterator[Identification | LidkitError]:
        """As `identify` for each file in turn, but faster. A file that cannot be read yields its error."""
        recordings = (Recording(str(file), Path(file)) for file in files)
        return (answer for _, answer in self.options(**options).identify(recordings))

    def identify_data(self, data: FilePath, **options: Any) -> Iterator[Result]:
        """Each name in what `--data` takes, with its answer or its error. Commands in a wav.scp are run."""
        return self.options(**options).identify(of_data(fspath(data)))

    def stream(
        self,
        audio: FilePath | IO[bytes] | Iterable[np.ndarray],
        rate: int | None = None,
        *,
        raw: str | None = None,
        **options: Any,
    ) -> Iterator[streams.Update]:
        """An answer for each second, as soon as that second has come.

        The audio is a file or pipe, by name or open for bytes; or arrays at `rate` Hz, (samples,) or (samples,
        channels). Bytes are WAV, unless `raw` is 's16le', 'ulaw' or 'alaw'.
        """
        if (checked := self.options(**options)).timeline:
            raise LidkitError("a timeline needs the whole recording, so a stream has none.")
        with arriving(audio, rate, raw) as (blocks, rate):
            yield from streams.updates(checked, blocks, rate)
