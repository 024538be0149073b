"""What the scripts of both studies share. A front end is a folder with the vectors of train, dev and test."""

import argparse
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.evaluation.results import Row, write_rows
from lidkit.io.files import write_text
from lidkit.io.tables import read_labels, read_list
from lidkit.jobs.step import add_job_options
from lidkit.recipe import vector_dirs

SETS = ("train", "dev", "test")
Tables = dict[str, list[Row]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--targets", type=Path, help="a list of the languages to tell apart (default: all)")
    add_job_options(parser)


def read_languages(targets: Path | None, front_end: Path) -> list[str]:
    return sorted(set(read_list(targets) if targets else read_labels(front_end / "train/utt2lang").values()))


def vector_files(front_ends: Iterable[Path], sets: Sequence[str] = SETS) -> list[Path]:
    return [path for front_end in front_ends for name in sets for path in vector_dirs.vector_files(front_end / name)]


def require_same_segments(reference: Path, front_ends: Collection[Path]) -> None:
    for name in SETS:
        expected = read_labels(reference / name / "utt2lang")
        for front_end in front_ends:
            if read_labels(front_end / name / "utt2lang") != expected:
                raise LidkitError(
                    f"{front_end / name} and {reference / name} list different segments. Extract both with one --cuts."
                )


def memory_for(front_ends: Iterable[Path]) -> float:
    """The bytes that a job needs to train on these front ends' vectors."""
    return 1e9 + 4 * sum(path.stat().st_size for path in vector_files(front_ends, ["train"]) if path.suffix == ".ark")


def write(out: Path, parts: Iterable[Tables], notes: Iterable[str]) -> None:
    """Join the jobs' tables by name, and write those that have rows, with the notes."""
    tables: Tables = {}
    for part in parts:
        for name, rows in part.items():
            tables.setdefault(name, []).extend(rows)
    for name, rows in tables.items():
        if rows:
            write_rows(out / f"{name}.tsv", rows)
    write_text(out / "notes", "".join(f"{note}\n" for note in notes))
