"""Where the i-vector mathematics runs: the few array operations in which NumPy and torch differ.

Batches of symmetric matrices are *packed*: each is one row that holds a triangle, in LAPACK's rectangular full
packed layout. That halves their memory and the cost of their weighted sums, which are plain matrix products.
"""

import argparse
import os
import re
from functools import cache
from typing import Any, Protocol

import numpy as np

from lidkit.errors import LidkitError
from lidkit.frontends.devices.blas import Blas

Array = Any  # the device's own kind
CPU = "cpu"
BRIEFLY = "cpu-briefly"  # asked of a pooling by a program that scores one segment and ends: tables would not pay
LIBRARIES = ("scipy.linalg", "scipy.sparse")  # what the CPU imports at its first use


class Device(Protocol):
    xp: Any  # the array module, for what both spell alike
    block_cells: int  # frames times Gaussians to score at a time

    def array(self, values: np.ndarray) -> Array: ...

    def numpy(self, values: Array) -> np.ndarray: ...

    def zeros(self, *shape: int) -> Array:
        """An array of zeros in float32."""

    def true_places(self, mask: Array) -> Array:
        """The places of the true entries in the flattened mask, in order."""

    def sparse_product(self, values: Array, rows: Array, columns: Array, right: Array, height: int) -> Array:
        """S @ right, where S is (height, len(right)) and holds `values` at these places, given row by row."""

    def add_product(self, total: Array, left: Array, right: Array) -> None:
        """total += left.T @ right, with no temporary the size of `total`."""

    def add_grams(self, packed: Array, matrices: Array) -> None:
        """packed[i] += matrices[i].T @ matrices[i], for matrices (n, K, R)."""

    def solve(self, packed: Array, right: Array, invert: bool = False) -> tuple[Array, Array]:
        """Solve n positive-definite systems for (n, K, R) right-hand sides.

        Returns the solutions (n, K, R) and the log determinants (n,). `packed` is overwritten: with `invert`, by
        the inverses.
        """


def check(name: str) -> str:
    """A device's name, as an argument type. Whether it exists is for the job to find out, on its own host."""
    if not re.fullmatch(r"cpu|torch-cpu|cuda(:\d+)?", name):
        raise LidkitError(f"unknown device {name!r}. Use cpu or cuda; torch-cpu runs the GPU's code on the CPU.")
    return name


def choose(name: str) -> str:
    """A step's device. For cuda:N, it hides the other GPUs from the step's jobs, to which that one is plain cuda."""
    kind, _, number = check(name).partition(":")
    if number:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        chosen = [str(int(number))] if listed is None else listed.replace(",", " ").split()[int(number) :]
        if not chosen:
            raise LidkitError(f"there is no {name}: CUDA_VISIBLE_DEVICES is {listed!r}, and GPUs count from 0.")
        os.environ["CUDA_VISIBLE_DEVICES"] = chosen[0]
    return kind


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=choose, default=CPU, help="cpu; cuda for a GPU a job; cuda:N for that GPU")


def is_gpu(name: str) -> bool:
    return name.startswith("cuda")


@cache
def get(name: str) -> Device:
    if check(name) == CPU:
        return Blas()
    try:
        from lidkit.frontends.devices.tensors import Tensors
    except ImportError as error:
        raise LidkitError(f"--device {name} needs lidkit's torch extra: pip install '.[torch]' ({error})") from None
    return Tensors(name.removeprefix("torch-"))
