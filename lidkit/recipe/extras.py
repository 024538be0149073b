"""Install, in this environment, the packages that some of lidkit's extras need and that it lacks.

Example:
    python3 -m lidkit.recipe.extras demo torch
"""

import importlib.metadata
import importlib.util
import shlex
import shutil
import subprocess
import sys

from packaging.requirements import Requirement

from lidkit import script
from lidkit.errors import LidkitError


def missing(extra: str) -> list[str]:
    """Requirements, such as 'babel>=2.14'. Asking pip for lidkit[extra] would have it fetch lidkit itself."""
    lacking = []
    for needed in map(Requirement, importlib.metadata.requires("lidkit") or []):
        if needed.marker and needed.marker.evaluate({"extra": extra}):
            installed = next(iter(importlib.metadata.distributions(name=needed.name)), None)
            if not (installed and needed.specifier.contains(installed.version, prereleases=True)):
                lacking.append(f"{needed.name}{needed.specifier}")
    return lacking


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("extras", nargs="*", help="demo, media or torch")
    if not (packages := [package for extra in parser.parse_args().extras for package in missing(extra)]):
        return
    if not importlib.util.find_spec("pip") and shutil.which("uv"):  # uv's environments have no pip
        installer = ["uv", "pip", "install", "--quiet", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    print(f"Installing {', '.join(packages)} in {sys.prefix}. This happens once.", flush=True)
    if subprocess.run([*installer, *packages]).returncode:
        raise LidkitError(f"this run needs {shlex.join(packages)}. Install that in {sys.prefix}, and run it again.")


if __name__ == "__main__":
    script.run(main)
