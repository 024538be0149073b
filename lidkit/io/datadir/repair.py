"""Finding everything that is wrong with a data directory, and putting it right."""

import itertools
import logging
import os
import shutil
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from lidkit.errors import LidkitError, some
from lidkit.io.datadir import DataDir, Tables, datafiles, disagreement, load_tables
from lidkit.io.datadir.datafiles import ARCHIVES, ESSENTIAL, INVERSES
from lidkit.io.datadir.kaldi_rules import refusals
from lidkit.io.datadir.wavscp import files_read, parse_entry
from lidkit.io.tables import read_table, where

log = logging.getLogger(__name__)

_DURATION_TOLERANCE = 0.51  # seconds; a segment that outlasts its recording is clipped by up to 0.5


def validate(folder: Path, needs: Collection[str] = (), speaker_order: bool = True) -> tuple[DataDir, list[str]]:
    """A directory as it stands, and its faults, one of each kind. A line that cannot be read is raised."""
    present = datafiles.table_names(folder) if folder.is_dir() else []
    tables, master = load_tables(folder, [*needs, *present])
    data = DataDir.from_tables(tables, folder)
    faults = [disagreement(folder, tables, master, name) for name in tables]
    faults += refusals(data, folder, speaker_order)
    for name in sorted(INVERSES.keys() & present):
        expected = datafiles.invert(tables.get(INVERSES[name], {}))
        if _members(read_table(folder / name)) != _members(expected):
            faults.append(f"{folder / name} is not the inverse of {INVERSES[name]}")
    if key := _wrong_duration(tables):
        faults.append(f"{where(folder / 'utt2dur', key)}: segments gives {key} another length")
    _note_oddities(data, folder)
    return data, [fault for fault in faults if fault]


def _note_oddities(data: DataDir, folder: Path) -> None:
    """What may be meant, and what no repair could settle."""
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
