"""Finding everything that is wrong with a data directory, by lidkit's rules and Kaldi's, and putting it right."""

import itertools
import logging
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from lidkit.errors import LidkitError, some
from lidkit.io.datadir import DataDir, Tables, datafiles, disagreement, load_tables
from lidkit.io.datadir.datafiles import ARCHIVES, BY_RECORDING, BY_SPEAKER, ESSENTIAL, INVERSES, LABELS
from lidkit.io.datadir.wavscp import files_read, parse_entry
from lidkit.io.tables import read_table, where

log = logging.getLogger(__name__)

_DURATION_TOLERANCE = 0.51  # seconds; a segment that outlasts its recording is clipped by up to 0.5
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


def validate(folder: Path, needs: Collection[str] = (), speaker_order: bool = True) -> tuple[DataDir, list[str]]:
    """A directory as it stands, and its faults, one of each kind. A line that cannot be read is raised."""
    present = datafiles.table_names(folder) if folder.is_dir() else []
    tables, master = load_tables(folder, [*needs, *present])
    data = DataDir.from_tables(tables, folder)
    faults = [disagreement(folder, tables, master, name) for name in tables]
    faults += _kaldi_refusals(data, folder, speaker_order)
    for name in sorted(INVERSES.keys() & present):
        expected = datafiles.invert(tables.get(INVERSES[name], {}))
        if _members(read_table(folder / name)) != _members(expected):
            faults.append(f"{folder / name} is not the inverse of {INVERSES[name]}")
    if key := _wrong_duration(tables):
        faults.append(f"{where(folder / 'utt2dur', key)}: segments gives {key} another length")
    _note_oddities(data, folder)
    return data, [fault for fault in faults if fault]


def _note_oddities(data: DataDir, folder: Path) -> None:
    """Warn of languages that differ only in case, and of missing audio. Either may be meant."""
    languages = set(data.utt2lang.values())
    spellings = Counter(language.casefold() for language in languages)
    if alike := sorted(language for language in languages if spellings[language.casefold()] > 1):
        log.warning("%s: %s differ only in case, and count as different", folder / "utt2lang", some(alike))
    doubtful = (item for item in data.wav.items() if not os.path.isfile(item[1]))  # noqa: PTH113 (far quicker)
    sources = ((recording, parse_entry(entry)) for recording, entry in doubtful)
    if absent := [recording for recording, source in sources if source and not files_read(source.path)]:
        log.warning("%s: no audio file for %s", where(folder / "wav.scp", absent[0]), some(absent))


def _members(table: dict[str, str]) -> dict[str, list[str]]:
    return {label: sorted(line.split()) for label, line in table.items()}


def _wrong_duration(tables: Tables) -> str | None:
    """An utterance whose utt2dur was measured before its segment was changed."""
    durations = tables.get("utt2dur", {})
    for utterance, (_, start, end) in tables.get("segments", {}).items():
        if end is not None and utterance in durations:
            try:
                if not abs(float(durations[utterance]) - (end - start)) <= _DURATION_TOLERANCE:
                    return utterance
            except ValueError:
                return utterance
    return None


def repair(folder: Path) -> tuple[DataDir, dict[str, str]]:
    """The utterances that are complete, and the reason for leaving out each of the others. Writes nothing.

    An utterance needs its audio, its labels and its archive entries. Other tables never cost one:
    where they do not fit, they are made again or left out.
    """
    tables, master = load_tables(folder, repeats=True)
    for name in ARCHIVES:
        if name in tables and tables[name].keys().isdisjoint(tables[master]):
            del tables[name]  # it describes other data altogether
    dropped = _incomplete(tables, master)
    kept = [utterance for utterance in tables[master] if utterance not in dropped]
    if not kept:
        first = next(iter(tables[master]))
        raise LidkitError(
            f"{folder}: no utterance is complete ({first}: {dropped[first]}), so nothing was changed. "
            "The tables must use the same ids."
        )
    tables = DataDir.from_tables(tables).subset(kept).tables()
    outdated = {"utt2dur", "utt2num_frames", *ARCHIVES} if _wrong_duration(tables) else set()
    for name in list(tables):
        if name in outdated or disagreement(folder, tables, "utt2spk", name):
            del tables[name]
    data = DataDir.from_tables(tables, folder)
    data.wav = {recording: os.path.expanduser(entry) for recording, entry in data.wav.items()}  # noqa: PTH111
    if (folder / "utt2dur").exists() and "utt2dur" not in tables:
        durations = {key: f"{end - start:.3f}" for key, (_, start, end) in data.segments.items() if end}
        if len(durations) == len(kept):
            data.extra["utt2dur"] = durations
    return data, dropped


def _incomplete(tables: Tables, master: str) -> dict[str, str]:
    segmented = "segments" in tables
    names = [name for name in (*ESSENTIAL, *ARCHIVES) if name in tables and not (segmented and name == "wav.scp")]
    utterances = set(tables[master]).union(*(tables[name] for name in names if name in ESSENTIAL))
    reasons: dict[str, str] = {}
    for name in names:
        reasons.update(dict.fromkeys(utterances - tables[name].keys() - reasons.keys(), f"not in {name}"))
    if segmented and "wav.scp" in tables:
        for utterance, segment in tables["segments"].items():
            if segment.recording not in tables["wav.scp"]:
                reasons[utterance] = f"its recording {segment.recording} is not in wav.scp"
    return dict(sorted(reasons.items()))


def rewrite(data: DataDir, folder: Path) -> bool:
    """Write `data` over a directory, keeping the old tables in .backup. False if nothing would change."""
    texts, names = data.texts(folder), datafiles.table_names(folder)
    if names == sorted(texts) and all((folder / name).read_bytes() == texts[name].encode() for name in names):
        return False
    backup = folder / ".backup"
    if backup.exists():
        older = (folder / f".backup.{number}" for number in itertools.count(1))
        backup.rename(next(path for path in older if not path.exists()))
    backup.mkdir()
    for name in names:
        shutil.copy2(folder / name, backup)
    data.write(folder)
    if removed := [name for name in names if name not in texts]:
        log.warning("removed %s, which did not fit the utterances", ", ".join(removed))
    return True


def _kaldi_refusals(data: DataDir, folder: Path, speaker_order: bool = True) -> Iterator[str]:
    """Each kind of fault that Kaldi would find in `folder`, from which `data` was read."""
    present = datafiles.table_names(folder)
    for name in ("utt2spk", "spk2utt", "wav.scp") if data.segments else ("utt2spk", "spk2utt"):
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
