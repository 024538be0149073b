"""Score tables: one row of natural-log likelihoods for each segment."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.io.files import read_text, write_text

ID_COLUMN, OUT_COLUMN = "segmentid", "out"


@dataclass(frozen=True)
class ScoreTable:
    segments: list[str]
    languages: list[str]
    values: np.ndarray  # (segments, languages)
    out: np.ndarray | None = None  # (segments,), in an open-set table
    source: str = "the score table"  # for messages

    @classmethod
    def read(cls, path: Path) -> "ScoreTable":
        (_, header), *rows = _rows(path)
        id_place = next((n for n, name in enumerate(header) if name.lower() == ID_COLUMN), 0)
        names = header[:id_place] + header[id_place + 1 :]
        if len(set(names)) < len(names):
            raise LidkitError(f"{path}: the header names {some({n for n in names if names.count(n) > 1})} twice.")
        values, lines = np.empty((len(rows), len(names))), dict[str, int]()
        for row, (line, cells) in zip(values, rows, strict=True):
            if len(cells) != len(header):
                raise LidkitError(f"{path}, line {line}: {len(cells)} fields, but the header has {len(header)}.")
            if lines.setdefault(segment := cells.pop(id_place), line) != line:
                raise LidkitError(f"{path}, line {line}: {segment} is also on line {lines[segment]}. Keep one.")
            try:
                row[:] = cells
            except ValueError as error:
                raise LidkitError(f"{path}, line {line}: {error}. Write scores like -1.25.") from None
        for index in np.flatnonzero(~np.isfinite(values).all(axis=1)):
            raise LidkitError(f"{path}, line {rows[index][0]}: a score is not a finite number.")

        out = None
        if OUT_COLUMN in names:
            out, values = (
                values[:, names.index(OUT_COLUMN)],
                np.delete(values, names.index(OUT_COLUMN), axis=1),
            )
            names.remove(OUT_COLUMN)
        if len(names) < 2:
            raise LidkitError(f"{path}: a score table needs columns for two languages or more.")
        return cls(list(lines), names, values, out, str(path))

    def write(self, path: Path) -> None:
        names = self.languages + [OUT_COLUMN] * (self.out is not None)
        values = self.values if self.out is None else np.column_stack([self.values, self.out])
        form = "%s" + "\t%.6f" * len(names) + "\n"
        rows = (form % (segment, *row) for segment, row in zip(self.segments, values.tolist(), strict=True))
        write_text(path, "\t".join([ID_COLUMN, *names]) + "\n" + "".join(rows))

    def select(self, segments: Sequence[str], languages: Sequence[str] | None = None) -> "ScoreTable":
        """These rows and columns, matched by name. None may be missing."""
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


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """The header and the rows below it, with their line numbers."""
    lines = read_text(path).split("\n")
    start = next((n for n, line in enumerate(lines) if ID_COLUMN in line.lower()), None)
    if start is None:
        raise LidkitError(f"{path}: no header. The first line should be '{ID_COLUMN}' and then the languages.")
    separator = next((mark for mark in "\t;," if mark in lines[start]), " ")
    # Our own tables are never quoted, so a quote in one belongs to an id.
    quote = None if separator == "\t" and '"' not in lines[start] else '"'
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, quotechar=quote)
    rows = [(start + reader.line_num, list(map(str.strip, cells))) for cells in reader]
    for _, cells in rows:
        while cells and not cells[-1]:  # spreadsheets pad their rows
            cells.pop()
    return [(line, cells) for line, cells in rows if cells]
