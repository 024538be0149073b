"""What the scripts for NIST's corpora share: finding keys and audio on a disc, and naming calls."""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from lidkit.corpora.clips import Clip
from lidkit.corpora.folders import is_audio, subfolders, walk
from lidkit.errors import LidkitError, some
from lidkit.io import audio, files

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """What a key says of one segment."""

    segment: str
    language: str
    call: str | None = None
    condition: str | None = None


def catalogue_number(folder: Path) -> str | None:
    found = re.search(r"LDC(\d\d){1,2}[A-Z]\d+", folder.absolute().name.upper())
    return found[0] if found else None


def find_discs(root: Path, wanted: Sequence[str]) -> dict[str, Path]:
    """The folders of the wanted catalogue numbers, at most three levels below the root."""
    discs: dict[str, Path] = {}
    level = [root]
    for depth in range(4):
        for folder in level:
            number = catalogue_number(folder)
            if number and number in wanted and not discs.setdefault(number, folder).samefile(folder):
                raise LidkitError(
                    f"{discs[number]} and {folder} are both {number}. Keep one; if they are discs of one "
                    f"corpus, put them in one folder named {number}."
                )
        shelves = [shelf for shelf in level if depth < 3 and not catalogue_number(shelf)]
        level = [folder for shelf in shelves for folder in subfolders(shelf) if os.access(folder, os.R_OK | os.X_OK)]
    log.info(f"found in {root}: {' '.join(number for number in wanted if number in discs) or 'no corpus'}")
    if absent := [number for number in wanted if number not in discs]:
        log.info(f"not found: {' '.join(absent)}")
    return discs


class Disc:
    """The files of one corpus. Copies differ in their folders and in case, so files are found by name."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files = list(walk(root))

    def find(self, pattern: str, below: str | None = None) -> list[Path]:
        """Files that match a lower-case pattern, anywhere below a folder of that name."""
        named = [path for path in self._files if fnmatch(path.name.lower(), pattern)]
        return [path for path in named if below is None or below in str(path.parent).lower().split("/")]

    def audio(self, below: str | None = None) -> list[Path]:
        found = [path for path in self.find("*", below) if is_audio(path)]
        if not found:
            raise LidkitError(f"{self.root} has no audio" + (f" in a folder named {below}" if below else ""))
        return found

    def keys(self, pattern: str, below: str | None = None, remedy: str = "Copy it from the disc.") -> list[Path]:
        if not (found := self.find(pattern, below)):
            where = f" in a folder named {below}" if below else ""
            raise LidkitError(f"{self.root} has no key, a file like {pattern}{where}. {remedy}")
        return found

    def key(self, pattern: str, below: str | None = None, remedy: str = "Copy it from the disc.") -> Path:
        found = self.keys(pattern, below, remedy)
        if len({path.read_bytes() for path in found}) > 1:
            raise LidkitError(f"{self.root} has keys that differ: {some(found)}. Keep only the right one.")
        return found[0]


def read_key(key: Path, columns: int, delimiter: str | None = None) -> list[list[str]]:
    """Rows of at least so many fields, in lower case. Lines that begin with '#' are comments."""
    rows = []
    for number, line in enumerate(files.read_text(key).lower().split("\n"), 1):
        fields = [field.strip().strip('"') for field in line.split(delimiter)]
        if any(fields) and not fields[0].startswith("#"):
            if len(fields) < columns:
                parted = f"'{delimiter}'" if delimiter else "spaces"
                raise LidkitError(f"{key}, line {number}: expected {columns} or more fields, parted by {parted}")
            rows.append(fields)
    if not rows:
        raise LidkitError(f"{key} lists no segments")
    return rows


def conditions(key: Path, rows: Sequence[list[str]], column: int) -> list[str]:
    """The nominal durations in a column (counting from 1) of a key, as 3s, 10s or 30s."""
    for row in rows:
        if not is_duration(row[column - 1]):
            raise LidkitError(f"{key}: column {column} of {row[0]} is '{row[column - 1]}', not 3, 10 or 30")
    return [f"{int(row[column - 1].removesuffix('s'))}s" for row in rows]


def is_duration(text: str) -> bool:
    return re.fullmatch(r"0*(3|10|30)s?", text) is not None


def join(
    name: str, entries: Iterable[Entry], paths: Iterable[Path], published: int | None, is_test: bool = False
) -> list[Clip]:
    """Match a key to the audio by file stem. A test set keeps NIST's segment ids, and must be whole."""
    by_stem: dict[str, Path] = {}
    for path in paths:
        if (other := by_stem.setdefault(path.stem.lower(), path)) != path:
            raise LidkitError(f"{name}: {other} and {path} are the same segment. Keep only one.")
    listed: dict[str, Entry] = {}
    for entry in entries:
        if listed.setdefault(entry.segment, entry) != entry:
            raise LidkitError(f"{name}: the key has two rows for {entry.segment}, and they differ")
    if missing := sorted(listed.keys() - by_stem.keys()):
        message = f"{name}: no audio for {len(missing)} of the key's {len(listed)} segments: {some(missing)}"
        if is_test or len(missing) == len(listed):
            raise LidkitError(f"{message}. Check that the copy is whole, and that this is its key.")
        log.warning(message)
    if unlisted := sorted(by_stem.keys() - listed.keys()):
        log.warning(f"{name}: left out {len(unlisted)} files that the key does not list: {some(unlisted)}")
    prefix = "" if is_test else f"{name}-"  # the sets reuse one another's ids
    clips = [
        Clip(prefix + segment, by_stem[segment], entry.language, entry.call, condition=entry.condition)
        for segment, entry in listed.items()
        if segment in by_stem
    ]
    if published and len(clips) != published:
        log.warning(f"{name}: {len(clips)} segments, where the published set has {published}")
    return clips


def call_id(source: str, call: str) -> str:
    """One name for a call in every corpus that holds some of it. It stands in for the speaker."""
    if source in ("callfriend", "cfrnd", "cf"):  # only the number is sure to be spelled alike everywhere
        return f"callfriend-{call.lower().rpartition('_')[2]}"
    return f"{source}-{call.lower()}"


def sides(name: str, path: Path, language: str, call: str) -> list[Clip]:
    """A recording for each channel that the file's header declares."""
    try:
        channels = audio.channel_count(path)
    except audio.AudioError:
        channels = 1  # it stays listed, and the feature step reports it with the other unreadable files
    if channels == 1:
        return [Clip(name, path, language, call)]
    return [Clip(name, path, language, call, channel) for channel in range(1, channels + 1)]
