"""The tables of a Mozilla Common Voice release."""

from pathlib import Path

from lidkit.corpora.clips import Clip
from lidkit.errors import LidkitError
from lidkit.io import files


def read_table(table: Path) -> list[Clip]:
    """Columns go by name, as they change between releases. Quotation marks in a sentence mean nothing."""
    header, *lines = files.read_text(table).split("\n")
    columns = header.lower().split("\t")
    if not {"client_id", "path"} <= set(columns):
        raise LidkitError(f"{table}, line 1: expected a tab-separated header with client_id and path")
    speaker, path = columns.index("client_id"), columns.index("path")
    clips = []
    for number, line in enumerate(lines, 2):
        if not line.strip():
            continue
        cells = line.split("\t")
        if len(cells) <= max(speaker, path):
            raise LidkitError(f"{table}, line {number}: too few columns. Unpack the table again.")
        locale = table.parent
        name = f"{locale.name}/{cells[path]}"
        clips.append(Clip(name, locale / "clips" / cells[path], locale.name, cells[speaker]))
    return clips
