"""Finding the same audio under several names, so that no split parts it."""

import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.layers import sphere, unit_length
from lidkit.io.audio import AudioError, stream_audio
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.wavscp import parse_entry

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
    recoded = {contents[copy]: contents[first] for copy, first in originals(distinct.values()).items()}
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


MOST_FILES = 2000
FEW_NAMESAKES = 4  # a name that more files have, such as 001, says nothing
RATE = 2000  # every codec keeps the waveform below 1 kHz
OPENING, HEARD, FRAME, SHIFT = 6 * RATE, 60 * RATE, RATE // 10, RATE // 4  # samples
ALIKE, SAME = 0.85, 0.7  # correlations of the openings' loudness, and of the waveforms


def originals(paths: Collection[Path]) -> dict[Path, Path]:
    """For each file that is another in a new coding, the first such file."""
    suspects = _suspects(paths)
    if not suspects:
        return {}
    outlines = np.array([_outline(_samples(path, OPENING)) for path in suspects])
    found: dict[Path, Path] = {}
    for number, path in enumerate(suspects[1:], 1):
        likeness = outlines[:number] @ outlines[number]
        nearest = suspects[likeness.argmax()]
        if likeness.max() > ALIKE and _correlation(_samples(path, HEARD), _samples(nearest, HEARD)) > SAME:
            found[path] = found.get(nearest, nearest)
    return found


def _suspects(paths: Collection[Path]) -> list[Path]:
    """All the files of a small corpus in several formats. Otherwise, those that share a rare name."""
    if len(paths) <= MOST_FILES and len({path.suffix.lower() for path in paths}) > 1:
        return sorted(paths)
    names = Counter(path.stem for path in paths)
    namesakes = (path for path in paths if 1 < names[path.stem] <= FEW_NAMESAKES)
    return sorted(namesakes, key=lambda path: (path.stem, path))[:MOST_FILES]


def _samples(path: Path, most: int) -> np.ndarray:
    """(samples,) from the start of a file. One that cannot be read has none, and the feature step reports it."""
    samples = np.empty(0)
    with suppress(AudioError):
        for block in stream_audio(path, RATE):
            if len(samples := np.concatenate([samples, block])) >= most:
                break
    return samples[:most]


def _outline(samples: np.ndarray) -> np.ndarray:
    """(frames,) loudness, scaled so that the product of two is their correlation."""
    loudness = np.pad(samples, (0, OPENING - len(samples))).reshape(-1, FRAME).std(axis=1)
    heard = loudness[: max(len(samples) // FRAME, 1)]
    outline = np.pad(heard - heard.mean(), (0, len(loudness) - len(heard)))
    return outline / (np.linalg.norm(outline) or 1)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of two waveforms of about one length, at the best of the small delays that a codec may add."""
    if abs(len(first) - len(second)) > SHIFT:
        return 0
    first, second, size = first - first.mean(), second - second.mean(), 1 << (len(first) + 2 * SHIFT).bit_length()
    products = np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size).conj())
    return float(np.abs(products[np.arange(-SHIFT, SHIFT)]).max() / np.linalg.norm(first) / np.linalg.norm(second))


ALIKE = 0.88  # a cosine. Different clips seldom pass 0.7, and a copy in another coding is near 0.95
BLOCK = 1024  # vectors compared with the others at a time


def twins(vectors: np.ndarray) -> list[tuple[int, int]]:
    """Of (segments, R), each row that nearly repeats an earlier one, after the nearest such."""
    # Whitening plays down the few directions of a voice or a channel, along which different clips are alike.
    covariance = ClassMoments.of(vectors, np.zeros(len(vectors), int), first := sphere(vectors)).shrunk(0.2)
    points = unit_length(first(vectors) @ np.linalg.cholesky(np.linalg.inv(covariance))).astype(np.float32)
    by_chance = np.sqrt(1 - (10 * len(points) ** 2) ** (-2 / max(points.shape[1] - 1, 0.1)))  # in few dimensions
    least, pairs = max(ALIKE, by_chance + 1e-6), []
    for start in range(0, len(points), BLOCK):
        cosines = np.tril(points[start : start + BLOCK] @ points[: start + BLOCK].T, start - 1)
        pairs += [(int(cosines[row].argmax()), start + int(row)) for row in np.flatnonzero(cosines.max(axis=1) > least)]
    return pairs
