"""The code that a step ran, so that an edit to it makes the step run again."""

import hashlib
import sys
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
PLUMBING = (
    "jobs/",
    "script.py",
    "errors.py",
    "notices.py",
    "__init__.py",
    "io/files.py",
    "io/owned.py",
    "io/models.py",
)


def _roots() -> dict[str, Path]:
    """Files go by their place in these folders, so that moving or reinstalling lidkit changes nothing."""
    return {"lidkit": PACKAGE, "script": Path(sys.argv[0]).resolve().parent}


def loaded() -> dict[str, str]:
    """Digests of the library's modules that this process has imported, of its script, and of modules beside that."""
    names, scripts = [], _roots()["script"]
    for name, module in list(sys.modules.items()):
        if ("." not in name or name.startswith("lidkit.")) and (file := getattr(module, "__file__", None)):
            path = Path(file).resolve()
            if path.is_relative_to(PACKAGE):
                place = path.relative_to(PACKAGE).as_posix()
                names += [f"lidkit/{place}"] * (not place.startswith(PLUMBING))
            elif path.parent == scripts:
                names.append(f"script/{path.name}")
    return {name: _digest(name) for name in sorted(names)}


def unchanged(digests: dict[str, str]) -> bool:
    return all(_digest(name) == then for name, then in digests.items())


@cache  # so that a file edited while the step runs counts as changed
def _digest(name: str) -> str:
    root, place = name.split("/", 1)
    path = _roots()[root] / place
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else "absent"
