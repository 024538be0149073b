"""The array functions that trained back ends are made of. Each maps (segments, in) to (segments, out)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

Layer = Callable[[np.ndarray], np.ndarray]


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to unit length. Zero vectors stay zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


@dataclass(frozen=True)
class UnitLength:
    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return unit_length(vectors)


@dataclass(frozen=True, eq=False)
class Affine:
    weights: np.ndarray | None  # (in, out); None only adds the offsets
    offsets: np.ndarray  # (out,)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors if self.weights is None else vectors @ self.weights) + self.offsets


@dataclass(frozen=True, eq=False)
class Chain:
    layers: list[Layer]

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors


@dataclass(frozen=True, eq=False)
class Sum:
    layers: list[Layer]

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return reduce(np.add, (layer(vectors) for layer in self.layers))


def sphere(vectors: np.ndarray) -> Chain:
    """Make the layers that centre these (segments, R) vectors and give them unit length."""
    mean = vectors.mean(axis=0, dtype=np.float64).astype(vectors.dtype)
    return Chain([Affine(None, -mean), UnitLength()])
