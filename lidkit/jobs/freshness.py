"""Knowing what is out of date. A step leaves a stamp beside its outputs: their inputs, settings and code."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from lidkit.errors import LidkitError
from lidkit.io.files import write_text
from lidkit.io.owned import BULKY

STAMP = "step.json"
PARTIAL = ".partial"
_PACKAGE = Path(__file__).resolve().parents[1]
# Modules whose edits change no result.
_PLUMBING = ("jobs/", "io/files.", "io/owned.", "io/models.", "script.", "errors.", "notices.", "__init__.")


def digest(value: object) -> str:
    """A short hash of a value's JSON."""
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


def changed(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The keys whose values differ. One that has gone is no evidence: corpora go offline, and features are deleted."""
    return [key for key in then if key in now and now[key] != then[key]]


def loaded_code() -> dict[str, str]:
    """Digests of the library's modules that this process has imported, of its script, and of modules beside that."""
    names, scripts = [], Path(sys.argv[0]).resolve().parent
    for name, module in list(sys.modules.items()):
        if ("." not in name or name.startswith("lidkit.")) and (file := getattr(module, "__file__", None)):
            path = Path(file).resolve()
            if path.is_relative_to(_PACKAGE):
                if not (place := path.relative_to(_PACKAGE).as_posix()).startswith(_PLUMBING):
                    names.append(f"lidkit/{place}")
            elif path.parent == scripts:
                names.append(f"script/{path.name}")
    return {name: _code_digest(name) for name in sorted(names)}


@cache  # so that a file edited while the step runs counts as changed
def _code_digest(name: str) -> str:
    """Code is named by its place in the library or beside the script, so that moving lidkit changes nothing."""
    root, place = name.split("/", 1)
    return content((_PACKAGE if root == "lidkit" else Path(sys.argv[0]).resolve().parent) / place)


@dataclass
class Stamp:
    """The step.json of an output folder. A folder without a readable one has an empty stamp."""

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

    def outputs_intact(self, folder: Path) -> bool:
        return not changed(self.outputs, {name: status(folder / name) for name in self.outputs})

    def code_unchanged(self) -> bool:
        return not changed(self.code, {name: _code_digest(name) for name in self.code})


def _makers(paths: Iterable[Path]) -> Iterator[Path]:
    """The output folders of the steps that may have made these files."""
    for folder in dict.fromkeys(path.parent for path in paths):
        for candidate in (folder, folder.parent):
            if (candidate / STAMP).exists() or (candidate / PARTIAL).exists():
                yield candidate
                break


def refuse_stale(inputs: Iterable[Path]) -> None:
    """Stop if any input, however far back, is unfinished or was made from a file that has since changed."""
    content_of = cache(content)
    folders = list(dict.fromkeys(_makers(inputs)))
    for folder in folders:  # grows as it is walked
        stamp = Stamp.read(folder)
        if not stamp.fingerprint or (folder / PARTIAL).exists():
            raise LidkitError(f"{folder} is unfinished. Run the stage that makes it again.")
        now = {path: content_of(Path(path)) for path in stamp.inputs if Path(path).exists()}
        if edited := changed(stamp.inputs, now):
            raise LidkitError(
                f"{folder} is out of date: {edited[0]} has changed since. Run the stage with {stamp.script} again."
            )
        folders += [maker for maker in dict.fromkeys(_makers(map(Path, now))) if maker not in folders]
