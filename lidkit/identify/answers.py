"""What a recogniser answers, and how a model's scores become that answer."""

from collections import defaultdict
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
    channel: int | None = None  # counted from 1; None where all were mixed

    @property
    def shares(self) -> dict[str, float]:
        """Each language's share of the timeline, the largest first."""
        return shares_of(self.timeline or [])


def shares_of(timeline: list[Stretch]) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for start, end, language in timeline:
        seconds[language] += end - start
    return ranked({language: time / sum(seconds.values()) for language, time in seconds.items()})


def ranked(values: dict[str, float]) -> dict[str, float]:
    return dict(sorted(values.items(), key=lambda item: -item[1]))


class Result(NamedTuple):
    """What a batch says about one recording or segment, or one channel of it."""

    name: str
    answer: Identification | LidkitError


class Candidates:
    """The possible answers, with their priors.

    The candidate languages are equally likely. In an open set `unknown` has a prior of its own, and they share the
    rest. It stands for every language that is not a candidate, those of the model included.
    """

    def __init__(
        self, model: Model, languages: str | Iterable[str] | None, open_set: bool, unknown_prior: float | None = None
    ) -> None:
        """Giving a prior for `unknown` asks for an open set."""
        if unknown_prior is not None and not 0 < unknown_prior < 1:
            raise LidkitError(f"the prior of 'unknown' lies between 0 and 1, such as 0.2; not {unknown_prior:g}.")
        known, open_set = model.languages, open_set or unknown_prior is not None
        self._prior = unknown_prior or OUT_OF_SET_PRIOR
        if isinstance(languages, str):
            languages = languages.replace(",", " ").split()
        wanted = set(known if languages is None else languages)
        if strangers := sorted(wanted - set(known)):
            raise LidkitError(f"the model has no language {some(strangers)}. It has {' '.join(known)}.")
        if len(wanted) + open_set < 2:
            raise LidkitError("there is nothing to choose from. Name two languages, or one and ask for an open set.")
        if open_set and not model.final.out_of_set and wanted == set(known):
            raise LidkitError(
                "this model has no score for languages beyond its own, which takes training on three or more. "
                "Name some of its languages as the candidates, and 'unknown' will stand for the rest."
            )
        self._chosen, self._open_set = np.array([language in wanted for language in known]), open_set
        self.names = [language for language in known if language in wanted] + ([UNKNOWN] if open_set else [])

    def log_posteriors(self, scores: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        """The model's log-likelihoods, (segments, languages) and (segments,) -> (segments, names)."""
        chosen = scores[:, self._chosen]
        if not self._open_set:
            return log_posteriors(chosen)
        # The parts of `unknown` keep the proportions that they have when every language is a candidate.
        parts = scores[:, ~self._chosen]
        shares = np.full(parts.shape[1], (1 - OUT_OF_SET_PRIOR) / len(self._chosen))
        if out is not None:
            parts, shares = np.column_stack([parts, out]), np.append(shares, OUT_OF_SET_PRIOR)
        others = log_sum_exp(parts + np.log(shares / shares.sum()))
        return log_posteriors(
            np.column_stack([chosen + np.log((1 - self._prior) / chosen.shape[1]), others + np.log(self._prior)])
        )

    @property
    def log_priors(self) -> np.ndarray:
        """The log prior of each possible answer, (names,)."""
        return self.log_posteriors(np.zeros((1, len(self._chosen))), np.zeros(1))[0]
