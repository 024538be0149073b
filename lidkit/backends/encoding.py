"""Exemplar encodings: a vector described by its likeness to each of a dictionary's templates."""

from dataclasses import dataclass

import numpy as np

from lidkit.backends.layers import unit_length

ENCODERS = ("hard", "cosine", "soft", "signed_soft", "gaussian", "squared_gaussian", "sparse")
SPARSE_STEPS = 200


@dataclass(frozen=True, eq=False)
class Encoding:
    kind: str
    templates: np.ndarray  # (languages, K, R): one sub-dictionary for each language
    spreads: np.ndarray  # (languages, K): the mean distance from each template to its cluster's points
    threshold: float  # of the soft encoders; for sparse coding, the L1 penalty

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Encode (segments, R) vectors as (segments, languages * K) features of unit length."""
        return unit_length(self._activations(vectors))

    def _activations(self, vectors: np.ndarray) -> np.ndarray:
        templates = self.templates.reshape(-1, self.templates.shape[2])
        if self.kind in ("gaussian", "squared_gaussian"):
            squares = np.square(vectors).sum(axis=1)[:, None] - 2 * vectors @ templates.T + np.square(templates).sum(1)
            distances = squares if self.kind == "squared_gaussian" else np.sqrt(np.maximum(squares, 0))
            exponents = -distances / (2 * self.spreads.ravel() ** 2)
            return np.exp(exponents - exponents.max(axis=1, keepdims=True))  # the scale is lost to unit length anyway
        if self.kind == "sparse":
            return sparse_codes(unit_length(vectors), unit_length(templates), self.threshold)

        cosines = unit_length(vectors) @ unit_length(templates).T
        match self.kind:
            case "cosine":
                return cosines
            case "soft":
                return np.maximum(np.abs(cosines) - self.threshold, 0)
            case "signed_soft":
                return np.maximum(cosines - self.threshold, 0)
            case "hard":
                grouped = cosines.reshape(len(vectors), *self.spreads.shape)
                nearest = np.arange(grouped.shape[2]) == grouped.argmax(axis=2, keepdims=True)
                return (grouped * nearest).reshape(cosines.shape)
        raise ValueError(f"unknown encoder {self.kind!r}; choose from {', '.join(ENCODERS)}")


def sparse_codes(vectors: np.ndarray, atoms: np.ndarray, penalty: float, steps: int = SPARSE_STEPS) -> np.ndarray:
    """Find the codes c >= 0, (segments, atoms), that minimise |x - c @ atoms|² / 2 + penalty * sum(c), by FISTA."""
    rate = 1 / max(float(np.linalg.norm(atoms, 2)) ** 2, 1e-12)
    codes = ahead = np.zeros((len(vectors), len(atoms)), vectors.dtype)
    for step in range(steps):
        previous, codes = codes, np.maximum(ahead + rate * ((vectors - ahead @ atoms) @ atoms.T - penalty), 0)
        ahead = codes + step / (step + 3) * (codes - previous)
    return codes
