"""Score tables, with a row of natural-log likelihoods for each segment, and other programs' tables and trials."""

import csv
import logging
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.io.files import read_text, write_text
from lidkit.io.tables import as_cell, from_cell

log = logging.getLogger(__name__)
OUT_COLUMN = "out"
ID_COLUMN = "segmentid"
_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|index|level_\d+", re.IGNORECASE)  # what pandas and R call row numbers

Rows = list[tuple[int, list[str]]]  # line numbers, and cells
Scores = tuple[list[str], list[str], np.ndarray]  # segments, columns and (segments, columns)


@dataclass(frozen=True)
class ScoreTable:
    """The log-likelihood of each language for each segment."""

    segments: list[str]
    languages: list[str]
    values: np.ndarray  # (segments, languages)
    out: np.ndarray | None = None  # (segments,), in an open-set table
    source: str = "the score table"  # for messages

    @classmethod
    def read(cls, path: Path, known: Container[str] = ()) -> "ScoreTable":
        """Read a table, or a list of trials. A trial has its language first, unless `known` segments stand there."""
        lines = read_text(path).split("\n")
        start = next((n for n, line in enumerate(lines) if ID_COLUMN in line.lower()), None)
        rows, separator = _rows(path, lines, start or 0)
        if start is None or re.search(r"\bscore\W*$", lines[start].lower()):
            segments, names, values = _trials(path, rows, separator, known)
        else:
            segments, names, values = _table(path, rows, separator)
        values = _as_log_likelihoods(values, path)
        out = None
        if OUT_COLUMN in names:
            place = names.index(OUT_COLUMN)
            out, values = values[:, place], np.delete(values, place, axis=1)
            names.remove(OUT_COLUMN)
        if len(names) < 2:
            raise LidkitError(f"{path}: a score table needs columns for two languages or more.")
        return cls(segments, names, values, out, str(path))

    def write(self, path: Path) -> None:
        names = self.languages if self.out is None else [*self.languages, OUT_COLUMN]
        values = self.values if self.out is None else np.column_stack([self.values, self.out])
        form = "%s" + "\t%.6f" * len(names) + "\n"
        rows = (form % (_id_cell(key), *row) for key, row in zip(self.segments, values.tolist(), strict=True))
        write_text(path, "\t".join([ID_COLUMN, *map(as_cell, names)]) + "\n" + "".join(rows))

    def select(self, segments: Sequence[str], languages: Sequence[str] | None = None) -> "ScoreTable":
        """The table with only these segments and languages, in this order. None may be missing."""
        languages = self.languages if languages is None else languages
        rows = self._positions(self.segments, segments, "segment")
        values = self.values[np.ix_(rows, self._positions(self.languages, languages, "language"))]
        out = None if self.out is None else self.out[rows]
        return ScoreTable(list(segments), list(languages), values, out, self.source)

    def _positions(self, names: Sequence[str], wanted: Sequence[str], kind: str) -> np.ndarray:
        position = {name: index for index, name in enumerate(names)}
        if missing := [name for name in wanted if name not in position]:
            raise LidkitError(f"{self.source} has no score for the {kind} {some(missing)}. Every one needs a score.")
        return np.array([position[name] for name in wanted], int)


def _id_cell(segment: str) -> str:
    """A segment's id as a cell. One like -a1b, as many videos have, is no formula, and stays as it is."""
    return segment if re.fullmatch(r"-[\w.@-]*[A-Za-z][\w.@-]*", segment) else as_cell(segment)


def _rows(path: Path, lines: list[str], start: int) -> tuple[Rows, str]:
    """The rows from `start` on, and their separator."""
    first = next((line for line in lines[start:] if line.strip() and not line.startswith("#")), "")
    separator = next((mark for mark in "\t;," if mark in first), " ")
    # Our own tables are never quoted, so a quote in one belongs to an id.
    quote = None if separator == "\t" and not re.search(r'(^|\t)"', first) else '"'
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, quotechar=quote)
    try:
        rows = [(start + reader.line_num, list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        raise LidkitError(f"{path}, line {start + reader.line_num}: check the quotation marks ({error}).") from None
    for _, cells in rows:
        while cells and not cells[-1]:  # spreadsheets pad their rows
            cells.pop()
    return [(line, cells) for line, cells in rows if cells and not re.match(r"#(\s|#|$)", cells[0])], separator


def _table(path: Path, rows: Rows, separator: str) -> Scores:
    header = [from_cell(name) for name in rows[0][1]] if rows else []
    rows = [(line, cells) for line, cells in rows[1:] if cells != rows[0][1]]  # joined tables repeat their header
    if not rows:
        raise LidkitError(f"{path} has no scores below its header.")
    id_place = next((n for n, name in enumerate(header) if name.lower() == ID_COLUMN), 0)
    lines: dict[str, int] = {}
    for line, cells in rows:
        if len(cells) != len(header):
            raise LidkitError(f"{path}, line {line}: {len(cells)} fields, but the header has {len(header)}.")
        if lines.setdefault(segment := from_cell(cells[id_place]), line) != line:
            raise LidkitError(f"{path}, line {line}: {segment} is also on line {lines[segment]}. Keep one.")
    indexes = [n for n, name in enumerate(header) if n != id_place and _INDEX.fullmatch(name)]
    for n in indexes:
        if not all(cells[n].isdecimal() or not cells[n] for _, cells in rows):
            column = f"column {n + 1}, '{header[n]}'"
            raise LidkitError(f"{path}: {column}, is not named as a language. Name it or remove it.")
    places = [n for n in range(len(header)) if n not in (id_place, *indexes)]
    names = [header[n] for n in places]
    if len(set(names)) < len(names):
        raise LidkitError(f"{path}: the header names {some({n for n in names if names.count(n) > 1})} twice.")
    rows = [(line, [cells[n] for n in places]) for line, cells in rows]
    return list(lines), names, _numbers(path, names, rows, separator)


def _trials(path: Path, rows: Rows, separator: str, known: Container[str]) -> Scores:
    rows = [(line, cells if separator in ",;" else " ".join(cells).split()) for line, cells in rows]
    header = rows.pop(0)[1] if rows and rows[0][1][-1].lower() == "score" else [""]
    if not rows or not re.fullmatch(r"[^\t]+\t(?!-?\d+\.\d+\t)[^\t]+\t[-+.,\deE]+", "\t".join(rows[0][1])):
        raise LidkitError(
            f"{path}: no header. The first line should be '{ID_COLUMN}' and then the languages, or every line "
            "a trial: a language, a segment and a score."
        )
    for line, cells in rows:
        if len(cells) != 3:
            raise LidkitError(f"{path}, line {line}: expected a language, a segment and a score.")
    names = [list(dict.fromkeys(cells[n] for _, cells in rows)) for n in (0, 1)]
    hits = [sum(name in known for name in column) for column in names]
    side = int(header[0].lower() == ID_COLUMN or hits[0] > hits[1])  # where the language stands
    languages, segments = names[side], names[1 - side]
    scores = _numbers(path, ["score"], [(line, cells[2:]) for line, cells in rows], separator)[:, 0]
    found: dict[tuple[str, str], int] = {}
    for n, (line, cells) in enumerate(rows):
        if (first := found.setdefault((cells[side], cells[1 - side]), n)) != n:
            raise LidkitError(f"{path}, line {line}: {' '.join(cells[:2])} is also on line {rows[first][0]}. Keep one.")
    try:
        return segments, languages, scores[[[found[language, key] for language in languages] for key in segments]]
    except KeyError as error:
        trial = " ".join(error.args[0])
        raise LidkitError(f"{path} has no trial '{trial}'. Every segment needs a score for every language.") from None


def _numbers(path: Path, names: list[str], rows: Rows, separator: str) -> np.ndarray:
    """The cells as a (rows, columns) array. With semicolons between cells, a comma may mark the decimals."""
    commas = separator == ";" and any("," in cell for _, cells in rows for cell in cells)
    values = np.empty((len(rows), len(rows[0][1])))
    for row, (line, cells) in zip(values, rows, strict=True):
        if commas and (mixed := [cell for cell in cells if "." in cell]):
            raise LidkitError(f"{path}, line {line}: {mixed[0]} has a point, and other scores a comma. Use one mark.")
        try:
            row[:] = [cell.replace(",", ".") for cell in cells] if commas else cells
        except ValueError as error:
            name = next((name for name, cell in zip(names, cells, strict=True) if repr(cell) in str(error)), "a column")
            raise LidkitError(f"{path}, line {line}, under {name}: {error}. Write scores like -1.25.") from None
    for index in np.flatnonzero(~np.isfinite(values).all(axis=1)):
        raise LidkitError(f"{path}, line {rows[index][0]}: a score is not a finite number.")
    return values


def _as_log_likelihoods(values: np.ndarray, source: Path) -> np.ndarray:
    """(segments, classes) scores as natural logarithms, converted if the rows are posteriors in another form."""
    filled = values[values.any(axis=1)]  # a row of zeros is a flat score in every form

    def add_up(posteriors: np.ndarray, tolerance: float) -> bool:
        return len(filled) > 0 and np.allclose(posteriors.sum(axis=1), 1, rtol=0, atol=tolerance)

    rounding = min(0.005 * values.shape[1], 0.1)  # of two decimals
    for whole in (1, 100):
        if values.min() >= 0 and add_up(filled / whole, rounding):
            floor = min(filled[filled > 0].min() / whole, 1e-6) / 2
            zeros = "" if filled.all() else f" {(filled == 0).sum()} zeros count as {floor:.0e}."
            log.warning(f"{source}: rows add up to {whole}, so they are read as posteriors under a flat prior.{zeros}")
            return np.log(np.maximum(values / whole, floor))
    for form, factor in {"base-10": np.log(10), "base-2": np.log(2), "negative": -1}.items():
        if add_up(np.exp(np.minimum(factor * filled, 1)), 1e-3) and not add_up(np.exp(np.minimum(filled, 1)), 1e-3):
            log.warning(f"{source}: the rows are {form} logarithms of posteriors, and are read as such.")
            return factor * values
    return values
