"""A prepared corpus: a folder with the data directory `all`, or with `train`, `test` and perhaps `dev`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lidkit.io import owned
from lidkit.io.files import write_text
from lidkit.io.tables import read_list

PARTS = ("all", "train", "dev", "test")
RECORD = ".parts"  # so that another directory in the folder is never mistaken for a part of this corpus
_FIRST_RELEASE = (
    "wav.scp segments utt2spk spk2utt utt2lang utt2condition utt2perturbation targets synthetic speakers_unknown"
)


def prepared_parts(folder: Path) -> dict[str, Path]:
    recorded = read_list(folder / RECORD) if (folder / RECORD).exists() else PARTS
    return {part: folder / part for part in PARTS if part in recorded and (folder / part / "utt2spk").exists()}


def adopt_parts(folder: Path, parts: Collection[str], *others: str) -> None:
    """Count as lidkit's own the tables that 1.0.0 wrote in these data directories, and the other files named."""
    tables = [f"{part}/{name}" for part in parts for name in _FIRST_RELEASE.split()]
    owned.adopt(folder, [name for name in (*tables, *others) if (folder / name).is_file()])


@contextmanager
def staging_parts(out: Path, parts: Collection[str]) -> Iterator[Path]:
    """Yields a folder to write these parts in. They then replace the corpus that lidkit last prepared in `out`."""
    if (out / RECORD).exists():
        adopt_parts(out, prepared_parts(out))
    with owned.staging(out) as staged:
        yield staged
    write_text(out / RECORD, " ".join(sorted(parts)) + "\n")
    for stale in set(PARTS) - set(parts):
        with suppress(OSError):  # it is absent, or holds the user's files
            (out / stale).rmdir()
