"""Kaldi data directories: a set of utterances, with their audio, speakers and languages."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lidkit.errors import LidkitError, some
from lidkit.features import augment
from lidkit.io.datadir import datafiles
from lidkit.io.datadir.datafiles import ARCHIVES, BY_RECORDING, BY_SPEAKER, ESSENTIAL, INVERSES, LABELS, Segment
from lidkit.io.files import write_text
from lidkit.io.tables import format_table, read_labels, where

__all__ = ["DataDir", "Segment"]
log = logging.getLogger(__name__)

Tables = dict[str, dict[str, Any]]  # by file name


@dataclass
class DataDir:
    """The tables of a data directory. `utt2spk` lists the utterances, and an absent table is empty."""

    utt2spk: dict[str, str]
    utt2lang: dict[str, str] = field(default_factory=dict)
    wav: dict[str, str] = field(default_factory=dict)
    segments: dict[str, Segment] = field(default_factory=dict)
    extra: dict[str, dict[str, str]] = field(default_factory=dict)  # other tables by utterance: feats.scp
    related: dict[str, dict[str, str]] = field(default_factory=dict)  # by speaker or recording: spk2gender
    path: Path | None = field(default=None, compare=False)  # where it was read from, for messages

    @classmethod
    def read(cls, path: Path | str, needs: Collection[str] = ("wav.scp", "utt2lang")) -> DataDir:
        """Read and check a directory. `needs` are the files that it must have.

        Any other table that does not fit the utterances is left out, unless it holds audio or labels.
        """
        folder = Path(path)
        tables, master = load_tables(folder, needs)
        remedy = f"Correct it, or keep what is complete with: utils/fix_data_dir.py {shlex.quote(str(folder))}"
        for name in list(tables):
            if fault := disagreement(folder, tables, master, name):
                if name in ESSENTIAL or name in needs:
                    raise LidkitError(f"{fault}. {remedy}")
                log.info("ignoring %s, which is out of date", folder / name)
                del tables[name]
        return cls.from_tables(tables, folder)._select(sorted(tables["utt2spk"]))

    @classmethod
    def from_tables(cls, tables: Tables, path: Path | None = None) -> DataDir:
        """Make a directory from its tables, given by file name, without checking them."""
        others = dict(tables)
        main = [others.pop(name, {}) for name in ("utt2spk", "utt2lang", "wav.scp", "segments")]
        related = {name: others.pop(name) for name in (*BY_SPEAKER, *BY_RECORDING) if name in others}
        return cls(main[0], main[1], main[2], main[3], others, related, path)

    def tables(self) -> Tables:
        """Every table that has a line, by file name."""
        tables: Tables = {"utt2spk": self.utt2spk, "utt2lang": self.utt2lang, "wav.scp": self.wav}
        tables.update({"segments": self.segments}, **self.extra, **self.related)
        return {name: table for name, table in tables.items() if table}

    def texts(self, folder: Path) -> dict[str, str]:
        """The files that `write` would leave in `folder`, by name."""
        tables = {"utt2spk": {}, **self.tables(), "spk2utt": datafiles.invert(self.utt2spk)}
        if self.utt2lang and (folder / "lang2utt").exists():
            tables["lang2utt"] = datafiles.invert(self.utt2lang)
        for name in tables.keys() & LABELS:
            if bad := [label for label in set(tables[name].values()) if label.split() != [label]]:
                raise LidkitError(f"{folder / name}: {min(bad)!r} cannot be a label. A label is one word.")
        return {name: format_table(table, folder / name) for name, table in tables.items()}

    def write(self, path: Path | str) -> None:
        """Write the tables and spk2utt, and remove the tables of whatever data was there before."""
        folder = Path(path)
        texts = self.texts(folder)
        for name, text in texts.items():
            write_text(folder / name, text)
        for name in datafiles.table_names(folder):
            if name not in texts:
                (folder / name).unlink()

    def summary(self) -> str:
        """The counts as text, such as '120 utterances, 14 speakers, 3 languages'."""
        counts = {
            "utterance": len(self.utt2spk),
            "speaker": len(set(self.utt2spk.values())),
            "language": len(set(self.utt2lang.values())),
        }
        return ", ".join(f"{count} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items() if count)

    def segment(self, utterance: str) -> Segment:
        """Where an utterance lies. Without a segments file, it is the whole recording of the same name.

        A perturbed copy lies in its original's recording, which is then decoded once for all of them.
        """
        if self.segments:
            return self.segments[utterance]
        original = self.original(utterance)
        return Segment(original if original in self.wav else utterance)

    def original(self, utterance: str) -> str:
        """The utterance itself, or the one that it is a perturbed copy of: a@noise is a copy of a."""
        kind = self.extra.get("utt2perturbation", {}).get(utterance, augment.NONE)
        return utterance[: -len(kind) - 1] if kind != augment.NONE and utterance.endswith(kind) else utterance

    def subset(self, utterances: Iterable[str]) -> DataDir:
        """Return the data of these utterances alone, sorted, with their speakers and recordings."""
        kept = sorted(dict.fromkeys(utterances))
        if unknown := [utterance for utterance in kept if utterance not in self.utt2spk]:
            raise LidkitError(f"{self.path or 'the data'} has no utterance {some(unknown)}.")
        return self._select(kept)

    def _select(self, kept: list[str]) -> DataDir:
        recordings = sorted({self.segments[key].recording for key in kept}) if self.segments else kept
        speakers = sorted({self.utt2spk[key] for key in kept}) if self.related else []
        tables = {}
        for name, table in self.tables().items():
            keys = speakers if name in BY_SPEAKER else recordings if name in BY_RECORDING else kept
            whole = len(table) == len(keys) and list(table) == keys
            tables[name] = dict(table) if whole else {key: table[key] for key in keys if key in table}
        return self.from_tables(tables, self.path)

    @classmethod
    def combine(cls, dirs: Iterable[DataDir]) -> DataDir:
        """Join directories, keeping the tables that all of them have. An id must mean the same in each."""
        parts = [data for data in dirs if data.utt2spk]
        if any(data.segments for data in parts):
            parts = [replace(data, segments={key: data.segment(key) for key in data.utt2spk}) for data in parts]
        merged: Tables = {name: {} for data in parts for name in data.tables()}
        for number, data in enumerate(parts, 1):
            source = data.path or f"set {number}"
            if "utt2lang" in merged and not data.utt2lang:
                raise LidkitError(f"{source} has no utt2lang, and the others would lose theirs. Add one.")
            for name, table in data.tables().items():
                for key, value in table.items():
                    if (earlier := merged[name].setdefault(key, value)) != value:
                        raise LidkitError(
                            f"{source}: {name} has '{value}' for {key}, but an earlier directory has '{earlier}'. "
                            "Give each directory ids of its own."
                        )
        if partial := {name for data in parts for name in merged.keys() - data.tables().keys()}:
            log.warning("leaving out %s, which not every directory has", ", ".join(sorted(partial)))
        combined = cls.from_tables({name: merged[name] for name in sorted(merged.keys() - partial)})
        return combined._select(sorted(combined.utt2spk))


def load_tables(folder: Path, needs: Collection[str] = (), repeats: bool = False) -> tuple[Tables, str]:
    """The tables of a directory, not yet compared, and the name of the one that lists the utterances."""
    if not folder.is_dir():
        raise LidkitError(f"{folder} is not a folder. Expected a data directory, with wav.scp and utt2lang.")
    if absent := [name for name in needs if not (folder / name).exists()]:
        raise LidkitError(f"{folder} has no {' and no '.join(absent)}, which this step needs.")
    tables: Tables = {}
    for name in sorted({*datafiles.table_names(folder), *needs} - INVERSES.keys()):
        try:
            tables[name] = datafiles.load(folder / name, repeats)
        except LidkitError as error:
            if name in ESSENTIAL or name in needs:
                raise
            log.warning("ignoring %s", error)
    for name in tables.keys() & LABELS:
        tables[name] = _inherited(tables[name], tables)
    listings = ("utt2spk", "segments", "wav.scp", *ARCHIVES, *needs, "utt2lang")
    master = next((name for name in listings if name in tables), None)
    if master is None:
        raise LidkitError(f"{folder} is not a data directory: it has no utt2spk, wav.scp or feats.scp.")
    if not tables[master]:
        raise LidkitError(f"{folder / master} is empty. Run the step that prepares it again.")
    if master != "utt2spk":
        tables["utt2spk"] = _speakers(folder, tables[master])
    return tables, master


def utterance_labels(path: Path) -> dict[str, str]:
    """A lone table of labels, such as the utt2lang that scores are held against, by utterance."""
    segments = path.with_name("segments")
    return _inherited(read_labels(path), {"segments": datafiles.load(segments)} if segments.is_file() else {})


def _inherited(labels: dict[str, str], tables: Tables) -> dict[str, str]:
    """A table of labels by utterance, where some or all were given by recording, as in the ADI17 corpus."""
    segments = tables.get("segments")
    if not (segments and (others := labels.keys() - segments.keys())):
        return labels
    recordings = others & {*tables.get("wav.scp", ()), *(segment.recording for segment in segments.values())}
    inherited = {key: labels[segment.recording] for key, segment in segments.items() if segment.recording in recordings}
    return inherited | {key: label for key, label in labels.items() if key not in recordings}


def _speakers(folder: Path, utterances: Iterable[str]) -> dict[str, str]:
    """The utt2spk of a directory that lacks one: from spk2utt, or else with a speaker for each utterance."""
    spk2utt = datafiles.load(folder / "spk2utt") if (folder / "spk2utt").exists() else {}
    known = {utterance: speaker for speaker, line in spk2utt.items() for utterance in line.split()}
    speakers = {utterance: known.get(utterance, utterance) for utterance in utterances}
    if not speakers.keys() <= known.keys():
        log.warning("%s has no utt2spk: each utterance counts as a speaker of its own", folder)
    return speakers


def disagreement(folder: Path, tables: Tables, master: str, name: str) -> str | None:
    """Say how one table fails to fit the utterances of `master`, if it does."""
    table, utterances = tables[name], tables[master]
    if name in BY_SPEAKER:  # spare speakers and recordings do no harm
        for utterance, speaker in tables["utt2spk"].items():
            if speaker not in table:
                return f"{where(folder / master, utterance)}: speaker {speaker} is not in {name}"
    elif name in BY_RECORDING and "segments" in tables:
        for utterance, segment in tables["segments"].items():
            if segment.recording not in table:
                return f"{where(folder / 'segments', utterance)}: recording {segment.recording} is not in {name}"
    elif list(table) != list(utterances):  # they are usually alike, which is much quicker to see than each key
        if missing := [key for key in utterances if key not in table]:
            return f"{folder / name} has no line for {some(missing)} (see {where(folder / master, missing[0])})"
        if len(table) > len(utterances):
            unknown = [key for key in table if key not in utterances]
            return f"{where(folder / name, unknown[0])}: {master} has no line for {some(unknown)}"
    return None
