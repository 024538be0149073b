"""Corpora as their owners keep them, turned into data directories. Most scripts need only these names."""

import argparse
from collections.abc import Callable
from pathlib import Path

from lidkit import script
from lidkit.corpora.clips import Clip, write_corpus, write_data_dir
from lidkit.corpora.folders import audio_files, subfolders
from lidkit.corpora.reading import read_data

__all__ = [
    "Clip",
    "audio_files",
    "convert",
    "names",
    "parser",
    "read_data",
    "subfolders",
    "write_corpus",
    "write_data_dir",
]


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser for CORPUS OUT, to which a script adds its options."""
    shared = script.parser(description)
    shared.add_argument("corpus", type=Path, metavar="CORPUS", help="where the corpus is; it is only read")
    shared.add_argument("out", type=Path, metavar="OUT", help="the folder to write")
    return shared


def convert(description: str | None, read: Callable[[Path], list[Clip]]) -> None:
    """The whole of a script that has no options and writes one data directory."""
    args = parser(description).parse_args()
    write_data_dir(args.out, read(args.corpus))


def names(text: str) -> list[str]:
    """A list in one argument, "de en" or de,en, as an argument type."""
    return text.replace(",", " ").split()
