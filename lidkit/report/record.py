"""What a run was asked to do, as its run.json says."""

import json
from pathlib import Path
from typing import NamedTuple

from lidkit.errors import LidkitError
from lidkit.io.files import read_text
from lidkit.recipe.work import NO_EFFECT, flag


class Record(NamedTuple):
    command: list[str]  # one that gives these results
    options: dict[str, str]  # those that can change a result, as they are typed: --num-gauss
    contents: dict[str, str]  # digests of the files that options name

    @classmethod
    def read(cls, folder: Path) -> "Record | None":
        """None for a folder with no record, such as one of lidkit 1.0.0."""
        if not (path := folder / "run.json").is_file():
            return None
        try:
            stored = json.loads(read_text(path))
            options, contents = (
                {flag(name): str(value).replace("\n", " ") for name, value in table.items() if name not in NO_EFFECT}
                for table in (stored["options"], stored.get("contents", {}))
            )
            return cls(list(map(str, stored["command"])), options, contents)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise LidkitError(f"{path} is damaged: it should hold the run's command and options.") from None
