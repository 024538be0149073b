"""What made a table of scores, so that parts which do not belong together are never joined."""

import json
from pathlib import Path
from typing import NamedTuple, TypeVar

from lidkit.errors import LidkitError
from lidkit.io import models
from lidkit.io.files import read_text
from lidkit.jobs.freshness import Stamp
from lidkit.recipe.vector_dirs import front_end_of

RECORD = "systems.json"  # in a fusion's folder
Kind = TypeVar("Kind")


class Part(NamedTuple):
    """A back end or a front end, as it was when it was used."""

    name: str
    file: str
    identity: str

    def load(self, kind: type[Kind]) -> Kind:
        part = models.load(Path(self.file), kind)
        if models.identity(Path(self.file)) != self.identity:
            raise LidkitError(
                f"{self.file} has been trained again since the parts after it were. "
                "Extract the vectors, and train the back ends and their fusion, again."
            )
        return part


class Lineage(NamedTuple):
    """Of one of a fusion's systems. A part that another program made is None."""

    backend: Part | None
    front_end: Part | None


def backend_behind(table: Path) -> Path | None:
    """The file of the back end that wrote these development or test scores, if it was one of lidkit's."""
    if table.parent.name == "dev" and (file := table.resolve().parent.parent / models.FINAL).is_file():
        return file
    stamp = Stamp.read(table.parent)
    files = [file for file in map(Path, stamp.inputs) if file.name == models.FINAL]
    return files[0] if len(files) == 1 and table.name in stamp.outputs else None


def trace(table: Path, front_end_name: str | None = None) -> Lineage:
    """Of development scores. Without a name, the front end has that of its folder."""
    if not ((file := backend_behind(table)) and file.is_file()):
        return Lineage(None, None)
    backend = Part(file.parent.name, str(file), models.identity(file))
    if not (found := front_end_of(file.parent)):
        return Lineage(backend, None)
    return Lineage(backend, Part(front_end_name or found[1].parent.name, str(found[1]), found[0]))


def of_fusion(folder: Path) -> list[Lineage]:
    """In the order of its weights."""
    if not (folder / RECORD).exists():  # lidkit 1.0.0 listed only the tables
        return [trace(Path(table)) for table in read_text(folder / "inputs").splitlines()]
    return [Lineage(*(part and Part(*part) for part in parts)) for parts in json.loads(read_text(folder / RECORD))]


def in_order(tables: list[Path], fusion: Path) -> list[Path]:
    """The tables, each in the place of its system. Those that other programs made fill the other places in turn."""
    names = [system.backend and system.backend.name for system in of_fusion(fusion)]
    if len(tables) != len(names):
        raise LidkitError(f"{fusion} fuses {len(names)} systems, not {len(tables)}.")
    places: dict[int, Path] = {}
    for table in tables:
        name = file.parent.name if (file := backend_behind(table)) else table.parent.name
        if free := [place for place, wanted in enumerate(names) if wanted == name and place not in places]:
            places[free[0]] = table
        elif file and all(names):
            wanted = " ".join(map(str, names))
            raise LidkitError(f"{table} has scores of {name}, but {fusion} takes one table of each of {wanted}.")
    others = iter([table for table in tables if table not in places.values()])
    try:
        return [places[place] if place in places else next(others) for place in range(len(names))]
    except StopIteration:
        raise LidkitError(f"a table is given twice, but {fusion} takes one table of each system.") from None
