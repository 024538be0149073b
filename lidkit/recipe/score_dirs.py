"""Score directories: scores.tsv, and the seconds of speech that fusion weighs its rows by."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from lidkit.errors import some
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import write_table
from lidkit.recipe.vector_dirs import SECONDS, read_numbers, read_seconds

log = logging.getLogger(__name__)
OTHERS = "utt2others"  # a system's log-likelihood of other languages, on the scale of its scores


def write_scores(folder: Path, table: ScoreTable, seconds: np.ndarray, others: np.ndarray | None = None) -> None:
    """Write scores.tsv and any open_set.tsv, the seconds of speech that fusion weighs them by, and any `OTHERS`."""
    replace(table, out=None).write(folder / "scores.tsv")
    if table.out is not None:
        table.write(folder / "open_set.tsv")
    write_table(folder / SECONDS, {key: f"{value:.4f}" for key, value in zip(table.segments, seconds, strict=True)})
    if others is not None and np.isfinite(others).all():
        write_table(folder / OTHERS, {key: f"{value:.6f}" for key, value in zip(table.segments, others, strict=True)})


def read_aligned(
    tables: list[Path], languages: list[str] | None = None, common: bool = False
) -> tuple[ScoreTable, np.ndarray, np.ndarray]:
    """Read score tables, matching rows and columns by name. `common` keeps only the segments that all of them have.

    Returns the first table, the (systems, segments, languages) scores, and the (systems, segments) seconds of speech.
    """
    read = [ScoreTable.read(path) for path in tables]
    counts = Counter(segment for table in read for segment in table.segments)
    segments = [segment for segment, count in counts.items() if count == len(read) or not common]
    if left_out := sorted(counts.keys() - set(segments)):
        log.info(f"leaving out the segments that are not in every score table: {some(left_out, 3)}")
    first = read[0].select(segments, languages)
    scores = np.array([table.select(first.segments, first.languages).values for table in read])
    return first, scores, np.array([read_seconds(path.parent, first.segments) for path in tables])


def read_others(tables: list[Path], segments: list[str]) -> np.ndarray:
    """Read the (systems, segments) scores for other languages, from beside the tables; NaN where there are none."""
    files, none = [table.parent / OTHERS for table in tables], np.full(len(segments), np.nan)
    return np.array([read_numbers(file, segments, "a score") if file.exists() else none for file in files])


def score_files(tables: list[Path]) -> list[Path]:
    """Score tables and what lies beside them, as a step's inputs."""
    return [*tables, *(table.parent / name for table in tables for name in (SECONDS, OTHERS))]
