"""Tables for people: read from a run's TSV files, and written as HTML or Markdown."""

import csv
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

TEXT_COLUMNS = ("system", "systems", "baseline", "reference", "condition", "language")  # even as 001 or nan
DASH = "\N{EN DASH}"


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # an interval or a remark, in smaller type
    strong: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    cells: pd.DataFrame  # of Cells and of plain values, under the header
    labels: int = 1  # the columns of words, which come first

    def _marked(self, as_text: Callable[[str], str], strong: str, aside: str) -> pd.DataFrame:
        """The cells in a markup language, whose forms for strong type and for asides each take one text."""

        def mark(cell: object) -> str:
            if not isinstance(cell, Cell):
                return as_text(str(cell))
            return (strong if cell.strong else "%s") % as_text(cell.text) + (cell.aside and aside % as_text(cell.aside))

        return self.cells.astype(object).map(mark).rename(columns=as_text)

    def html(self) -> str:
        cells = self._marked(escape, "<b>%s</b>", "<small>%s</small>")
        return cells.to_html(index=False, escape=False, border=0, classes=f"labels-{self.labels}")

    def markdown(self) -> str:
        cells = self._marked(as_markdown, "**%s**", " %s")
        header, *lines = (f"| {' | '.join(line)} |\n" for line in [cells.columns, *cells.to_numpy()])
        return header + "|" + "---|" * self.labels + "--:|" * (cells.shape[1] - self.labels) + "\n" + "".join(lines)


def as_markdown(text: str) -> str:
    """Text that Markdown will show as it is."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def read_frame(path: Path) -> pd.DataFrame:
    """A table that `results.write_rows` wrote."""
    absent = {name: ["nan", ""] for name in pd.read_csv(path, sep="\t", nrows=0) if name not in TEXT_COLUMNS}
    types = dict.fromkeys(TEXT_COLUMNS, str)
    frame = pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, dtype=types, keep_default_na=False, na_values=absent)
    return frame.replace(r"^'(?=[=+@-])", "", regex=True)


def percent(value: float, form: str = ".1f") -> str:
    return DASH if math.isnan(value) else format(100 * value, form).replace("-", "\N{MINUS SIGN}")


def measure(rows: pd.DataFrame, name: str, strong: bool | pd.Series = False) -> pd.Series:
    """A measure's cells, with its intervals where there are any: Cllr in bits, and all else in per cent."""

    def number(value: float) -> str:
        return f"{value:.2f}" if name in ("cllr", "cprimary") else percent(value, "+.1f" if name == "gain" else ".1f")

    def cell(value: float, low: float, high: float, strong: bool) -> Cell:
        return Cell(number(value), "" if math.isnan(low) else f"({number(low)} to {number(high)})", strong)

    values = rows.reindex(columns=[name, f"{name}_low", f"{name}_high"]).assign(strong=strong)
    return values.apply(lambda row: cell(*row), axis=1)


def by_condition(rows: pd.DataFrame, by: list[str], cells: dict[str, pd.Series]) -> pd.DataFrame:
    """A line for each value of `by`, and for each condition a column of each of `cells`, under its header's start."""
    long = rows[[*by, "condition"]].assign(**cells)
    wide = long.pivot_table(index=by, columns="condition", aggfunc="first", sort=False).fillna(DASH)
    order = [(name, condition) for condition in rows["condition"].unique() for name in cells]
    return wide[order].set_axis([name + condition_title(condition) for name, condition in order], axis=1).reset_index()


def condition_title(condition: str) -> str:
    return re.sub(r"^(\d+)s$", r"\1 s", condition)
