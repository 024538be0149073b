"""Tables for people: read from a run's TSV files, and written as HTML or Markdown."""

import csv
import math
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import NamedTuple

from lidkit.evaluation.results import Row
from lidkit.io.files import read_text

TEXT_COLUMNS = ("system", "systems", "baseline", "reference", "condition")  # even where they look like numbers
DASH = "\N{EN DASH}"


class Cell(NamedTuple):
    text: str
    aside: str = ""  # an interval or a remark, in smaller type
    strong: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1  # the columns of words, which come first

    def html(self) -> str:
        widths = [max(len(cell.aside) for cell in column) for column in zip(*self.rows, strict=True)]

        def line(tag: str, cells: list[Cell]) -> str:
            parts = []
            for column, (text, aside, strong) in enumerate(cells):
                body = f"<b>{escape(text)}</b>" if strong else escape(text)
                if widths[column] and tag == "td":  # one width for the column, so that its figures line up
                    body += f'<small style="width: {0.86 * widths[column]:.1f}ch">{escape(aside)}</small>'
                kind = "words" if column < self.labels else "interval" if widths[column] else ""
                parts.append(f"<{tag}{f' class={kind}' * bool(kind)}>{body}</{tag}>")
            return f"<tr>{''.join(parts)}</tr>\n"

        head, body = line("th", list(map(Cell, self.header))), "".join(line("td", row) for row in self.rows)
        return f"<table><thead>{head}</thead><tbody>\n{body}</tbody></table>"

    def markdown(self) -> str:
        def line(cells: list[Cell]) -> str:
            texts = (f"{'**' * strong}{as_text(text)}{'**' * strong} {as_text(aside)}" for text, aside, strong in cells)
            return "| " + " | ".join(text.strip() for text in texts) + " |\n"

        rule = "|" + "---|" * self.labels + "--:|" * (len(self.header) - self.labels) + "\n"
        return line(list(map(Cell, self.header))) + rule + "".join(map(line, self.rows))


def as_text(text: str) -> str:
    """Text that Markdown will show as it is."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def read_rows(path: Path) -> list[Row]:
    """A table that `results.write_rows` wrote. A study writes none that would be empty."""

    def value(column: str, text: str) -> object:
        if column in TEXT_COLUMNS:
            return re.sub(r"^'(?=[=+@-])", "", text)
        try:
            return int(text) if text.isdecimal() else float(text)
        except ValueError:
            return {"True": True, "False": False}.get(text, text)

    lines = read_text(path).split("\n") if path.exists() else []
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [{column: value(column, text) for column, text in row.items()} for row in rows]


def distinct(rows: list[Row], column: str) -> list:
    """A column's values, each once, in order."""
    return list(dict.fromkeys(row[column] for row in rows))


def where(rows: list[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[column] == value for column, value in wanted.items())]


def percent(value: float, form: str = ".1f") -> str:
    return DASH if math.isnan(value) else format(100 * value, form).replace("-", "\N{MINUS SIGN}")


def measure(row: Row, name: str, strong: bool = False) -> Cell:
    """A measure with its interval, if the row has one: Cllr in bits, and all else in per cent."""
    values = [row.get(name + end, math.nan) for end in ("", "_low", "_high")]
    text, low, high = (
        f"{v:.2f}" if name == "cllr" else percent(v, "+.1f" if name == "gain" else ".1f") for v in values
    )
    return Cell(text, "" if math.isnan(values[1]) else f"({low} to {high})", strong)


def condition_title(condition: str) -> str:
    return re.sub(r"^(\d+)s$", r"\1 s", condition)
