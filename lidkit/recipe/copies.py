"""Finding the same audio under several names, so that no split parts it."""

import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path

from lidkit.io.datadir import DataDir
from lidkit.io.datadir.wavscp import parse_entry
from lidkit.recipe import reencoded

PROBE_BYTES = 4096
SMALLEST = 1024  # bytes: a smaller file is empty or broken, and like any other such file


def _contents(entries: Iterable[str]) -> dict[str, Hashable]:
    """For each wav.scp value, something that only those with the same audio share. Few files are read whole."""
    sources = {entry: source for entry in entries if (source := parse_entry(entry)) and not source.offset}
    sizes = {source.path: _size(source.path) for source in sources.values()}
    contents: dict[Path, Hashable] = {path: size for path, size in sizes.items() if size >= SMALLEST}
    for digest in (_probe, _digest):
        counts = Counter(contents.values())
        contents |= {path: (seen, digest(path)) for path, seen in contents.items() if counts[seen] > 1}
    distinct = {content: path for path, content in sorted(contents.items(), key=lambda item: str(item[0]))}
    recoded = {contents[copy]: contents[first] for copy, first in reencoded.originals(distinct.values()).items()}
    contents = {path: recoded.get(content, content) for path, content in contents.items()}
    return {entry: (contents.get(file.path, file.path), file.channel or 1) for entry, file in sources.items()}


def _size(path: Path) -> int:
    """0 for a file that cannot be read, which the feature step reports."""
    return path.stat().st_size if os.access(path, os.R_OK) and path.is_file() else 0


def _probe(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        return hashlib.sha256(file.read(PROBE_BYTES)).digest()


def _digest(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()


def same_audio(sets: Mapping[str, DataDir]) -> list[list[tuple[str, str]]]:
    """Groups of (set, utterance) that hold the same audio: stretches of like files that mostly overlap."""
    contents = _contents({entry for data in sets.values() for entry in data.wav.values()})
    stretches = defaultdict(list)
    for name, data in sets.items():
        for utterance in data.utt2spk if data.wav else ():
            recording, start, end = data.segment(utterance)
            entry = data.wav[recording]
            stretches[contents.get(entry, entry)].append((start, end or math.inf, name, utterance))
    groups: list[list[tuple[str, str]]] = []
    for alike in stretches.values():
        since = until = 0.0
        for start, end, name, utterance in sorted(alike, key=lambda row: (row[0], -row[1], row[2:])):
            if min(end, until) - start < min(end - start, until - since) / 2 or start >= until:
                groups.append([])
                since, until = start, end
            groups[-1].append((name, utterance))
    return [group for group in groups if len(group) > 1]


def join_speakers(utt2spk: Mapping[str, str], groups: Iterable[list[str]]) -> dict[str, str]:
    """utt2spk with one name for the speakers who are copies of one another. `groups` hold the same audio.

    Audio that many speakers have, and that is a small part of each, is a jingle and joins nobody.
    """
    owners = [sorted({utt2spk[utterance] for utterance in group}) for group in groups]
    sizes, shared = Counter(utt2spk.values()), Counter(speaker for speakers in owners for speaker in speakers)
    joined: dict[str, str] = {}

    def first(speaker: str) -> str:
        while speaker in joined:
            speaker = joined[speaker]
        return speaker

    for speakers in owners:
        copied = [name for name in speakers if len(speakers) == 2 or 2 * shared[name] > sizes[name]]
        names = sorted({first(name) for name in (speakers[:1] + copied if copied else [])})
        joined |= dict.fromkeys(names[1:], *names[:1])
    return {utterance: first(speaker) for utterance, speaker in utt2spk.items()}
