"""Where the i-vector mathematics runs: the few array operations in which NumPy and torch differ.

Batches of symmetric matrices are *packed*: each is one row that holds a triangle, in LAPACK's rectangular full
packed layout. That halves their memory and the cost of their weighted sums, which are plain matrix products.
"""

import argparse
import re
from functools import cache
from typing import Any, Protocol

import numpy as np

from lidkit.errors import LidkitError

Array = Any  # the device's own kind
CPU = "cpu"


class Device(Protocol):
    xp: Any  # the array module, for what both spell alike
    block_cells: int  # frames times Gaussians to score at a time

    def array(self, values: np.ndarray) -> Array: ...

    def numpy(self, values: Array) -> np.ndarray: ...

    def zeros(self, *shape: int) -> Array:
        """In float32."""

    def nonzero(self, mask: Array) -> tuple[Array, Array]:
        """The rows and columns of a matrix's true entries, row by row."""

    def sparse_product(self, values: Array, rows: Array, columns: Array, right: Array, width: int) -> Array:
        """S.T @ right, where S is (len(right), width) and holds `values` at the places that `nonzero` gave."""

    def add_product(self, total: Array, left: Array, right: Array) -> None:
        """total += left.T @ right, with no temporary the size of `total`."""

    def add_grams(self, packed: Array, matrices: Array) -> None:
        """packed[i] += matrices[i].T @ matrices[i], for matrices (n, K, R)."""

    def solve(self, packed: Array, right: Array, invert: bool = False) -> tuple[Array, Array]:
        """Solve n positive-definite systems for (n, K, R) right-hand sides, in the precision of `packed`.

        Returns the solutions (n, K, R) and the log determinants (n,). `packed` is overwritten: with `invert`, by
        the inverses.
        """


def check(name: str) -> str:
    """A device's name, as an argument type. Whether it exists is for the job to find out, on its own host."""
    if not re.fullmatch(r"cpu|torch-cpu|cuda(:\d+)?", name):
        raise LidkitError(f"unknown device {name!r}. Use cpu or cuda; torch-cpu runs the GPU's code on the CPU.")
    return name


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=check, default=CPU, help="cpu, or cuda for a GPU")


def is_gpu(name: str) -> bool:
    return name.startswith("cuda")


@cache
def get(name: str) -> Device:
    if check(name) == CPU:
        from lidkit.devices.blas import Blas

        return Blas()
    try:
        from lidkit.devices.tensors import Tensors
    except ImportError as error:
        raise LidkitError(f"--device {name} needs lidkit's torch extra: pip install '.[torch]' ({error})") from None
    return Tensors(name.removeprefix("torch-"))


@cache
def packed_places(rank: int) -> np.ndarray:
    """(R, R): where a packed row keeps each entry of its matrix."""
    from scipy.linalg import lapack

    upper = np.triu(lapack.dtfttr(rank, np.arange(rank * (rank + 1) // 2, dtype=np.float64))[0]).astype(np.intp)
    return upper + np.triu(upper, 1).T
