"""What the window study trains, in a form that its scorer can read without scikit-learn."""

from dataclasses import dataclass

import numpy as np

from lidkit.backends.fusion import Fusion

Subset = tuple[int, ...]


@dataclass(frozen=True)
class Family:
    """Systems to be fused in every combination, in one test condition."""

    names: list[str]
    scores: np.ndarray  # (systems, test segments, languages), from the back end; zero where there is no speech
    fusions: dict[Subset, Fusion]
    dev_cllr: dict[Subset, float]  # in bits, on development speakers that the fusion had not seen

    def fused(self, subset: Subset) -> np.ndarray:
        """(test segments, languages) log-likelihoods."""
        scores = self.scores[list(subset)]
        return self.fusions[subset](scores, scores.any(axis=(0, 2)).astype(float))

    def best(self, size: int) -> Subset:
        """The subset of that many systems that the development data favours."""
        return min((subset for subset in self.fusions if len(subset) == size), key=self.dev_cllr.__getitem__)

    def name(self, subset: Subset) -> str:
        return "+".join(self.names[member] for member in subset)
