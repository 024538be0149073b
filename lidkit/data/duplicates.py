"""Finding the same audio under several names, so that no split separates it.

Equal bytes, like waveforms and nearly equal vectors each link some items, and `connect` makes groups of the links.
"""

import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from lidkit.errors import LidkitError
from lidkit.io.audio import Cutter, stream_audio
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.wavscp import parse_entry

PROBE_BYTES = 4096
SMALLEST = 1024  # bytes: a smaller file is empty or broken, and like any other such file
MOST_FILES = 2000  # that are decoded in search of re-encoded duplicates
FEW_NAMESAKES = 4  # a name that more files have, such as 001, says nothing
RATE = 2000  # every codec keeps the waveform below 1 kHz
FRAME, DELAY = RATE // 10, RATE // 4  # samples
SAME_LOUDNESS, SAME_WAVEFORM = 0.85, 0.7  # correlations: the first names a candidate, and the second confirms it
SAME_VECTOR = 0.88  # a cosine. Different clips seldom pass 0.7, and one clip in two codings is near 0.95
BLOCK = 1024  # rows compared with the others at a time
Item = TypeVar("Item", str, Path, tuple[str, str])


def connect(links: Iterable[Iterable[Item]]) -> dict[Item, Item]:
    """Map each linked item to the first, in sorted order, of all that a chain of links joins it to."""
    parent: dict[Item, Item] = {}

    def root(item: Item) -> Item:
        while parent.setdefault(item, item) != item:
            item = parent[item]
        return item

    for link in links:
        roots = sorted(set(map(root, link)))
        parent.update((item, roots[0]) for item in roots)
    return {item: root(item) for item in parent}


def same_audio(sets: Mapping[str, DataDir]) -> list[list[tuple[str, str]]]:
    """Find the groups of (set, utterance) that are mostly overlapping stretches of one file, or of its duplicates."""
    files = {entry: file for data in sets.values() for entry in data.wav.values() if (file := parse_entry(entry))}
    first = _same_files({file.path for file in files.values() if not file.offset})
    audio = {key: (first.get(file.path, file.path), file.channel or 1, file.offset) for key, file in files.items()}
    stretches = defaultdict(list)
    for name, data in sets.items():
        for utterance in data.utt2spk if data.wav else ():
            recording, start, end = data.segment(utterance)
            entry = data.wav[recording]
            stretches[audio.get(entry, entry)].append((start, end or math.inf, name, utterance))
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
    """Return utt2spk with one name for the speakers who share audio. Each group lists utterances with the same audio.

    Audio that many speakers have, and that is a small part of each, is a jingle and joins nobody.
    """
    owners = [sorted({utt2spk[utterance] for utterance in group}) for group in groups]
    sizes, shared = Counter(utt2spk.values()), Counter(speaker for speakers in owners for speaker in speakers)
    first = connect(
        [speakers[0], *(name for name in speakers if len(speakers) == 2 or 2 * shared[name] > sizes[name])]
        for speakers in owners
    )
    return {utterance: first.get(speaker, speaker) for utterance, speaker in utt2spk.items()}


def same_vectors(vectors: np.ndarray) -> list[tuple[int, int]]:
    """Find the pairs of rows of (segments, R) vectors that are too alike to be of different audio."""
    # Whitening plays down the few directions of a voice or a channel, along which different clips are alike.
    points = _unit(vectors - vectors.mean(axis=0))
    covariance, size = np.atleast_2d(np.cov(points.T)), points.shape[1]
    covariance = 0.8 * covariance + 0.2 * max(np.trace(covariance) / size, 1e-6) * np.eye(size)
    by_chance = np.sqrt(1 - (10 * len(points) ** 2) ** (-2 / max(size - 1, 0.1)))  # high in few dimensions
    return list(_near_pairs(points @ np.linalg.cholesky(np.linalg.inv(covariance)), max(SAME_VECTOR, by_chance + 1e-6)))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)


def _near_pairs(rows: np.ndarray, least: float) -> Iterator[tuple[int, int]]:
    """Yield (earlier, later) for each row of (n, D) whose cosine with the nearest earlier row is above `least`."""
    rows = _unit(rows).astype(np.float32)
    for start in range(0, len(rows), BLOCK):
        cosines = np.tril(rows[start : start + BLOCK] @ rows[: start + BLOCK].T, start - 1)
        for row in np.flatnonzero(cosines.max(axis=1) > least).tolist():
            yield int(cosines[row].argmax()), start + row


def _same_files(paths: Collection[Path]) -> dict[Path, Path]:
    """Map each file that has duplicates to the first of them. The feature step reports those that cannot be read."""
    readable = [path for path in sorted(paths, key=str) if os.access(path, os.R_OK) and path.is_file()]
    contents: dict[Path, Hashable] = {path: size for path in readable if (size := path.stat().st_size) >= SMALLEST}
    for digest in (_probe, _digest):  # only the files that still look alike are read further
        counts = Counter(contents.values())
        contents |= {path: (seen, digest(path)) for path, seen in contents.items() if counts[seen] > 1}
    distinct = {content: path for path, content in contents.items()}
    equal = [(path, distinct[content]) for path, content in contents.items() if distinct[content] is not path]
    return connect([*equal, *_reencoded(distinct.values())])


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


def _reencoded(paths: Collection[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield the pairs of files that are one recording in two codings. A large corpus compares only rare namesakes."""
    if len(paths) > MOST_FILES or len({path.suffix.lower() for path in paths}) < 2:
        names = Counter(path.stem for path in paths)
        paths = [path for path in paths if 1 < names[path.stem] <= FEW_NAMESAKES]
    paths = sorted(paths, key=lambda path: (path.stem, path))[:MOST_FILES]
    contours = np.reshape([_loudness(_opening(path, 6)) for path in paths], (-1, 6 * RATE // FRAME))
    for first, second in _near_pairs(contours, SAME_LOUDNESS):
        if _correlation(_opening(paths[first], 60), _opening(paths[second], 60)) > SAME_WAVEFORM:
            yield paths[first], paths[second]


def _opening(path: Path, seconds: int) -> np.ndarray:
    try:
        return np.asarray(Cutter(stream_audio(path, RATE), RATE).cut(0, seconds), np.float64)
    except LidkitError:
        return np.empty(0)


def _loudness(samples: np.ndarray) -> np.ndarray:
    """Return the (frames,) loudness of up to 6 s about its mean, and zeros after the samples' end."""
    loudness = np.pad(samples, (0, 6 * RATE - len(samples))).reshape(-1, FRAME).std(axis=1)
    filled = np.arange(len(loudness)) < max(len(samples) // FRAME, 1)
    return np.where(filled, loudness - loudness[filled].mean(), 0)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Correlate two waveforms of about one length, at the best of the small delays that a codec may add."""
    if abs(len(first) - len(second)) > DELAY or not (first.any() and second.any()):
        return 0
    first, second, size = first - first.mean(), second - second.mean(), 1 << (len(first) + 2 * DELAY).bit_length()
    products = np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size).conj())
    return float(np.abs(products[np.arange(-DELAY, DELAY)]).max() / np.linalg.norm(first) / np.linalg.norm(second))
