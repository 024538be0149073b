"""The table of a run's systems, exp/systems.tsv, and where each system's files lie."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lidkit.backends.registry import BACKENDS
from lidkit.errors import LidkitError
from lidkit.io.files import read_text

TABLE = "systems.tsv"


class Row(NamedTuple):
    system: str
    front_end: str
    backend: str
    fused: bool = False  # whether it is a part of `final`, or only compared with it

    def trained(self, exp: Path) -> Path:
        return exp / "backends" / self.system

    def dev_scores(self, exp: Path) -> Path:
        return self.trained(exp) / "dev/scores.tsv"

    def scores(self, exp: Path) -> Path:
        return exp / "scores" / self.system / "scores.tsv"


def pairs(front_ends: Iterable[str], backends: list[str]) -> list[Row]:
    """A system for each pair of one of the front ends and one of the back ends."""
    if unknown := [backend for backend in backends if backend not in BACKENDS]:
        raise LidkitError(f"there is no back end {unknown[0]!r}. Choose from {', '.join(BACKENDS)}.")
    return [Row(f"{front_end}_{backend}", front_end, backend) for front_end in front_ends for backend in backends]


def as_text(rows: Iterable[Row]) -> str:
    return "".join("\t".join(map(str, row)) + "\n" for row in [Row._fields, *rows])


def read(path: Path) -> list[Row]:
    lines = csv.DictReader(read_text(path).splitlines(), delimiter="\t")
    return [Row(line["system"], line["front_end"], line["backend"], line["fused"] == "True") for line in lines]


def fused(path: Path) -> list[Row]:
    return [row for row in read(path) if row.fused]
