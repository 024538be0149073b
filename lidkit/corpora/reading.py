"""Labelled data in any form: a folder of languages, a manifest, or a Kaldi data directory."""

import logging
from collections.abc import Collection
from pathlib import Path

from lidkit.corpora.clips import PARTS, Clip, as_data_dir, staging_parts
from lidkit.corpora.folders import read_folder
from lidkit.corpora.manifest import read_manifest
from lidkit.errors import LidkitError
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import copy_notes
from lidkit.io.datadir.wavscp import anchored

log = logging.getLogger(__name__)


def read_data(path: Path, needs: Collection[str] = ("utt2lang",)) -> DataDir:
    """The utterances of DATA. A data directory keeps its ids, and must have the files in `needs`.

    Unless they include utt2lang, a manifest needs no labels either.
    """
    if is_data_dir(path):
        return read_data_dir(path, needs)
    return as_data_dir([clip for clips in read_clips(path, "utt2lang" in needs).values() for clip in clips], path)


def is_data_dir(path: Path) -> bool:
    return any((path / name).is_file() for name in ("utt2lang", "utt2spk", "wav.scp"))


def read_clips(path: Path, labelled: bool = True) -> dict[str, list[Clip]]:
    """The clips of a folder or a manifest, as `all` or in the folder's own sets."""
    return read_folder(path) if path.is_dir() else {"all": read_manifest(path, labelled)}


def read_data_dir(folder: Path, needs: Collection[str] = ("utt2lang",)) -> DataDir:
    """A directory's labels and any audio, with paths that hold from every folder. Its features are left behind."""
    data = DataDir.read(folder, needs)
    data.wav = {recording: anchored(entry) for recording, entry in data.wav.items()}
    data.extra = {name: table for name, table in data.extra.items() if name == "utt2condition"}
    return data


def copy_data_dir(folder: Path, out: Path) -> None:
    """Write OUT/all from a data directory."""
    if folder.resolve() in [(out / part).resolve() for part in PARTS]:
        raise LidkitError(f"{folder} would be overwritten. Keep your own directories elsewhere.")
    data = read_data_dir(folder)
    with staging_parts(out, ["all"]) as staged:
        data.write(staged / "all")
        copy_notes([folder], staged / "all")
    log.info(f"{out / 'all'}: {data.summary()}")


def speakers_unknown(data: DataDir) -> bool:
    """Whether the directory is marked so, or its speakers are only its utterances or recordings over again."""
    if data.path and (data.path / "speakers_unknown").exists():
        return True
    return len(data.utt2spk) > 1 and all(who in (key, data.segment(key).recording) for key, who in data.utt2spk.items())
