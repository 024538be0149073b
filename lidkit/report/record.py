"""What a run was asked to do, as its run.json says."""

import json
from pathlib import Path
from typing import NamedTuple

from lidkit.errors import LidkitError
from lidkit.io.files import read_text

NEUTRAL = ("work", "stage", "stop_stage", "nj", "cmd", "max_memory")  # they say where and how fast, not what


class Record(NamedTuple):
    command: list[str]
    options: dict[str, str]  # those that can change a result

    @classmethod
    def read(cls, folder: Path) -> "Record | None":
        """None for a folder with no record, such as one of lidkit 1.0.0."""
        if not (path := folder / "run.json").is_file():
            return None
        try:
            stored = json.loads(read_text(path))
            options = {name: str(value) for name, value in stored["options"].items() if name not in NEUTRAL}
            return cls(list(map(str, stored["command"])), options)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise LidkitError(f"{path} is damaged: it should hold the run's command and options.") from None
