"""Score tables: one row of natural-log likelihoods for each segment."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.io.files import write_text
from lidkit.io.score_files import ID_COLUMN, as_log_likelihoods, read_scores
from lidkit.io.tables import as_cell

OUT_COLUMN = "out"


@dataclass(frozen=True)
class ScoreTable:
    segments: list[str]
    languages: list[str]
    values: np.ndarray  # (segments, languages)
    out: np.ndarray | None = None  # (segments,), in an open-set table
    source: str = "the score table"  # for messages

    @classmethod
    def read(cls, path: Path, known: Container[str] = ()) -> "ScoreTable":
        """A table, or a list of trials. Segments that are `known` show which way round such a list is."""
        segments, names, values = read_scores(path, known)
        values = as_log_likelihoods(values, path)
        out = None
        if OUT_COLUMN in names:
            out, values = (
                values[:, names.index(OUT_COLUMN)],
                np.delete(values, names.index(OUT_COLUMN), axis=1),
            )
            names.remove(OUT_COLUMN)
        if len(names) < 2:
            raise LidkitError(f"{path}: a score table needs columns for two languages or more.")
        return cls(segments, names, values, out, str(path))

    def write(self, path: Path) -> None:
        names = self.languages + [OUT_COLUMN] * (self.out is not None)
        values = self.values if self.out is None else np.column_stack([self.values, self.out])
        form = "%s" + "\t%.6f" * len(names) + "\n"
        rows = (form % (_id_cell(key), *row) for key, row in zip(self.segments, values.tolist(), strict=True))
        write_text(path, "\t".join([ID_COLUMN, *map(as_cell, names)]) + "\n" + "".join(rows))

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


def _id_cell(segment: str) -> str:
    """Many a video's id begins with a hyphen. It can run nothing, and other programs must find it as it is."""
    return segment if re.fullmatch(r"-[\w.@-]*[A-Za-z][\w.@-]*", segment) else as_cell(segment)
