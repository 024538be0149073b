"""What the scripts for NIST's corpora share: finding keys and audio on a disc, naming calls, and mapping labels."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from lidkit.corpora.clips import Clip
from lidkit.corpora.folders import is_audio, subfolders, walk
from lidkit.errors import LidkitError, some
from lidkit.io import audio, files

log = logging.getLogger(__name__)
UNUSABLE = "-"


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


def timed_entries(key: Path, rows: Sequence[list[str]], column: int) -> Iterator[Entry]:
    """The entries of a test key, whose rows have a segment, a label and, in `column` (from 1), a nominal duration."""
    for row in rows:
        if not is_duration(seconds := row[column - 1]):
            raise LidkitError(f"{key}: column {column} of {row[0]} is '{seconds}', not 3, 10 or 30")
        yield Entry(row[0], row[1], condition=f"{int(seconds.removesuffix('s'))}s")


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
        with audio.open_audio(path) as sound:
            channels = sound.channels
    except audio.AudioError:
        channels = 1  # it stays listed, and the feature step reports it with the other unreadable files
    if channels == 1:
        return [Clip(name, path, language, call)]
    return [Clip(name, path, language, call, channel) for channel in range(1, channels + 1)]


class LabelTable:
    """One evaluation's column of a table such as conf/languages/lre_labels.txt, which explains the format."""

    def __init__(self, path: Path, evaluation: str) -> None:
        self.path = path
        lines = enumerate(files.read_text(path).split("\n"), 1)
        rows = [(number, fields) for number, line in lines if (fields := line.partition("#")[0].split())]
        if not rows or evaluation not in (header := rows[0][1]):
            raise LidkitError(f"{path}: the first row must name the columns, and {evaluation} among them")
        self._classes: dict[str, str] = {}
        for number, fields in rows[1:]:
            if len(fields) != len(header):
                raise LidkitError(f"{path}, line {number}: expected the columns {' '.join(header)}")
            if _spelling(fields[0]) in self._classes:
                raise LidkitError(f"{path}, line {number}: {fields[0]} already has a row. Keep one.")
            self._classes[_spelling(fields[0])] = fields[header.index(evaluation)].lower()

    def lookup(self, label: str) -> str | None:
        """The class of the label, or of its nearest parent: english.am.south, english.am, english."""
        label = _spelling(label)
        while label and label not in self._classes:
            label = label.rpartition(".")[0]
        return self._classes.get(label)

    def apply(self, clips: Sequence[Clip], source: str, keep_all: bool = False) -> list[Clip]:
        """Relabel clips. Those with too vague a label are left out, or with `keep_all` are a fault."""
        counts = Counter(clip.language for clip in clips)
        classes = {label: self.lookup(label) for label in sorted(counts)}
        vague = [label for label, name in classes.items() if name == UNUSABLE]
        if unknown := [label for label, name in classes.items() if name is None] + (vague if keep_all else []):
            raise LidkitError(f"{source}: no class for {' '.join(unknown)}. Give each a row in {self.path}.")
        for label in vague:
            log.warning(f"{source}: left out {counts[label]} clips of '{label}', marked - in {self.path}")
        return [clip._replace(language=str(classes[clip.language])) for clip in clips if clip.language not in vague]


def _spelling(label: str) -> str:
    return label.lower().replace("-", "_")
