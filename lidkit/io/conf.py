"""Kaldi's option files: one `--name=value` a line, with # comments."""

import dataclasses
import math
import re
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from lidkit.errors import LidkitError
from lidkit.io.files import read_text

Options = TypeVar("Options")


def read_conf(path: Path | None, kind: type[Options], **overrides: Any) -> Options:
    """A dataclass of options from a file, or its defaults where there is no file. `overrides` win."""
    types, values = get_type_hints(kind), {}
    for number, line in enumerate(read_text(path).split("\n") if path else [], 1):
        if not (text := line.partition("#")[0].strip()):
            continue
        match = re.fullmatch(r"--([\w-]+)(?:\s*=\s*|\s+|$)(.*)", text)
        if not match:
            raise LidkitError(f"{path}, line {number}: expected --name=value, not {text!r}.")
        name = match[1].lower().replace("-", "_")
        if name not in types:
            known = " ".join("--" + field.name.replace("_", "-") for field in dataclasses.fields(kind))  # type: ignore[arg-type]
            raise LidkitError(f"{path}, line {number}: unknown option --{match[1]}. The options are {known}")
        try:
            values[name] = _parse(match[2].strip("\"'").lower(), types[name])
        except ValueError as expected:
            raise LidkitError(f"{path}, line {number}: --{match[1]} takes {expected}, not {match[2]!r}.") from None
    try:
        return kind(**values | overrides)
    except LidkitError as error:
        raise LidkitError(f"{path or 'options'}: {error}.") from None


def _parse(text: str, kind: Any) -> Any:
    """The value, or a ValueError that says what was expected."""
    if kind is bool:
        return _parse(text or "true", Literal["true", "false"]) == "true"
    if get_origin(kind) is Literal:
        if text not in get_args(kind):
            raise ValueError(" or ".join(get_args(kind)))
        return text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or kind(number) != number:
        raise ValueError("a whole number" if kind is int else "a number such as 0.5")
    return kind(number)
