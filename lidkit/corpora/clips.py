"""What a preparation script lists, and how the list becomes a prepared corpus.

That is a folder with the data directory `all`, or with `train`, `test` and perhaps `dev`, which are its parts.
"""

import logging
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from lidkit.errors import LidkitError, some
from lidkit.io import files, kaldi, owned
from lidkit.io.datadir import DataDir, Segment
from lidkit.io.datadir.datafiles import out_of_speaker_order
from lidkit.io.datadir.wavscp import wav_entry
from lidkit.io.tables import read_list

log = logging.getLogger(__name__)

# White space and ASCII signs, control characters, and the bytes of a file name that is not UTF-8.
_UNSAFE_IN_ID = re.compile(r"\s|[^\w./\-\xa0-\ud7ff\ue000-\U0010ffff]")
PARTS = ("all", "train", "dev", "test")
RECORD = ".parts"  # so that another directory in the folder is never mistaken for a part of this corpus
_FIRST_RELEASE = (
    "wav.scp segments utt2spk spk2utt utt2lang utt2condition utt2perturbation targets synthetic speakers_unknown"
)


class Clip(NamedTuple):
    """A labelled audio file, or one channel or stretch of it."""

    name: str  # any text that tells this file from the corpus's others; ids are made from it
    path: Path
    language: str
    speaker: str | None = None  # None where the corpus does not say
    channel: int | None = None  # counts from 1
    start: float = 0.0
    end: float | None = None
    condition: str | None = None  # a test segment's nominal duration: 3s, 10s or 30s

    @property
    def recording(self) -> str:
        return _as_id(self.name) + (f"+ch{self.channel}" if self.channel else "")

    @property
    def is_cut(self) -> bool:
        return self.start > 0 or self.end is not None

    @property
    def utterance(self) -> str:
        return self.recording + (f"+{self.start}-{self.end or 'end'}" if self.is_cut else "")


def _as_id(name: str) -> str:
    """Escape as in a URL, so that different names keep different ids: 'a b.wav' is 'a%20b.wav'."""
    return _UNSAFE_IN_ID.sub(lambda sign: "".join(f"%{byte:02X}" for byte in os.fsencode(sign[0])), name)


def as_word(name: str) -> str:
    """A language or speaker as one word, with accents composed: 'Swiss German' is 'Swiss_German'."""
    return "_".join(unicodedata.normalize("NFC", name).split())


def write_corpus(
    out: Path, parts: Mapping[str, Sequence[Clip]], targets: Collection[str] = (), synthetic: bool = False
) -> None:
    """Write OUT/all, or OUT/train, OUT/test and perhaps OUT/dev.

    Nothing is written unless every part is sound. Without `targets`, every language is a target.
    """
    _check_labels(clip for clips in parts.values() for clip in clips)
    tables = {part: _tables(clips, out / part) for part, clips in parts.items()}
    with staging_parts(out, parts) as staged:
        for part, clips in parts.items():
            if targets and part in ("all", "train"):
                files.write_text(staged / part / "targets", "".join(f"{language}\n" for language in sorted(targets)))
            if synthetic:
                files.write_text(staged / part / "synthetic", "")
            _write(staged / part, tables[part], clips)
    for part, clips in parts.items():
        _announce(out / part, tables[part], clips)


def write_data_dir(folder: Path, clips: Sequence[Clip]) -> None:
    data = as_data_dir(clips, folder)
    with owned.staging(folder) as staged:
        _write(staged, data, clips)
    _announce(folder, data, clips)


def as_data_dir(clips: Sequence[Clip], name: Path) -> DataDir:
    """The data directory of these clips, in memory. `name` is for messages."""
    _check_labels(clips)
    return _tables(clips, name)


def _check_labels(clips: Iterable[Clip]) -> None:
    seen: dict[str, str] = {}
    for label in sorted(map(as_word, {clip.language for clip in clips})):
        if (other := seen.setdefault(label.casefold(), label)) != label:
            raise LidkitError(f"the languages '{other}' and '{label}' differ only in case. Rename one of them.")


def _tables(clips: Sequence[Clip], folder: Path) -> DataDir:
    if not clips:
        raise LidkitError(f"found no audio for {folder}. See --help for the layout that is expected.")
    data = DataDir(utt2spk={})
    any_cut = any(clip.is_cut for clip in clips)
    first: dict[str, Clip] = {}
    for clip in clips:
        utterance, recording = clip.utterance, clip.recording
        if (other := first.setdefault(utterance, clip)) != clip:
            raise LidkitError(
                f"'{clip.name}' is listed twice, as {other.path} ({other.language}) and as {clip.path} "
                f"({clip.language}). Remove one of them."
            )
        data.wav[recording] = wav_entry(clip.path.absolute(), clip.channel)
        data.utt2lang[utterance] = as_word(clip.language)
        data.utt2spk[utterance] = _as_id(as_word(clip.speaker) if clip.speaker else clip.name)
        if any_cut:
            data.segments[utterance] = Segment(recording, clip.start, clip.end)
        if clip.condition:
            data.extra.setdefault("utt2condition", {})[utterance] = clip.condition
    # Kaldi's scripts need ids that sort by speaker. Those that begin with it and do, such as NIST's, stay as they are.
    if out_of_speaker_order(data.utt2spk) or not all(key.startswith(name) for key, name in data.utt2spk.items()):
        data = kaldi.with_speakers_first(data)
    return kaldi.with_ends(data)


def _write(folder: Path, data: DataDir, clips: Sequence[Clip]) -> None:
    data.write(folder)
    if not all(clip.speaker for clip in clips):
        files.write_text(folder / "speakers_unknown", "")


def _announce(folder: Path, data: DataDir, clips: Sequence[Clip]) -> None:
    languages = sorted(set(data.utt2lang.values()))
    speakers = len(set(data.utt2spk.values())) if all(clip.speaker for clip in clips) else "unknown"
    log.info(f"{folder}: {len(data.utt2spk)} utterances, {speakers} speakers, languages {some(languages)}")


def prepared_parts(folder: Path) -> dict[str, Path]:
    recorded = read_list(folder / RECORD) if (folder / RECORD).exists() else PARTS
    return {part: folder / part for part in PARTS if part in recorded and (folder / part / "utt2spk").exists()}


def adopt_parts(folder: Path, parts: Collection[str], *others: str) -> None:
    """Count as lidkit's own the tables that 1.0.0 wrote in these data directories, and the other files named."""
    tables = [f"{part}/{name}" for part in parts for name in _FIRST_RELEASE.split()]
    owned.adopt(folder, [name for name in (*tables, *others) if (folder / name).is_file()])


@contextmanager
def staging_parts(out: Path, parts: Collection[str]) -> Iterator[Path]:
    """Yields a folder to write these parts in. They then replace the corpus that lidkit last prepared in `out`."""
    if (out / RECORD).exists():
        adopt_parts(out, prepared_parts(out))
    with owned.staging(out) as staged:
        yield staged
    files.write_text(out / RECORD, " ".join(sorted(parts)) + "\n")
    for stale in set(PARTS) - set(parts):
        with suppress(OSError):  # it is absent, or holds the user's files
            (out / stale).rmdir()
