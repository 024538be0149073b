"""Answers as text. Each form takes the names of all the recordings, and then formats one answer at a time."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from lidkit.identify.answers import Identification

MAX_NAME_WIDTH = 60


def printable(name: str) -> str:
    """A file name may hold line breaks, terminal commands and bytes that are no text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


class Table:
    def __init__(self, names: Sequence[str], languages: Sequence[str], top: int) -> None:
        self._name_width = min(max(map(len, names)), MAX_NAME_WIDTH)
        self._language_width, self._top = max(map(len, languages)), top

    def __call__(self, name: str, answer: Identification) -> list[str]:
        ranked = islice(answer.posteriors.items(), self._top)
        cells = [f"{language:{self._language_width}} {posterior:.3f}" for language, posterior in ranked]
        return [
            "   ".join([f"{printable(name):{self._name_width}}", *(cells or ["no speech"])]),
            *(f"  {start:9.2f} {end:9.2f}   {language}" for start, end, language in answer.timeline or []),
        ]


def json_lines(name: str, answer: Identification) -> list[str]:
    line: dict[str, object] = {"file": name, "language": answer.language, "posteriors": answer.posteriors}
    line["speech_seconds"] = answer.speech_seconds
    if answer.timeline is not None:
        line["timeline"] = [stretch._asdict() for stretch in answer.timeline]
    return [json.dumps(line)]


class Rttm:
    """The lines are of the type SPEAKER, with the language as the name: diarisation tools read no other."""

    def __init__(self, names: Sequence[str], files: Sequence[str], channel: int | None) -> None:
        """A file goes by its stem, as is usual, unless two would then have one id. Other names are ids already."""
        stems = {name: name for name in names} | {file: self._word(Path(file).stem) for file in files}
        self._ids = stems if len(set(stems.values())) == len(stems) else {name: self._word(name) for name in names}
        self._channel = channel or 1

    def __call__(self, name: str, answer: Identification) -> list[str]:
        return [
            f"SPEAKER {self._ids[name]} {self._channel} {start:.2f} {end - start:.2f} <NA> <NA> {language} <NA> <NA>"
            for start, end, language in answer.timeline or []
        ]

    @staticmethod
    def _word(name: str) -> str:
        return printable(name).replace(" ", "%20")
