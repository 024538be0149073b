"""What a recogniser answers, and how a model's scores become that answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lidkit.backends.probabilities import log_posteriors, log_sum_exp
from lidkit.errors import LidkitError, some
from lidkit.evaluation.metrics import OUT_OF_SET_PRIOR
from lidkit.model import Model

UNKNOWN = "unknown"


class Stretch(NamedTuple):
    """Speech in one language, in seconds from the start of the recording."""

    start: float
    end: float
    language: str


@dataclass(frozen=True)
class Identification:
    language: str | None  # None where there is no speech
    posteriors: dict[str, float]  # most probable first; they sum to 1, or are empty where there is no speech
    speech_seconds: float  # what the answer rests on
    timeline: list[Stretch] | None = None  # if it was asked for


class Candidates:
    """The possible answers, with their priors.

    The candidate languages are equally likely. In an open set they share 0.8, and `unknown` has 0.2. It stands for
    every language that is not a candidate, those of the model included.
    """

    def __init__(self, model: Model, languages: str | Iterable[str] | None, open_set: bool) -> None:
        known = model.languages
        if isinstance(languages, str):
            languages = languages.replace(",", " ").split()
        wanted = set(known if languages is None else languages)
        if strangers := sorted(wanted - set(known)):
            raise LidkitError(f"the model has no language {some(strangers)}. It has {' '.join(known)}.")
        if len(wanted) + open_set < 2:
            raise LidkitError("there is nothing to choose from. Name two languages, or one and ask for an open set.")
        if open_set and not model.final.out_of_set:
            raise LidkitError("a model of two languages cannot answer 'unknown'. Train it on three or more.")
        self._chosen, self._open_set = np.array([language in wanted for language in known]), open_set
        self.names = [language for language in known if language in wanted] + [UNKNOWN] * open_set

    def log_posteriors(self, scores: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        """The model's log-likelihoods, (segments, languages) and (segments,) -> (segments, names)."""
        chosen = scores[:, self._chosen]
        if out is None or not self._open_set:
            return log_posteriors(chosen)
        inside = 1 - OUT_OF_SET_PRIOR
        # The parts of `unknown` keep the proportions that they have when every language is a candidate.
        shares = np.append(np.full((~self._chosen).sum(), inside / len(self._chosen)), OUT_OF_SET_PRIOR)
        others = log_sum_exp(np.column_stack([scores[:, ~self._chosen], out]) + np.log(shares / shares.sum()))
        return log_posteriors(
            np.column_stack([chosen + np.log(inside / chosen.shape[1]), others + np.log(OUT_OF_SET_PRIOR)])
        )

    def answer(self, logs: np.ndarray, seconds: float, timeline: list[Stretch] | None) -> Identification:
        """From one recording's log posteriors, (names,)."""
        ranking = np.argsort(-logs, kind="stable").tolist() if seconds else []
        posteriors = {self.names[place]: float(np.exp(logs[place])) for place in ranking}
        return Identification(next(iter(posteriors), None), posteriors, round(float(seconds), 2), timeline)
