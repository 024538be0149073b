"""Finding files that are one recording in two codings. It takes decoding, so only likely files are listened to."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from lidkit.io.audio import AudioError, stream_audio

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
