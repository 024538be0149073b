"""The CPU: NumPy, and SciPy's BLAS and LAPACK, which factor and invert packed matrices in place."""

from typing import Any

import numpy as np

from lidkit.devices import packed_places

# SciPy's modules are slow to import, and few jobs need both; so the methods import them.


class Blas:
    xp: Any = np
    block_cells = 2**20  # four megabytes, which stay in the cache

    def array(self, values: np.ndarray) -> np.ndarray:
        return values

    def numpy(self, values: np.ndarray) -> np.ndarray:
        return values

    def zeros(self, *shape: int) -> np.ndarray:
        return np.zeros(shape, np.float32)

    def nonzero(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = np.flatnonzero(mask)  # several times quicker than np.nonzero on a matrix
        rows = places // mask.shape[1]
        return rows, places - rows * mask.shape[1]

    def sparse_product(
        self, values: np.ndarray, rows: np.ndarray, columns: np.ndarray, right: np.ndarray, width: int
    ) -> np.ndarray:
        from scipy.sparse import csc_array

        starts = np.searchsorted(rows, np.arange(len(right) + 1))
        return csc_array((values, columns, starts), shape=(width, len(right))) @ right

    def add_product(self, total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        from scipy.linalg import blas

        blas.sgemm(1, right.T, left.T, 1, total.T, trans_b=True, overwrite_c=True)

    def add_grams(self, packed: np.ndarray, matrices: np.ndarray) -> None:
        from scipy.linalg import lapack

        _, depth, rank = matrices.shape
        for row, matrix in zip(packed, matrices, strict=True):
            lapack.ssfrk(rank, depth, 1, matrix.T, 1, row, overwrite_c=True)

    def solve(self, packed: np.ndarray, right: np.ndarray, invert: bool = False) -> tuple[np.ndarray, np.ndarray]:
        from scipy.linalg import lapack

        rank = right.shape[2]
        factor, substitute, inverse = lapack.get_lapack_funcs(("pftrf", "pftrs", "pftri"), (packed,))
        solutions, roots = np.empty(right.shape, packed.dtype), np.empty((len(packed), rank))
        for index, row in enumerate(packed):
            if factor(rank, row, overwrite_a=True)[1]:
                raise np.linalg.LinAlgError("a matrix is not positive definite")
            solutions[index] = substitute(rank, row, right[index].T)[0].T
            roots[index] = row[packed_places(rank).diagonal()]
            if invert:
                inverse(rank, row, overwrite_a=True)
        return solutions, 2 * np.log(roots).sum(axis=1)
