"""A torch device, such as a GPU. Its solvers take full matrices, in batches."""

from functools import cache
from typing import Any

import numpy as np
import torch

from lidkit.errors import LidkitError
from lidkit.frontends.devices.blas import packed_places

CHUNK = 256  # full matrices made at a time


class Tensors:
    xp: Any = torch
    block_cells = 2**25

    def __init__(self, name: str) -> None:
        self.device = torch.device(name)
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            raise LidkitError(f"--device {name}: torch finds no such GPU on this host. Use --device cpu.")

    def array(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, device=self.device)

    def numpy(self, values: torch.Tensor) -> np.ndarray:
        return values.cpu().numpy()

    def zeros(self, *shape: int) -> torch.Tensor:
        return torch.zeros(shape, dtype=torch.float32, device=self.device)

    def true_places(self, mask: torch.Tensor) -> torch.Tensor:
        return mask.flatten().nonzero()[:, 0]

    def sparse_product(
        self, values: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor, right: torch.Tensor, height: int
    ) -> torch.Tensor:
        dense = self.zeros(height, len(right))  # a GPU multiplies zeros quicker than it gathers
        dense[rows, columns] = values
        return dense @ right

    def add_product(self, total: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> None:
        total.addmm_(left.T, right)

    def add_grams(self, packed: torch.Tensor, matrices: torch.Tensor) -> None:
        for rows, chunk in zip(packed.split(CHUNK), matrices.split(CHUNK), strict=True):
            rows += self._pack(chunk.mT @ chunk)

    def solve(
        self, packed: torch.Tensor, right: torch.Tensor, invert: bool = False
    ) -> tuple[torch.Tensor, torch.Tensor]:
        factors = torch.linalg.cholesky(packed[:, _layout(right.shape[2], self.device)[0]])
        if invert:
            packed[:] = self._pack(torch.cholesky_inverse(factors))
        solutions = torch.cholesky_solve(right.mT, factors).mT
        return solutions, 2 * factors.diagonal(dim1=1, dim2=2).double().log().sum(dim=1)

    def _pack(self, matrices: torch.Tensor) -> torch.Tensor:
        return matrices.flatten(1)[:, _layout(matrices.shape[1], self.device)[1]]


@cache
def _layout(rank: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """The indices that unpack a row, and those that pack a flattened matrix."""
    places = packed_places(rank)
    return torch.as_tensor(places, device=device), torch.as_tensor(
        np.unique(places, return_index=True)[1], device=device
    )
