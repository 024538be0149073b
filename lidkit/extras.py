"""Install, in this environment, the packages that some of lidkit's extras need and that it lacks.

The environment is the user's, so no package that it has is replaced.

Example:
    python3 -m lidkit.extras demo torch
"""

import importlib.metadata
import importlib.util
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError


def missing(extra: str) -> list[str]:
    """An extra's unmet requirements, such as 'babel>=2.14'. Asked for lidkit[extra], pip would fetch lidkit itself."""
    from packaging.requirements import Requirement  # absent until lidkit is installed

    lacking = []
    for needed in map(Requirement, importlib.metadata.requires("lidkit") or []):
        if needed.marker and needed.marker.evaluate({"extra": extra}):
            installed = next(iter(importlib.metadata.distributions(name=needed.name)), None)
            if needed.name == "lidkit":
                lacking += [package for other in sorted(needed.extras) for package in missing(other)]
            elif not (installed and needed.specifier.contains(installed.version, prereleases=True)):
                lacking.append(f"{needed.name}{needed.specifier}")
    return lacking


def install(arguments: list[str]) -> None:
    """Run `pip install` with every installed package but lidkit held at its version."""
    if not importlib.util.find_spec("pip") and shutil.which("uv"):  # uv's environments have no pip
        installer = ["uv", "pip", "install", "--quiet", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    names = {package.metadata["Name"] for package in importlib.metadata.distributions()} - {"lidkit", None}
    print(f"Installing {' '.join(arguments)} in {sys.prefix}. This happens once.", flush=True)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as held:
        print(*(f"{name}=={importlib.metadata.version(name)}" for name in names), sep="\n", file=held, flush=True)
        if subprocess.run([*installer, "--constraint", held.name, *arguments]).returncode:
            raise LidkitError(
                f"could not add what this run needs to {sys.prefix} while keeping the packages that it has. "
                f"To let them change, run: {shlex.join([*installer, *arguments])}"
            )


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("extras", nargs="*", help="such as demo or torch")
    parser.add_argument("--checkout", type=Path, help="first install lidkit itself, to run from this folder")
    args = parser.parse_args()
    if args.checkout:
        install(["--editable", str(args.checkout.resolve())])
    if packages := [package for extra in args.extras for package in missing(extra)]:
        install(packages)


if __name__ == "__main__":
    script.run(main)
