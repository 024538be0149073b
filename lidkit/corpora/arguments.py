"""The command line that preparation scripts share."""

import argparse
from pathlib import Path

from lidkit import script


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser for CORPUS OUT, to which a script adds its options."""
    shared = script.parser(description)
    shared.add_argument("corpus", type=Path, metavar="CORPUS", help="where the corpus is; it is only read")
    shared.add_argument("out", type=Path, metavar="OUT", help="the folder to write")
    return shared


def names(text: str) -> list[str]:
    """A list in one argument, "de en" or de,en, as an argument type."""
    return text.replace(",", " ").split()
