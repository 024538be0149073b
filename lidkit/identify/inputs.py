"""The recordings that names stand for. Only `--data` may run a command: a FILE may be anything that a glob caught."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

from lidkit.corpora.folders import audio_files
from lidkit.corpora.manifest import is_manifest
from lidkit.corpora.reading import is_data_dir, read_data
from lidkit.errors import LidkitError
from lidkit.identify.recordings import Audio, Recording, Refused, Segments
from lidkit.io.audio import by_recording
from lidkit.io.audio.suffixes import AUDIO_SUFFIXES
from lidkit.io.datadir.wavscp import parse_entry
from lidkit.io.files import read_text
from lidkit.io.tables import read_table
from lidkit.script import describe

log = logging.getLogger(__name__)
STANDARD_INPUT = "-"


def of_file(name: str) -> list[Audio]:
    """An audio file, a folder of them, standard input, or the files that a wav.scp names."""
    path = Path(name)
    if name == STANDARD_INPUT:
        return [Recording(name, sys.stdin.buffer)]
    if path.is_dir():
        return _in_folder(path)
    if path.suffix.lower() != ".scp":
        return [Recording(name, path)]
    refusal = f"it is a command, which is run only if you ask with --data {name}"
    return [
        Recording(key, entry) if parse_entry(entry) else Refused(key, f"recording {key}: {refusal}")
        for key, entry in _wav_scp(path).items()
    ]


def of_data(name: str) -> list[Audio]:
    """A data directory, a manifest, a folder, a wav.scp or a list of paths. None needs labels."""
    path = Path(name)
    if path.is_dir() and not is_data_dir(path):
        return _in_folder(path)
    if not path.is_dir() and path.suffix.lower() in AUDIO_SUFFIXES:
        return [Recording(name, path)]
    if not path.is_dir() and path.suffix.lower() == ".scp":
        return [Recording(key, entry) for key, entry in _wav_scp(path).items()]
    if not path.is_dir() and not is_manifest(path):
        return _listed(path)
    data = read_data(path, needs=["wav.scp"])
    if not data.segments:
        return [Recording(key, data.wav[data.segment(key).recording]) for key in data.utt2spk]
    return [Segments(data.subset(utterances)) for _, utterances in by_recording(data)]


def or_refusal(find: Callable[[str], list[Audio]], name: str) -> list[Audio]:
    """A name that leads to nothing is one more bad input, so that the rest go on."""
    try:
        return find(name)
    except (LidkitError, OSError) as error:
        return [Refused(name, describe(error))]


def _in_folder(folder: Path) -> list[Audio]:
    if not (files := audio_files(folder)):
        hint = f" For a data directory, give --data {folder}." if is_data_dir(folder) else ""
        raise LidkitError(f"{folder} holds no audio files.{hint}")
    return [Recording(str(file), file) for file in files]


def _wav_scp(path: Path) -> dict[str, str]:
    if not (table := read_table(path)):
        raise LidkitError(f"{path} lists no recordings.")
    if path.with_name("segments").exists():
        log.info(f"{path}: each recording is identified whole. For its segments, give --data {path.parent}")
    return table


def _listed(listing: Path) -> list[Audio]:
    """A path on each line. It starts from the current folder or, if nothing is there, from the list's."""
    recordings: list[Audio] = []
    for line in read_text(listing).split("\n"):
        name = line.lstrip("\ufeff").strip()
        if len(name) > 1 and name[0] == name[-1] and name[0] in "'\"":
            name = name[1:-1]
        spellings = [os.path.expanduser(one) for one in (name, name.replace("\\", "/"))]  # noqa: PTH111 (safe for ~a.wav)
        places = [folder / spelling for folder in (Path(), listing.parent) for spelling in spellings]
        found = next(filter(os.path.isfile, places), None)
        if found or (name and not name.startswith("#")):
            recordings.append(Recording(name, found or places[0]))
    if not recordings:
        raise LidkitError(f"{listing} lists no recordings.")
    return recordings
