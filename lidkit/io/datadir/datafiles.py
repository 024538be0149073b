"""The files of a data directory: their names, and what their lines may hold."""

import math
import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from lidkit.errors import LidkitError
from lidkit.io.files import read_text, write_text
from lidkit.io.tables import parse_table, read_list, where

LABELS = ("utt2spk", "utt2lang", "utt2condition")
ARCHIVES = ("feats.scp", "vad.scp", "ivector.scp", "xvector.scp")
ESSENTIAL = ("segments", "wav.scp", *LABELS)  # nothing could make these again, so they are never ignored
INVERSES = {"spk2utt": "utt2spk", "lang2utt": "utt2lang"}
BY_SPEAKER = ("spk2gender", "spk2warp", "cmvn.scp")
BY_RECORDING = ("wav.scp", "reco2dur", "reco2file_and_channel")
JOINT = "!"  # the lowest printable character: ids joined by it sort as their parts do, speakers a and a-b too
_NOTES = ("targets", "synthetic", "speakers_unknown")
_NAMED = {*ESSENTIAL, *ARCHIVES, *INVERSES, *BY_SPEAKER, *BY_RECORDING, "text"}


class Segment(NamedTuple):
    """A stretch of a recording, in seconds. An end of None (-1 in the file) is the recording's end."""

    recording: str
    start: float = 0.0
    end: float | None = None

    def __str__(self) -> str:
        end = -1 if self.end is None else round(float(self.end), 7)
        return f"{self.recording} {round(float(self.start), 7)} {end}"


def table_names(folder: Path) -> list[str]:
    """The tables in a folder that belong to a data directory."""
    names = (path.name for path in folder.iterdir() if not path.is_dir())
    return sorted(name for name in names if name in _NAMED or re.fullmatch(r"utt2\w+", name))


def load(path: Path, repeats: bool = False) -> dict[str, Any]:
    """One table, with each line checked. Its values are text, or Segments."""
    text = read_text(path)
    table = parse_table(text, path, labels=path.name in LABELS, repeats=repeats, bare_keys=path.name == "text")
    if path.name == "segments":
        return {utterance: parse_segment(value, path, utterance) for utterance, value in table.items()}
    return table


def parse_segment(value: str, path: Path, utterance: str) -> Segment:
    """Read the value on an utterance's line of the segments file at `path`."""
    try:
        recording, first, last = value.split()
        start, end = float(first), float(last)
    except ValueError:
        fault = f"expected a recording, a start and an end in seconds, as in 'call1 0.5 3.2', not {value!r}"
    else:
        if 0 <= start < end < math.inf or (0 <= start < math.inf and end == -1):
            return Segment(recording, start, None if end == -1 else end)
        fault = f"{utterance} runs from {first} to {last}. Give a start of 0 or more and a later end, or -1"
    raise LidkitError(f"{where(path, utterance)}: {fault}.")


def copy_notes(sources: Collection[Path], folder: Path) -> None:
    """Give a directory the word lists and marks of those that it was made from."""
    for name in _NOTES:
        found = [source / name for source in sources if (source / name).is_file()]
        if found:
            words = {word for path in found for word in read_list(path)}
            write_text(folder / name, "".join(f"{word}\n" for word in sorted(words)))
        else:
            (folder / name).unlink(missing_ok=True)


def invert(labels: Mapping[str, str]) -> dict[str, str]:
    """The utterances of each label, such as spk2utt from utt2spk."""
    members: dict[str, list[str]] = {}
    for utterance in sorted(labels):
        members.setdefault(labels[utterance], []).append(utterance)
    return {label: " ".join(utterances) for label, utterances in members.items()}


def out_of_speaker_order(utt2spk: Mapping[str, str]) -> str | None:
    """The first utterance that sorts after one of a later speaker. Kaldi's scripts allow none."""
    return next((second for first, second in pairwise(sorted(utt2spk)) if utt2spk[second] < utt2spk[first]), None)
