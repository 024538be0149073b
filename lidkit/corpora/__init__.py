"""Corpora as their owners keep them, turned into data directories. Most scripts need only these names."""

from lidkit.corpora.arguments import convert, names, parser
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
