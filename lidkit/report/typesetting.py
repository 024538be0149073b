"""Tables for people: read from a run's TSV files, and written as HTML, Markdown, LaTeX or plain text."""

import csv
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from lidkit.evaluation.metrics import MEASURES
from lidkit.io.tables import from_cell

# These stay text, even as 001 or nan.
TEXT_COLUMNS = {"system", "systems", "baseline", "reference", "condition", "language"}
TEXT_COLUMNS |= {"utterance", "file", "label", "likeliest", "speaker"}
DASH, MINUS = "\N{EN DASH}", "\N{MINUS SIGN}"
LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # at the start of a row, they would belong to the \\ before it
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "-": "-{}", DASH: "--", MINUS: "$-$"}
)


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # an interval or a remark, in smaller type
    strong: bool = False


@dataclass(frozen=True)
class Table:
    """A table with its title and caption, which can be written in each of the four forms."""

    title: str
    caption: str
    cells: pd.DataFrame  # of Cells and of plain values, under the header
    labels: int = 1  # the columns of words, which come first

    def _marked(self, as_text: Callable[[str], str], strong: str, aside: str) -> pd.DataFrame:
        """The cells in a markup language. `as_text` escapes text; `strong` and `aside` are forms with one %s."""

        def mark(cell: object) -> str:
            if not isinstance(cell, Cell):
                return as_text(str(cell))
            return (strong if cell.strong else "%s") % as_text(cell.text) + (cell.aside and aside % as_text(cell.aside))

        return self.cells.astype(object).map(mark).rename(columns=as_text)

    def html(self) -> str:
        cells = self._marked(escape, "<b>%s</b>", "<small>%s</small>")
        kind = "words" if self.labels == cells.shape[1] else f"labels-{self.labels}"
        return cells.to_html(index=False, escape=False, border=0, classes=kind)

    def markdown(self) -> str:
        cells = self._marked(as_markdown, "**%s**", " %s")
        header, *lines = (f"| {' | '.join(line)} |\n" for line in [cells.columns, *cells.to_numpy()])
        return header + "|" + "---|" * self.labels + "--:|" * (cells.shape[1] - self.labels) + "\n" + "".join(lines)

    def latex(self, name: str, remark: str = "") -> str:
        """A float labelled tab:NAME, which shrinks if it is too wide. It needs only the package graphicx."""
        cells = self._marked(as_latex, r"\textbf{%s}", r" {\scriptsize %s}")
        header, *lines = (" & ".join(line) + r" \\" for line in [cells.columns, *cells.to_numpy()])
        caption = as_latex(f"{self.title}. {self.caption} {remark}")
        parts = [
            r"\begin{table*}\centering\small",
            rf"\caption{{{caption}}}\label{{tab:{name}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            r"\begin{tabular}{" + ("l" * self.labels).ljust(cells.shape[1], "r") + r"}\hline",
            header + r" \hline",
            *lines,
            r"\hline\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join(parts) + "\n"

    def text(self) -> str:
        cells = self._marked(lambda text: text.replace(MINUS, "-").replace(DASH, "-"), "%s", " %s")
        lines = [cells.columns, *cells.to_numpy()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        forms = (f"{{:{'<' if place < self.labels else '>'}{width}}}" for place, width in enumerate(widths))
        form = "  " + "   ".join(forms)
        texts = [f"{self.title}. {self.caption}", *(form.format(*line) for line in lines)]
        return "".join(f"{text.rstrip()}\n" for text in texts)


def as_latex(text: str) -> str:
    """Text that LaTeX will set as it is."""
    return re.sub(r"-\{\}(?!-)", "-", " ".join(text.split()).translate(LATEX))  # only -- needs keeping apart


def as_markdown(text: str) -> str:
    """Text that Markdown will show as it is."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def read_frame(path: Path) -> pd.DataFrame:
    """Read a table that `scoring.write_rows` wrote."""
    absent = {name: ["nan", ""] for name in pd.read_csv(path, sep="\t", nrows=0) if name not in TEXT_COLUMNS}
    types = dict.fromkeys(TEXT_COLUMNS, str)
    frame = pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, dtype=types, keep_default_na=False, na_values=absent)
    return frame.map(lambda cell: from_cell(cell) if isinstance(cell, str) else cell)


def percent(value: float, form: str = ".1f") -> str:
    return DASH if math.isnan(value) else format(100 * value, form).replace("-", MINUS)


def number(value: float, name: str, sign: str = "") -> str:
    """A value of the measure `name`, in its own unit. Any other quantity, such as a gain, is in per cent."""
    if name in MEASURES and not MEASURES[name].percent:
        return format(value, f"{sign}.2f").replace("-", MINUS)
    return percent(value, f"{sign}.1f")


def estimate(value: float, low: float, high: float, name: str, strong: bool = False, sign: str = "") -> Cell:
    """A value with its interval, if it has one."""
    aside = "" if math.isnan(low) else f"({number(low, name, sign)} to {number(high, name, sign)})"
    return Cell(number(value, name, sign), aside, strong)


def measure(rows: pd.DataFrame, name: str, strong: bool | pd.Series = False, sign: str = "") -> pd.Series:
    """A measure's cells, from the columns NAME and, where there are any, NAME_low and NAME_high."""
    values = rows.reindex(columns=[name, f"{name}_low", f"{name}_high"]).assign(name=name, strong=strong, sign=sign)
    return values.apply(lambda row: estimate(*row), axis=1)


def by_condition(rows: pd.DataFrame, by: list[str], cells: dict[str, pd.Series]) -> pd.DataFrame:
    """A wide table, with a line for each value of `by`. Each of `cells` gets a column KEY + CONDITION per condition."""
    long = rows[[*by, "condition"]].assign(**cells)
    wide = long.pivot_table(index=by, columns="condition", aggfunc="first", sort=False).fillna(DASH)
    order = [(name, condition) for condition in rows["condition"].unique() for name in cells]
    return wide[order].set_axis([name + condition_title(condition) for name, condition in order], axis=1).reset_index()


def condition_title(condition: str) -> str:
    return re.sub(r"^(\d+)s$", r"\1 s", condition)
