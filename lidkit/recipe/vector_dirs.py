"""Vector directories: one vector for each segment, with the tables that say what each segment is."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.io.archive import read_archive
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import archives_of, labels_only, table_files
from lidkit.io.files import read_text, write_text
from lidkit.io.tables import read_table

SCP, SECONDS, FRONT_END = "ivector.scp", "utt2speech", "front_end"
Written = tuple[dict[str, int], dict[str, float]]  # each vector's offset in its archive, and its seconds of speech
ASSUMED_SECONDS = 10.0  # of speech, where another program made the vectors or scores and nothing says


def read_vectors(folder: Path, data: DataDir) -> tuple[np.ndarray, np.ndarray]:
    """The vectors (segments, R) of the folder's `data`, in its order, and their seconds of speech (segments,)."""
    segments = list(data.utt2spk)
    return gather([(folder, segments)]), read_seconds(folder, segments)


def read_checked(source: Path, length: int = 0) -> Iterator[tuple[str, np.ndarray]]:
    """The vectors of an archive or scp file, which must be finite and of one length. A row counts as a vector."""
    for segment, array in read_archive(source):
        vector = array[0] if array.shape[:-1] == (1,) else array
        length = length or vector.shape[-1]
        if vector.shape != (length,) or not (length and np.isfinite(vector).all()):
            raise LidkitError(
                f"{source}: {segment} is not a vector of {length} finite numbers. Extract all with one extractor."
            )
        yield segment, vector


def gather(parts: Sequence[tuple[Path, Sequence[str]]]) -> np.ndarray:
    """The vectors of each folder's segments in turn, as the rows of one array."""
    vectors, rows = np.empty((0, 0), np.float32), itertools.count()
    for folder, segments in parts:
        source, row_of = _source(folder), dict(zip(segments, rows, strict=False))
        for segment, vector in read_checked(source, vectors.shape[1]):
            if not vectors.size:
                vectors = np.zeros((sum(len(segments) for _, segments in parts), vector.size), np.float32)
            if segment in row_of:
                vectors[row_of.pop(segment)] = vector
        if row_of:
            raise LidkitError(f"{source} has no vector for {some(row_of)}. Extract them, or run utils/fix_data_dir.py.")
    return vectors


def read_seconds(folder: Path, segments: list[str]) -> np.ndarray:
    """(segments,) seconds of speech, from the table beside vectors or scores."""
    if not (folder / SECONDS).exists():
        return np.full(len(segments), ASSUMED_SECONDS)
    return read_numbers(folder / SECONDS, segments, "a number of seconds")


def read_numbers(path: Path, segments: list[str], meaning: str) -> np.ndarray:
    table = read_table(path)
    try:
        return np.array([table[segment] for segment in segments], float)
    except (KeyError, ValueError) as error:
        raise LidkitError(f"{path} needs {meaning} for every segment: {error}") from None


def _source(folder: Path) -> Path:
    for pattern in (SCP, "*vector*.scp", "*vector*.ark"):
        found = [path for path in folder.glob(pattern) if not path.name.startswith("spk_")]
        if len(found) == 1:
            return found[0]
    raise LidkitError(f"{folder} has no {SCP}. Run steps/extract_vectors.py to make it.")


def archive_files(source: Path) -> list[Path]:
    """An archive, or an scp file and the archives that it names."""
    return [source, *(archives_of(read_table(source).values()) if source.suffix == ".scp" else [])]


def vector_files(folder: Path) -> list[Path]:
    """All that the vectors and their labels depend on, as a step's inputs."""
    return [*archive_files(_source(folder)), folder / FRONT_END, *table_files(folder)]


def write_vector_dir(
    folder: Path, segments: DataDir, archives: Iterable[tuple[Path, Written]], front_end: tuple[str, Path]
) -> None:
    """Write the tables around the archives that jobs filled, using the front end of this identity and file."""
    data = labels_only(segments)
    data.extra |= {SCP: {}, SECONDS: {}}
    for archive, (offsets, seconds) in archives:
        data.extra[SCP] |= {segment: f"{archive}:{offset}" for segment, offset in offsets.items()}
        data.extra[SECONDS] |= {segment: f"{value:.4f}" for segment, value in seconds.items()}
    data.write(folder)
    write_text(folder / FRONT_END, f"{front_end[0]} {front_end[1].resolve()}\n")


def front_end_of(folder: Path) -> tuple[str, Path] | None:
    """The identity and path of the front end behind a folder of vectors or a back end, if it was lidkit's."""
    if not (folder / FRONT_END).exists():
        return None
    identity, path = read_text(folder / FRONT_END).rstrip("\n").split(" ", 1)
    return identity, Path(path)


def require_same_front_end(first: Path, second: Path) -> None:
    ours, theirs = front_end_of(first), front_end_of(second)
    if ours and theirs and ours[0] != theirs[0]:
        raise LidkitError(
            f"{first} and {second} come from different extractors ({ours[1]} and {theirs[1]}, as they then were). "
            "Extract all vectors with one, and train the back end again."
        )
