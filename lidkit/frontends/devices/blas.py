"""The CPU: NumPy, and SciPy's BLAS and LAPACK, which factor and invert packed matrices in place."""

from functools import cache
from typing import Any

import numpy as np

LAYOUT = "T"  # LAPACK factors the transposed packed layout a tenth faster

# SciPy's modules are slow to import, and few jobs need both; so the methods import them.


@cache
def packed_places(rank: int) -> np.ndarray:
    """(R, R): where a packed row keeps each entry of its matrix."""
    from scipy.linalg import lapack

    numbers = np.arange(rank * (rank + 1) // 2, dtype=np.float64)
    upper = np.triu(lapack.dtfttr(rank, numbers, transr=LAYOUT)[0]).astype(np.intp)
    return upper + np.triu(upper, 1).T


class Blas:
    xp: Any = np
    block_cells = 2**20  # four megabytes, which stay in the cache

    def array(self, values: np.ndarray) -> np.ndarray:
        return values

    def numpy(self, values: np.ndarray) -> np.ndarray:
        return values

    def zeros(self, *shape: int) -> np.ndarray:
        return np.full(shape, 0, np.float32)  # takes its pages at once, while those just freed are cheap

    def true_places(self, mask: np.ndarray) -> np.ndarray:
        # Searching first the bytes and then their bits is twice as quick as np.flatnonzero on a sparse mask.
        octets = np.packbits(mask.ravel())
        occupied = np.flatnonzero(octets != 0)
        bits = np.flatnonzero(np.unpackbits(octets.take(occupied)).view(bool))
        return (occupied << 3).take(bits >> 3) | (bits & 7)

    def sparse_product(
        self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray, right: np.ndarray, height: int
    ) -> np.ndarray:
        from scipy.sparse import csr_array

        starts = np.searchsorted(rows, np.arange(height + 1))
        return csr_array((values, columns, starts), shape=(height, len(right))) @ right

    def add_product(self, total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        from scipy.linalg import blas

        blas.sgemm(1, right.T, left.T, 1, total.T, trans_b=True, overwrite_c=True)

    def add_grams(self, packed: np.ndarray, matrices: np.ndarray) -> None:
        from scipy.linalg import lapack

        _, depth, rank = matrices.shape
        for row, matrix in zip(packed, matrices, strict=True):
            lapack.ssfrk(rank, depth, 1, matrix.T, 1, row, transr=LAYOUT, overwrite_c=True)

    def solve(self, packed: np.ndarray, right: np.ndarray, invert: bool = False) -> tuple[np.ndarray, np.ndarray]:
        from scipy.linalg import lapack

        rank = right.shape[2]
        solutions, roots = np.empty(right.shape, np.float32), np.empty((len(packed), rank))
        diagonal = packed_places(rank).diagonal().copy()
        for index, row in enumerate(packed):
            if lapack.spftrf(rank, row, transr=LAYOUT, overwrite_a=True)[1]:
                raise np.linalg.LinAlgError("a matrix is not positive definite")
            solutions[index] = lapack.spftrs(rank, row, right[index].T, transr=LAYOUT)[0].T
            roots[index] = row[diagonal]
            if invert:
                lapack.spftri(rank, row, transr=LAYOUT, overwrite_a=True)
        return solutions, 2 * np.log(roots).sum(axis=1)
