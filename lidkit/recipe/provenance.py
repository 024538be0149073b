"""Which back end made a table of scores, as the stamps of their steps have it."""

from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.io import models
from lidkit.jobs.freshness import Stamp


def backend_behind(table: Path) -> Path | None:
    """The file of the back end that wrote these development or test scores, if it was one of lidkit's."""
    if table.parent.name == "dev" and (file := table.resolve().parent.parent / models.FINAL).is_file():
        return file
    stamp = Stamp.read(table.parent)
    files = [file for file in map(Path, stamp.inputs) if file.name == models.FINAL]
    return files[0] if len(files) == 1 and table.name in stamp.outputs else None


def fused_tables(fusion: Path) -> list[Path]:
    """The score tables that a fusion was trained on, in the order of its weights."""
    if "order" not in (settings := Stamp.read(fusion).settings):
        raise LidkitError(f"{fusion} does not say what it fuses. Give the whole folder of steps/train_fusion.py.")
    return list(map(Path, settings["order"]))


def in_order(tables: list[Path], fusion: Path) -> list[Path]:
    """The tables, each in the place of its system. Tables from other programs fill the other places in turn."""
    names = [table.parents[1].name if table.parent.name == "dev" else None for table in fused_tables(fusion)]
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
