"""Systems, and the model that fuses them. The recipe and `identify` both score through these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lidkit.backends.fusion import Fusion, PosteriorSmoothing, fit_regularized
from lidkit.backends.open_set import OutOfSet
from lidkit.backends.trained import Backend
from lidkit.errors import LidkitError
from lidkit.frontends.devices import CPU
from lidkit.frontends.protocol import FrontEnd
from lidkit.frontends.statistics import Statistics

Vectors = dict[str, tuple[np.ndarray, np.ndarray]]  # by front end: (segments, R), and seconds of speech (segments,)
# Log-likelihoods (segments, languages); any of the other languages together (segments,); seconds of speech (segments,).
Scores = tuple[np.ndarray, np.ndarray | None, np.ndarray]


@dataclass(frozen=True, eq=False)
class FinalFusion:
    """A model's last stage, which turns several systems' scores into closed-set and open-set log-likelihoods."""

    languages: list[str]
    fusion: Fusion
    out_of_set: OutOfSet | None
    smoothing: PosteriorSmoothing | None = None

    @classmethod
    def fit(
        cls,
        languages: list[str],
        scores: np.ndarray,
        labels: np.ndarray,
        seconds: np.ndarray,
        speakers: np.ndarray,
        others: np.ndarray | None = None,
        shares: np.ndarray | float = 0.0,
    ) -> "FinalFusion":
        """Fit to calibrated (systems, segments, languages) scores of held-out speakers.

        `others`, (systems, segments), are the scores for other languages, and `shares`, (systems,), `Others.share`.
        """
        fusion = fit_regularized(scores, labels, seconds, speakers)
        fused = fusion(scores, seconds)
        others = np.full(scores.shape[:2], np.nan) if others is None else others
        out_of_set = OutOfSet.fit(fused, labels, seconds, scores, others, shares)
        return cls(languages, fusion, out_of_set, PosteriorSmoothing.fit(fused, labels, speakers))

    def __call__(
        self, scores: np.ndarray, seconds: np.ndarray, others: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return (segments, languages) and out-of-set (segments,) log-likelihoods. `seconds` is (systems, segments)."""
        duration = seconds.mean(axis=0)
        fused = self.fusion(scores, duration)
        others = np.full(scores.shape[:2], np.nan) if others is None else others
        out = self.out_of_set(fused, duration, scores, others) if self.out_of_set else None
        return self.smoothing(fused) if self.smoothing else fused, out


@dataclass(frozen=True, eq=False)
class System:
    """A back end, with the name of the front end whose vectors it scores."""

    name: str
    front_end: str  # one of the model's `front_end_names`
    backend: Backend


@dataclass(frozen=True, eq=False)
class Model:
    """What exp/model holds: front ends, the systems that score their vectors, and the fusion of those systems."""

    front_end_names: list[str]
    front_ends: list[FrontEnd]
    systems: list[System]
    final: FinalFusion
    synthetic: bool = False  # whether it learnt from nothing but synthetic speech
    speakers: np.ndarray | None = None  # (speakers,) hashes of the names of those it learnt from, where known

    @property
    def languages(self) -> list[str]:
        return self.final.languages

    def require_audio(self) -> None:
        """Refuse a model that cannot work from audio alone."""
        for name, front_end in zip(self.front_end_names, self.front_ends, strict=True):
            if obstacle := front_end.source.obstacle:
                raise LidkitError(
                    f"this model cannot take audio through its front end {name}: {obstacle}. Score such vectors with "
                    f"steps/apply_backend.py, or train a model whose --final-systems leave {name} out."
                )

    @property
    def sample_rate(self) -> int:
        """The rate at which it reads audio: the highest of its sources'."""
        return max(front_end.source.sample_rate for front_end in self.front_ends)

    def score(self, segments: Sequence[Statistics], device: str = CPU) -> Scores:
        """The scores of segments, from their sufficient statistics."""
        columns = zip(self.front_end_names, self.front_ends, zip(*segments, strict=True), strict=True)
        return self.score_vectors({name: one.vectors(np.stack(rows), device) for name, one, rows in columns})

    def score_vectors(self, vectors: Vectors) -> Scores:
        scores = np.array([system.backend(*vectors[system.front_end]) for system in self.systems])
        seconds = np.array([vectors[system.front_end][1] for system in self.systems])
        others = np.array([system.backend.score_others(*vectors[system.front_end]) for system in self.systems])
        return *self.final(scores, seconds, others), seconds.mean(axis=0)
