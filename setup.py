"""The settings are in pyproject.toml. This adds the recipe's scripts to the package, for `lidkit new`."""

import shutil
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))
from lidkit.new import PACKAGED, recipe_files  # noqa: E402


class BuildWithRecipe(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:  # the checkout itself serves
            return
        target = Path(self.build_lib, "lidkit", PACKAGED)
        shutil.rmtree(target, ignore_errors=True)
        for file in recipe_files(ROOT):
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, target / file)


setup(cmdclass={"build_py": BuildWithRecipe})
