"""Folders that belong to a stored thing, such as a network's weights. Each is named after its content."""

import shutil
import tempfile
import zlib
from functools import cache
from pathlib import Path


def attach(folder: Path, home: Path) -> Path:
    """Copy a folder into `home`, unless the same content is there already, and return the copy."""
    copy = home / _name(folder)
    if not copy.exists():
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=home) as temporary:
            shutil.copytree(folder, Path(temporary, copy.name))
            Path(temporary, copy.name).rename(copy)
    return copy


def checked(copy: Path) -> Path:
    copy = copy.resolve()
    if copy.name != _name(copy):
        raise ValueError(f"the files in {copy.name} are missing, or have changed since it was saved")
    return copy


def _name(folder: Path) -> str:
    files = sorted(folder.glob("[!.]*"))
    return f"weights-{_checksum(*((path, path.stat().st_mtime_ns, path.stat().st_size) for path in files)):08x}"


@cache
def _checksum(*files: tuple[Path, int, int]) -> int:
    """Several front ends name one folder, and it is read once unless a file's date or size changes."""
    checksum = 0
    for path, *_ in files:
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return checksum
