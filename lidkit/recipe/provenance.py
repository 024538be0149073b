"""Which back end and which front end made a table of scores."""

from pathlib import Path
from typing import NamedTuple

from lidkit.errors import LidkitError
from lidkit.io import models
from lidkit.jobs.freshness import Stamp
from lidkit.recipe.vector_dirs import front_end_of


class Part(NamedTuple):
    """A trained back end or front end: its name, and the file that stores it."""

    name: str
    file: Path


class Provenance(NamedTuple):
    """The two parts of the system that made a table. One that another program made is None."""

    backend: Part | None
    front_end: Part | None


def backend_behind(table: Path) -> Path | None:
    """The file of the back end that wrote these development or test scores, if it was one of lidkit's."""
    if table.parent.name == "dev" and (file := table.resolve().parent.parent / models.FINAL).is_file():
        return file
    stamp = Stamp.read(table.parent)
    files = [file for file in map(Path, stamp.inputs) if file.name == models.FINAL]
    return files[0] if len(files) == 1 and table.name in stamp.outputs else None


def trace(table: Path, front_end_name: str | None = None) -> Provenance:
    """The parts that made a table. Unless it is given a name, the front end has the name of its folder."""
    if not ((file := backend_behind(table)) and file.is_file()):
        return Provenance(None, None)
    found = front_end_of(file.parent)
    return Provenance(Part(file.parent.name, file), found and Part(front_end_name or found[1].parent.name, found[1]))


def of_fusion(folder: Path) -> list[Provenance]:
    """The parts of each system that a fusion was trained on, in the order of its weights, as its stamp has them."""
    settings = Stamp.read(folder).settings
    if "order" not in settings:
        raise LidkitError(f"{folder} does not say what it fuses. Give the whole folder of steps/train_fusion.py.")
    if "systems" not in settings:  # format 1 listed only the tables
        return [trace(Path(table)) for table in settings["order"]]
    return [Provenance(*(part and Part(part[0], Path(part[1])) for part in parts)) for parts in settings["systems"]]


def in_order(tables: list[Path], fusion: Path) -> list[Path]:
    """The tables, each in the place of its system. Tables from other programs fill the other places in turn."""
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
