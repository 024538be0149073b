"""The stamp that a step leaves beside its outputs: what it made, from what, with which settings and code."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lidkit.errors import LidkitError
from lidkit.io.files import write_text
from lidkit.io.owned import BULKY

STAMP = "step.json"
PARTIAL = ".partial"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:20]


def status(path: Path) -> str:
    """Size and modification time, which stand in for the content of files too large to read for a check."""
    try:
        found = path.stat()
    except OSError:
        return "absent"
    return f"{found.st_size}:{found.st_mtime_ns}"


def content(path: Path) -> str:
    """A hash of a table or a setting file; the status of an archive or a model."""
    if path.suffix in BULKY or not path.is_file():
        return status(path)
    return hashlib.sha256(path.read_bytes()).hexdigest()[:20]


@dataclass
class Stamp:
    script: str = ""
    fingerprint: str = ""  # empty while outputs are being replaced
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # path -> content
    outputs: dict[str, str] = field(default_factory=dict)  # name -> status
    code: dict[str, str] = field(default_factory=dict)  # file -> digest

    @classmethod
    def read(cls, folder: Path) -> "Stamp":
        try:
            return cls(**json.loads((folder / STAMP).read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return cls()

    def write(self, folder: Path) -> None:
        write_text(folder / STAMP, json.dumps(asdict(self), indent=1, default=str) + "\n")


def _makers(paths: Iterable[Path]) -> Iterator[Path]:
    """The output folders of the steps that may have made these files."""
    for folder in dict.fromkeys(path.parent for path in paths):
        for candidate in (folder, folder.parent):
            if (candidate / STAMP).exists() or (candidate / PARTIAL).exists():
                yield candidate
                break


def refuse_stale(inputs: Iterable[Path]) -> None:
    """Stop if any input, however far back, is unfinished or was made from a file that has since changed."""
    seen: dict[Path, str] = {}
    folders = list(dict.fromkeys(_makers(inputs)))
    for folder in folders:  # grows as it is walked
        stamp = Stamp.read(folder)
        if not stamp.fingerprint or (folder / PARTIAL).exists():
            raise LidkitError(f"{folder} is unfinished. Run the stage that makes it again.")
        # Inputs that have gone are no evidence: models are moved, and features are deleted to save space.
        sources = {Path(path): then for path, then in stamp.inputs.items() if Path(path).exists()}
        for path, then in sources.items():
            if path not in seen:
                seen[path] = content(path)
            if seen[path] != then:
                raise LidkitError(
                    f"{folder} is out of date: {path} has changed since. Run the stage with {stamp.script} again."
                )
        folders += [maker for maker in dict.fromkeys(_makers(sources)) if maker not in folders]
