"""Recipe folders outside a checkout. setup.py uses this module too, so it needs only the standard library."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lidkit.errors import LidkitError

PACKAGED = "scripts"  # the folder inside an installed package that holds the files below
SHARED = ("steps", "utils", "local")  # egs link to these
_FILES = ("run.sh", "path.sh", "cmd.sh", "conf", "docs", *SHARED, "egs/*/v1/*.md", "egs/*/v1/*.sh", "egs/*/v1/run.conf")
DRIVER = "driver"  # where a known corpus's folder keeps the general run.sh, which its own calls


def recipe_files(root: Path) -> Iterator[Path]:
    """What a wheel carries beside the library, relative to `root`. A wheel has no links: they are left out."""
    for pattern in _FILES:
        for match in sorted(root.glob(pattern)):
            for path in () if match.is_symlink() else (match, *sorted(match.rglob("*"))):
                hidden = any(part.startswith((".", "__pycache__")) for part in path.relative_to(root).parts)
                if path.is_file() and not (hidden or path.is_symlink()):
                    yield path.relative_to(root)


def _root() -> Path:
    package = Path(__file__).resolve().parent
    return package / PACKAGED if (package / PACKAGED).is_dir() else package.parent


def recipes() -> list[str]:
    return sorted(path.parts[-3] for path in _root().glob("egs/*/v1/run.sh"))


def write_recipe(folder: Path, recipe: str | None) -> None:
    """Fill a new or empty folder. It needs nothing outside it but this Python environment."""
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise LidkitError(f"{folder} exists and is not an empty folder. Choose another name.")
    python = Path(sys.prefix, "bin", "python3")
    if not (python.exists() and python.samefile(sys.executable)):
        raise LidkitError(f"the scripts would run {python}, not {sys.executable}. Install lidkit in a venv.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
        _fill(Path(staging), recipe)
        for path in sorted(Path(staging).iterdir()):
            path.rename(folder / path.name)


def _fill(folder: Path, recipe: str | None) -> None:
    root = _root()
    for file in recipe_files(root):
        if file.parts[0] != "egs":
            _copy(root / file, folder / file)
    first, rest = (folder / "path.sh").read_text(encoding="utf-8").split("\n", 1)
    default = f'[ -n "${{LIDKIT_ENV:-}}" ] || LIDKIT_ENV={shlex.quote(sys.prefix)}  # where this folder was made from'
    (folder / "path.sh").write_bytes(os.fsencode(f"{first}\n{default}\n{rest}"))
    if not recipe:
        return

    (folder / DRIVER).mkdir()
    for name in ("run.sh", *SHARED):
        (folder / name).rename(folder / DRIVER / name)
    for name in SHARED:
        (folder / name).symlink_to(Path(DRIVER, name))
    for name in ("conf", "path.sh", "cmd.sh"):
        (folder / DRIVER / name).symlink_to(Path("..", name))
    own = Path("egs", recipe, "v1")
    for file in recipe_files(root):
        if file.is_relative_to(own) and file.name not in ("path.sh", "cmd.sh"):  # those only lead to the top folder's
            _copy(root / file, folder / file.relative_to(own))
    script = folder / "run.sh"
    script.write_text(script.read_text(encoding="utf-8").replace(f"{own}/run.sh", "./run.sh"), encoding="utf-8")


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    if target.read_bytes().startswith(b"#!"):  # installers do not all keep the mode
        mode = target.stat().st_mode
        target.chmod(mode | (mode & 0o444) >> 2)
