"""Checking a data directory by Kaldi's rules, which are stricter than lidkit's, and changing it to meet them."""

import dataclasses
import functools
import itertools
import logging
import math
import os
import re
import shutil
import wave
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from lidkit.errors import LidkitError, some
from lidkit.io.datadir import DataDir, Tables, datafiles, disagreement, load_tables
from lidkit.io.datadir.datafiles import ARCHIVES, BY_RECORDING, BY_SPEAKER, ESSENTIAL, INVERSES, JOINT, LABELS
from lidkit.io.datadir.wavscp import anchored, files_read, parse_entry, wav_entry
from lidkit.io.tables import read_table, where

log = logging.getLogger(__name__)

_DURATION_TOLERANCE = 0.51  # seconds; a segment that outlasts its recording is clipped by up to 0.5
_STRICTER = "which lidkit accepts but Kaldi does not"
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
    """Return a directory as it stands, and its faults, one of each kind. A line that cannot be read is raised."""
    present = datafiles.table_names(folder) if folder.is_dir() else []
    tables, master = load_tables(folder, [*needs, *present])
    data = DataDir.from_tables(tables, folder)
    faults = [fault for name in tables if (fault := disagreement(folder, tables, master, name))]
    required = ("utt2spk", "spk2utt", "wav.scp") if data.segments else ("utt2spk", "spk2utt")
    faults += [f"{folder} has no {name}, which Kaldi needs" for name in required if name not in present]
    for place, fault in (*_layout(folder, present), *_values(data, folder), *_spare_keys(data, folder, present)):
        faults.append(f"{place}: {fault}, {_STRICTER}")
    if speaker_order and (utterance := datafiles.out_of_speaker_order(data.utt2spk)):
        place = where(folder / "utt2spk", utterance) if "utt2spk" in present else str(folder)
        remedy = "Give --no-spk-sort to allow it, or make a copy for Kaldi with utils/export_data_dir.py"
        faults.append(f"{place}: the ids do not sort by speaker, {_STRICTER}. {remedy}")
    for name in sorted(INVERSES.keys() & present):
        members = {label: " ".join(sorted(line.split())) for label, line in read_table(folder / name).items()}
        if members != datafiles.invert(tables.get(INVERSES[name], {})):
            faults.append(f"{folder / name} is not the inverse of {INVERSES[name]}")
    if key := _wrong_duration(tables):
        faults.append(f"{where(folder / 'utt2dur', key)}: segments gives {key} another length")
    _note_oddities(data, folder)
    return data, faults


def _layout(folder: Path, names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the place and the fault of each table's first line that Kaldi cannot read, or finds out of order."""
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
    """Yield the place and the fault of each table's first value that Kaldi refuses."""
    tables = data.tables()
    for name, (fault, test) in _VALUES.items():
        for key, value in tables.get(name, {}).items():
            with suppress(ValueError):
                if test(str(value)):
                    continue
            yield where(folder / name, key), fault
            break


def _spare_keys(data: DataDir, folder: Path, present: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the place and the fault of each table that has keys which no utterance uses."""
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


def _wrong_duration(tables: Tables) -> str | None:
    """An utterance whose utt2dur was measured before its segment was changed."""
    durations = tables.get("utt2dur", {})
    for utterance, (_, start, end) in tables.get("segments", {}).items():
        if end is not None and utterance in durations:
            with suppress(ValueError):
                if abs(float(durations[utterance]) - (end - start)) <= _DURATION_TOLERANCE:
                    continue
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
    """Say, for each utterance that lacks its audio, a label or an archive entry, which it lacks."""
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


def with_speakers_first(data: DataDir) -> DataDir:
    """The data with each utterance's id led by its speaker, as in anna!call1, so that the ids sort by speaker."""
    tables = data.tables()
    for name in tables.keys() - {*BY_SPEAKER, *(BY_RECORDING if data.segments else ())}:
        tables[name] = {f"{data.utt2spk[key]}{JOINT}{key}": value for key, value in tables[name].items()}
    return DataDir.from_tables(tables, data.path)


def with_ends(data: DataDir) -> DataDir:
    """The data with a time for each end of -1, measured by decoding. A recording that cannot be read keeps -1."""

    @functools.cache
    def seconds(recording: str) -> float:
        from lidkit.io.audio import AudioError, open_audio  # the decoders take a while to load

        try:
            with open_audio(data.wav[recording]) as sound:
                return math.floor(1000 * sum(map(len, sound.blocks)) / sound.rate) / 1000
        except AudioError as error:
            log.warning("cannot find the end of %s", error)
            return 0

    measured = {
        utterance: segment._replace(end=seconds(segment.recording))
        for utterance, segment in data.segments.items()
        if segment.end is None and segment.recording in data.wav and seconds(segment.recording) > segment.start
    }
    return dataclasses.replace(data, segments=data.segments | measured)


def readable_entry(entry: str, rate: int) -> str:
    """A wav.scp value that gives Kaldi a file as 16-bit mono WAV at `rate`. Commands and archives stay as they are."""
    source = parse_entry(entry)
    if source is None or source.offset or source.either_side:
        return anchored(entry)
    with suppress(OSError, EOFError, wave.Error), wave.open(str(source.path)) as header:
        if (header.getsampwidth(), header.getnchannels(), header.getframerate()) == (2, 1, rate) and not source.channel:
            return wav_entry(source.path)
    return wav_entry(source.path, source.channel, rate)
