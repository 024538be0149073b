"""Batches of symmetric matrices, each kept as one triangle in a row.

The layout is LAPACK's rectangular full packed format. It halves memory and the cost of weighted sums, which are
plain matrix products, and LAPACK factors and inverts it in place at full speed.
"""

from functools import cache

import numpy as np
from scipy.linalg import blas, lapack


def packed_size(rank: int) -> int:
    return rank * (rank + 1) // 2


@cache
def diagonal(rank: int) -> np.ndarray:
    """Where a packed row keeps its diagonal."""
    return np.flatnonzero(lapack.strttf(np.eye(rank, dtype=np.float32))[0])


def unpack(packed: np.ndarray, rank: int) -> np.ndarray:
    """One packed row -> (R, R), in float64."""
    upper = np.triu(lapack.dtfttr(rank, packed)[0])
    return upper + np.triu(upper, 1).T


def add_grams(packed: np.ndarray, matrices: np.ndarray) -> None:
    """packed[i] += matrices[i].T @ matrices[i], for (n, P) and (n, K, R) in float32."""
    _, depth, rank = matrices.shape
    for row, matrix in zip(packed, matrices, strict=True):
        lapack.ssfrk(rank, depth, 1, matrix.T, 1, row, overwrite_c=True)


def add_product(total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """total += left.T @ right in float32, with no temporary the size of `total`."""
    blas.sgemm(1, right.T, left.T, 1, total.T, trans_b=True, overwrite_c=True)


def solve(packed: np.ndarray, right: np.ndarray, invert: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Solve (n, P) positive-definite systems for (n, K, R) right-hand sides, in the precision of `packed`.

    Returns the solutions (n, K, R) and the log determinants (n,). `packed` is overwritten: with `invert`, by the
    inverses.
    """
    rank = right.shape[2]
    factor, substitute, inverse = lapack.get_lapack_funcs(("pftrf", "pftrs", "pftri"), (packed,))
    solutions, roots = np.empty(right.shape, packed.dtype), np.empty((len(packed), rank))
    for index, row in enumerate(packed):
        if factor(rank, row, overwrite_a=True)[1]:
            raise np.linalg.LinAlgError("a matrix is not positive definite")
        solutions[index] = substitute(rank, row, right[index].T)[0].T
        roots[index] = row[diagonal(rank)]
        if invert:
            inverse(rank, row, overwrite_a=True)
    return solutions, 2 * np.log(roots).sum(axis=1)
