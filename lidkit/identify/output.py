"""Answers as text, one at a time."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.identify.answers import Identification
from lidkit.identify.options import Options
from lidkit.identify.recordings import EACH
from lidkit.identify.streams import Update
from lidkit.io.tables import as_cell

MAX_NAME_WIDTH = 60


def printable(name: str) -> str:
    """A file name may hold line breaks, terminal commands and bytes that are no text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


class Form:
    def header(self) -> list[str]:
        return []

    def lines(self, name: str, answer: Identification) -> list[str]:
        raise NotImplementedError

    def error(self, name: str, error: LidkitError) -> list[str]:
        """The lines for an input that could not be read. Standard error names it in any case."""
        return []


class Columns(Form):
    def __init__(self, names: Sequence[str], options: Options, top: int) -> None:
        self._name_width, self._each = min(max(map(len, names)), MAX_NAME_WIDTH), options.channel == EACH
        self._language_width, self._top = max(map(len, options.candidates.names)), top

    def lines(self, name: str, answer: Identification) -> list[str]:
        ranked = islice(answer.posteriors.items(), self._top)
        cells = [f"{language:{self._language_width}} {posterior:.3f}" for language, posterior in ranked]
        if len(answer.shares) > 1:
            cells = [f"{language} {share:.0%}" for language, share in answer.shares.items()]
            cells[-1] += " of the time"
        subject = [f"{printable(name):{self._name_width}}", *([f"channel {answer.channel}"] if self._each else [])]
        return [
            "   ".join([*subject, *(cells or ["no speech"])]),
            *(f"  {start:9.2f} {end:9.2f}   {language}" for start, end, language in answer.timeline or []),
        ]


class JsonLines(Form):
    def lines(self, name: str, answer: Identification) -> list[str]:
        return [json.dumps({"file": name, **_fields(answer)})]


def live_line(update: Update) -> str:
    return json.dumps({"time": update.time, **_fields(update), "decided": update.decided})


def _fields(answer: Identification) -> dict[str, object]:
    fields: dict[str, object] = {"channel": answer.channel} if answer.channel else {}
    fields |= {"language": answer.language, "posteriors": answer.posteriors, "speech_seconds": answer.speech_seconds}
    if answer.timeline is not None:
        fields |= {"shares": answer.shares, "timeline": [stretch._asdict() for stretch in answer.timeline]}
    return fields


class Csv(Form):
    def __init__(self, timeline: bool) -> None:
        self._columns = ["file", "channel", "language", "posterior", "runner_up", "runner_up_posterior"]
        self._columns += ["speech_seconds", *(["shares", "timeline"] if timeline else []), "error"]

    def header(self) -> list[str]:
        return self._row(self._columns)

    def lines(self, name: str, answer: Identification) -> list[str]:
        ranked = [
            cell for language, share in islice(answer.posteriors.items(), 2) for cell in (language, f"{share:.4f}")
        ]
        cells = [name, answer.channel or "", *(ranked or [""] * 4), answer.speech_seconds]
        if answer.timeline is not None:
            cells.append(", ".join(f"{language} {share:.0%}" for language, share in answer.shares.items()))
            cells.append(", ".join(f"{language} {start:.2f}-{end:.2f}" for start, end, language in answer.timeline))
        return self._row([*cells, ""])

    def error(self, name: str, error: LidkitError) -> list[str]:
        return self._row([name, *[""] * (len(self._columns) - 2), error])

    @staticmethod
    def _row(cells: Iterable[object]) -> list[str]:
        """A semicolon is quoted too: in half the world's spreadsheets, what follows one would be a cell of its own."""
        texts = (as_cell(printable(str(cell))) for cell in cells)
        return [
            ",".join('"{}"'.format(text.replace('"', '""')) if re.search('[,;"]', text) else text for text in texts)
        ]


class Rttm(Form):
    """The lines are of the type SPEAKER, with the language as the name: diarisation tools read no other."""

    def __init__(self, names: Sequence[str], files: Sequence[str]) -> None:
        """A file goes by its stem, as is usual, unless two would then have one id. Other names are ids already."""
        stems = {name: name for name in names} | {file: self._word(Path(file).stem) for file in files}
        self._ids = stems if len(set(stems.values())) == len(stems) else {name: self._word(name) for name in names}

    def lines(self, name: str, answer: Identification) -> list[str]:
        subject = f"SPEAKER {self._ids[name]} {answer.channel or 1}"
        return [
            f"{subject} {start:.2f} {end - start:.2f} <NA> <NA> {language} <NA> <NA>"
            for start, end, language in answer.timeline or []
        ]

    @staticmethod
    def _word(name: str) -> str:
        return printable(name).replace(" ", "%20")
