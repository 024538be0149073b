"""A manifest: a CSV, TSV or JSON Lines file, with a row for each labelled file, channel or stretch."""

import csv
import logging
import os
import re
import unicodedata
from pathlib import Path
from typing import Literal

from lidkit.corpora import json_lines
from lidkit.corpora.clips import Clip, as_word
from lidkit.errors import LidkitError, some
from lidkit.io import files

log = logging.getLogger(__name__)

# The headings that each column may have, in lower case and without punctuation. Its own name comes first.
_HEADINGS = {
    "path": "path file filename filepath audio audiofile audiopath audiofilepath wav wavpath",
    "language": "language lang locale label sourcelang",
    "speaker": "speaker speakerid speakername spk spkid spkr clientid talker",
    "start": "start starts startsec startseconds starttime begin begintime from onset offset tmin xmin",
    "end": "end ends endsec endseconds endtime stop stoptime to until tmax xmax",
    "duration": "duration durations durationsec durationseconds dur",
    "channel": "channel side",
}
_TIME = r"(?:\d+:){0,2}(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d\d?)?"
_TIME_HEADING = re.compile(r"offset|onset|start|beg|stop|(\b|_)(end|from|to\b|to_)")
_NUMBER_HEADING = re.compile(
    r"^$|unnamed|index|id\b|dur|len|size|byte|rate|^sr$|num|count|vote|age|year|snr|score|posterior"
)
_CHANNELS = {"a": 1, "b": 2, "l": 1, "r": 2, "left": 1, "right": 2}

Rows = list[tuple[int, list[str]]]  # line numbers, and a cell under each heading


def is_manifest(path: Path) -> bool:
    """Whether a file is a manifest, with a heading for its paths, and not a bare list of them."""
    if json_lines.is_json_lines(path):
        return True
    found = _header(files.read_text(path).lstrip().split("\n"), ["path"])
    return bool(found and (found[0] == 1 or len(found[2]) > 1))  # further down a list, ./audio is a path


def read_manifest(manifest: Path, labelled: bool = True) -> list[Clip]:
    """The clips of a manifest. Relative paths start from its folder, and a repeated row counts once.

    Unless it must be `labelled`, it is only a list of audio: a language may be empty, and a file missing.
    """
    needed = ["path", "language"] if labelled else ["path"]
    folder = manifest.parent.resolve()
    found: dict[str, tuple[int, Clip]] = {}
    header, rows = (_json_rows if json_lines.is_json_lines(manifest) else _csv_rows)(manifest, needed)
    columns = _columns(manifest, header, rows)
    for line, cells in rows:
        try:
            clip = _clip({column: cells[n] for column, n in columns.items()}, folder, needed)
        except ValueError as error:
            raise LidkitError(f"{manifest}, line {line}: {error}") from None
        first, other = found.setdefault(clip.utterance, (line, clip))
        if other != clip:
            raise LidkitError(
                f"{manifest}, lines {first} and {line}: the same audio has two languages or speakers. "
                "Remove one row, or tell them apart with the columns start and end, or channel."
            )
    if not found:
        raise LidkitError(f"{manifest} has no rows below its header")
    return [clip for _, clip in found.values()]


def _json_rows(manifest: Path, needed: list[str]) -> tuple[list[str], Rows]:
    records = list(json_lines.read_records(manifest))
    header = list({key: None for _, record in records for key in record})
    if not all(_places(header, column) for column in needed):
        raise LidkitError(f"{manifest} needs the keys path and language, or audio_filepath and label, on each line.")
    return header, [
        (line, ["" if record.get(key) is None else str(record[key]).strip() for key in header])
        for line, record in records
    ]


def _csv_rows(manifest: Path, needed: list[str]) -> tuple[list[str], Rows]:
    """The header and what is below it. Titles above the header, comments and empty rows are passed over."""
    lines = files.read_text(manifest).split("\n")
    if not (found := _header(lines, ["path", "language"]) or _header(lines, needed)):
        raise LidkitError(
            f"{manifest} has no header that names the columns path and language. Begin it with a line such as "
            "'path,language,speaker', separated by commas, semicolons or tabs."
        )
    top, delimiter, header = found
    times = [n for column in ("start", "end", "duration") for n in _places(header, column)]
    # A TSV file may hold a lone quotation mark, which must not swallow the rows after it.
    quoting: Literal[0, 3] = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    body = ("" if re.match(r"#(\s|#|$)", line) else line.rstrip() + "\n" for line in lines[top:])
    reader = csv.reader(body, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    line, rows = top + 1, []
    try:
        for row in reader:
            cells = [_unquoted(cell.strip()) if delimiter == "\t" else cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise LidkitError(
                    f"{manifest}, line {line}: more cells than the header has. "
                    f"Put quotation marks around a cell that holds {delimiter!r}."
                )
            if any(cells) and cells != header:
                cells += [""] * (len(header) - len(cells))
                for n in times if delimiter == ";" else ():  # spreadsheets choose it where the comma marks decimals
                    cells[n] = cells[n].replace(",", ".")
                rows.append((line, cells))
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise LidkitError(f"{manifest}, line {line}: check the quotation marks ({error})") from None
    return header, rows


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'".*"', cell) else cell


def _header(lines: list[str], needed: list[str]) -> tuple[int, str, list[str]] | None:
    """The first line that names the needed columns: its number, its delimiter and its cells."""
    for number, line in enumerate(lines[:20], 1):
        for delimiter in sorted("\t;,|", key=lambda delimiter: delimiter not in line):
            cells = [_unquoted(cell.strip()) for cell in line.split(delimiter)]
            if all(_places(cells, column) for column in needed):
                return number, delimiter, cells
    return None


def _places(header: list[str], column: str) -> list[int]:
    """Where a column stands under its own name, or else under any of its others."""
    names = [re.sub(r"[\W_]", "", heading).lower() for heading in header]
    if "onset" in names:  # an offset is then where a sound ends, and otherwise where a stretch begins
        names = ["stop" if name == "offset" else name for name in names]
    accepted = [column] if column in names else _HEADINGS[column].split()
    return [n for n, name in enumerate(names) if name in accepted]


def _columns(manifest: Path, header: list[str], rows: Rows) -> dict[str, int]:
    columns: dict[str, int] = {}
    for column in _HEADINGS:
        if column == "duration" and ("start" not in columns or "end" in columns):
            continue
        places = _places(header, column)
        if len(places) > 1:
            rivals = " and ".join(header[n] for n in places)
            raise LidkitError(f"{manifest}: {rivals} could each be the {column}. Name just one '{column}'.")
        if places:
            columns[column] = places[0]
    unused = [n for n in range(len(header)) if n not in columns.values()]
    if "start" not in columns:
        times = _time_like(header, rows, unused)
    else:
        times = [] if columns.keys() & {"end", "duration"} else [columns["start"]]
    if times:  # to pass over them would give a whole recording the label of a part of it
        raise LidkitError(
            f"{manifest}: {' and '.join(header[n] for n in times)} may be times. If so, give them in seconds, in "
            "two columns named start and end. If not, remove them."
        )
    if names := [header[n] for n in unused if header[n]]:
        log.info(f"{manifest}: columns not used: {some(names)}")
    return columns


def _time_like(header: list[str], rows: Rows, unused: list[int]) -> list[int]:
    """Columns that look like times: by their heading, as a range, or as neighbours that rise in every row."""
    filled = {n: cells for n in unused if (cells := [row[n] for _, row in rows if row[n]])}
    if named := [n for n in filled if _TIME_HEADING.search(header[n].lower()) and filled[n][0][0] in ".,0123456789"]:
        return named
    unknown = [n for n in filled if not _NUMBER_HEADING.search(header[n].lower())]
    for n in unknown:
        if all(_is_stretch(*re.split(r"\s*[-\u2013]+>?\s*", cell)) for cell in filled[n]):
            return [n]
        pairs = [row[n : n + 2] for _, row in rows if n + 1 in unknown and row[n] and row[n + 1]]
        if pairs and all(_is_stretch(*pair) for pair in pairs):
            return [n, n + 1]
    return []


def _is_stretch(*cells: str) -> bool:
    try:
        start, end = map(_seconds, cells)
    except ValueError:
        return False
    return start < end


def _clip(row: dict[str, str], folder: Path, needed: list[str]) -> Clip:
    row.setdefault("language", "")
    for column in needed:
        if not row[column]:
            raise ValueError(f"the {column} is empty. Fill it in or remove the row.")
    if re.search(r"[\x00-\x1f]", row["language"]):
        raise ValueError(f"the language {row['language']!r} holds a line break or another control character")
    path = _existing(row["path"], folder) or folder / row["path"]
    if "language" in needed and not path.is_file():
        raise ValueError(f"there is no file {path}. A relative path starts from the manifest's folder.")
    start = _seconds(row["start"]) if row.get("start") else 0.0
    end = None if row.get("end", "") in ("", "-1") else _seconds(row["end"])
    if row.get("start") and row.get("duration"):
        end = round(start + _seconds(row["duration"]), 6)
    if end is not None and end <= start:
        raise ValueError(f"the end, {end:g}, is not after the start. It is a time, not a duration.")
    name = str(path).removeprefix(f"{folder}/")
    speaker = as_word(row.get("speaker", "")).casefold() or None
    channel = _channel(row["channel"]) if row.get("channel") else None
    return Clip(name, path, as_word(row["language"]), speaker, channel, start, end)


def _existing(text: str, folder: Path) -> Path | None:
    """The file that a cell names, if it exists, even with Windows's slashes or with accents composed another way."""
    unix = text.replace("\\", "/")
    for spelling in (text, unicodedata.normalize("NFC", unix), unicodedata.normalize("NFD", unix)):
        path = folder / (Path(spelling).expanduser() if spelling.startswith("~/") else spelling)
        if path.is_file():
            # One spelling for each file, so that a/../b.wav and b.wav are known to be the same.
            return Path(os.path.realpath(path.parent), path.name) if ".." in path.parts else path
    return None


def _seconds(text: str) -> float:
    """The seconds in a time such as 75.5, 75,5 or 1:15.5."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"the comma in {text} could mark thousands or decimals. Write a point for decimals.")
    if not re.fullmatch(_TIME, text):
        raise ValueError(f"'{text}' is not a time. Write seconds, such as 75.5, or 1:15.5.")
    fields = reversed(text.replace(",", ".").split(":"))
    return round(sum(float(field) * 60**n for n, field in enumerate(fields)), 6)


def _channel(text: str) -> int:
    if re.fullmatch(r"0*[1-9]\d*(\.0+)?", text):
        return int(float(text))
    if text.lower() not in _CHANNELS:
        raise ValueError(f"'{text}' is not a channel. Count from 1, or write A or B, left or right.")
    return _CHANNELS[text.lower()]
