"""What lidkit reads without trouble, but Kaldi's utils/validate_data_dir.sh or its programs refuse."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from lidkit.errors import some
from lidkit.io.datadir import DataDir, datafiles
from lidkit.io.datadir.datafiles import BY_RECORDING, BY_SPEAKER, LABELS
from lidkit.io.tables import read_table, where

_POSITIVE = ("a value that is not a positive number", lambda value: float(value) > 0)
_WARP = ("a warp factor outside 0.5 to 1.5", lambda value: 0.5 < float(value) < 1.5)
# For each table: the fault, and the test that each of its values must pass.
_VALUES: dict[str, tuple[str, Callable[[str], object]]] = {
    "wav.scp": ("a path that starts with ~", lambda value: not value.startswith("~")),
    "segments": ("an end of -1", lambda value: not value.endswith(" -1")),
    "reco2file_and_channel": ("a channel other than A or B", re.compile(r"\S+\s+[AB1]").fullmatch),
    "spk2gender": ("a gender other than m or f", ("m", "f").__contains__),
    "text": ("the word <s>, </s> or #0", lambda value: not re.search(r"(?<!\w)(</?s>|#0)(?!\w)", value)),
    "utt2num_frames": ("a value that is not a positive whole number", lambda value: int(value) > 0),
    "utt2dur": _POSITIVE,
    "reco2dur": _POSITIVE,
    "utt2warp": _WARP,
    "spk2warp": _WARP,
}


def refusals(data: DataDir, folder: Path, speaker_order: bool = True) -> Iterator[str]:
    """Each kind of fault that Kaldi would find in `folder`, from which `data` was read."""
    present = datafiles.table_names(folder)
    for name in ("utt2spk", "spk2utt", *["wav.scp"] * bool(data.segments)):
        if name not in present:
            yield f"{folder} has no {name}, which Kaldi needs"
    for place, fault in (*_layout(folder, present), *_values(data, folder), *_keys(data, folder, present)):
        yield f"{place}: {fault}, which lidkit accepts but Kaldi does not"
    if speaker_order and (utterance := datafiles.out_of_speaker_order(data.utt2spk)):
        yield (
            f"{where(folder / 'utt2spk', utterance) if 'utt2spk' in present else folder}: the ids do not sort by "
            "speaker, which lidkit accepts but Kaldi does not. Give --no-spk-sort to allow it, or make a copy for "
            "Kaldi with utils/export_data_dir.py"
        )


def _layout(folder: Path, names: list[str]) -> Iterator[tuple[str, str]]:
    for path in (folder / name for name in names):
        previous = b""
        for number, line in enumerate(path.read_bytes().splitlines(keepends=True), 1):
            key = (line.split(None, 1) or [b""])[0]
            if key.startswith(b"\xef\xbb\xbf"):
                fault = "a byte-order mark"
            elif b"\r" in line:
                fault = "a Windows line ending"
            elif not key:
                fault = "a blank line"
            elif key < previous:
                fault = "a line out of order"
            elif not line.endswith(b"\n"):
                fault = "no line ending"
            elif path.name == "spk2utt" and (members := line.split()[1:]) != sorted(members):
                fault = "utterances out of order"
            else:
                previous = key
                continue
            yield f"{path}, line {number}", fault
            break


def _values(data: DataDir, folder: Path) -> Iterator[tuple[str, str]]:
    tables = data.tables()
    for name, (fault, test) in _VALUES.items():
        for key, value in tables.get(name, {}).items():
            with suppress(ValueError):
                if test(str(value)):
                    continue
            yield where(folder / name, key), fault
            break


def _keys(data: DataDir, folder: Path, present: list[str]) -> Iterator[tuple[str, str]]:
    speakers, recordings = set(data.utt2spk.values()), {segment.recording for segment in data.segments.values()}
    for name, table in data.tables().items():
        if name in BY_SPEAKER:
            spare, fault = table.keys() - speakers, "a speaker with no utterance"
        elif name in BY_RECORDING and recordings:
            spare, fault = table.keys() - recordings, "a recording with no segment"
        elif name in LABELS and name in present and recordings:
            spare, fault = read_table(folder / name).keys() - table.keys(), "a label for a whole recording"
        else:
            continue
        if spare:
            yield where(folder / name, min(spare)), f"{fault} ({some(sorted(spare))})"
