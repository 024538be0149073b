"""Kaldi's text tables: on each line a key, then its value."""

import re
from collections.abc import Mapping
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.io.files import read_text, write_text

_FORMULA = re.compile(r"""'*[=+@"-]""")


def parse_table(
    text: str, name: object, *, labels: bool = False, repeats: bool = False, bare_keys: bool = False
) -> dict[str, str]:
    """A table, in the order of its lines. `name` is for messages.

    `labels` demands values of one word, `repeats` allows a line to be given twice, and `bare_keys` an empty value.
    """
    table: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        # Joining files that were saved on Windows leaves byte-order marks in the middle.
        if not (fields := line.lstrip("\ufeff").rstrip().split(None, 1)):
            continue
        key, value = fields if len(fields) == 2 else (fields[0], "")
        if not value and not bare_keys:
            raise LidkitError(f"{name}, line {number}: {key!r} has no value. Give a key, a space and its value.")
        if labels and len(value.split()) > 1:
            raise LidkitError(
                f"{name}, line {number}: expected two columns, but {key} is followed by {value!r}. "
                "Ids and labels cannot hold spaces: join their words with _ or -."
            )
        if key in table and not (repeats and table[key] == value):
            first = _line_numbers(text)[key]
            raise LidkitError(f"{name}, line {number}: {key} is already on line {first}. Keep one of them.")
        table[key] = value
    return table


def read_table(path: Path | str) -> dict[str, str]:
    """Each key with the rest of its line, in the file's order."""
    return parse_table(read_text(Path(path)), path)


def read_labels(path: Path | str) -> dict[str, str]:
    """A table of exactly two columns, such as utt2spk or utt2lang."""
    return parse_table(read_text(Path(path)), path, labels=True)


def read_language_map(path: Path | None) -> dict[str, str]:
    """Lines of a label and the label to use instead, parted by spaces or a comma. Without a file it is empty."""
    text = re.sub(r"(?m)(?<!\S)#+( .*)?$", "", read_text(path) if path else "")
    return parse_table(re.sub(r"[,;]", " ", text), path, labels=True, repeats=True)


def read_list(path: Path | str) -> list[str]:
    """Words, one or more on a line. A word that starts with # begins a comment."""
    return re.sub(r"(?<!\S)#.*", "", read_text(Path(path)).replace("\ufeff", "")).split()


def read_keys(path: Path | str) -> list[str]:
    """The first column of a list or table, with each key once."""
    return [key for key in _line_numbers(read_text(Path(path))) if not key.startswith("#")]


def _line_numbers(text: str) -> dict[str, int]:
    """Find the line on which each key of a table first stands."""
    numbers: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if fields := line.lstrip("\ufeff").split(None, 1):
            numbers.setdefault(fields[0], number)
    return numbers


def places(path: Path) -> dict[str, str]:
    """The text 'FILE, line N' for each key of a table, for messages."""
    return {key: f"{path}, line {number}" for key, number in _line_numbers(read_text(path)).items()}


def where(path: Path, key: str) -> str:
    """The text 'FILE, line N' for one key of a table, for a message."""
    number = _line_numbers(read_text(path)).get(key)
    return f"{path}, line {number}" if number else str(path)


def format_table(table: Mapping[str, object], name: object) -> str:
    """The text of a table. Python sorts text as UTF-8 sorts bytes: Kaldi's order, in any locale."""
    lines = []
    for key in sorted(table):
        line = f"{key} {table[key]}"
        if key.split() != [key]:
            raise LidkitError(f"{name}: {key!r} cannot be an id. An id is one word, with no spaces.")
        if "\n" in line or "\r" in line:
            raise LidkitError(f"{name}: the value for {key} holds a line break: {table[key]!r}.")
        lines.append(f"{line.rstrip()}\n")
    return "".join(lines)


def write_table(path: Path | str, mapping: Mapping[str, object]) -> None:
    """Write a sorted table, whole or not at all."""
    write_text(Path(path), format_table(mapping, path))


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula: =1+1 becomes '=1+1."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """Undo `as_cell`: the cell '=1+1 stands for the text =1+1."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
