"""Finding files in folders as people keep them: any case, links, and strays among the audio."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from lidkit.corpora.clips import Clip, as_word
from lidkit.errors import LidkitError, some
from lidkit.io.audio.suffixes import AUDIO_SUFFIXES

log = logging.getLogger(__name__)


def _is_hidden(name: str) -> bool:
    """Such as the ._clip.wav that macOS puts beside clip.wav, and the folders that file servers add."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found")


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_hidden(path.name))


def choose_languages(corpus: Path, contents: Sequence[str], wanted: Sequence[str] | None) -> list[Path]:
    """The folders of the wanted languages, or of all. A language's folder has one of `contents` in it."""
    folders = [folder for folder in subfolders(corpus) if any((folder / name).is_dir() for name in contents)]
    if not folders:
        raise LidkitError(f"{corpus} has no folder <language>/{contents[0]}. Name the folder above the languages.")
    known = [folder.name for folder in folders]
    if lacking := sorted(set(wanted or ()) - set(known)):
        raise LidkitError(f"{corpus} has no language {some(lacking)}. It has {' '.join(known)}.")
    return [folder for folder in folders if not wanted or folder.name in wanted]


def walk(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file below a folder, in order of name. Links are followed, unless they lead back up."""
    real = folder.resolve()
    if real in _above:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if not entry.is_dir():
            yield folder / entry.name
        elif not _is_hidden(entry.name):
            yield from walk(folder / entry.name, _above | {real})


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES and not _is_hidden(path.name)


def audio_files(folder: Path) -> list[Path]:
    """The audio files below a folder, known by their extensions. The others are counted in a notice."""
    found = []
    strays: Counter[str] = Counter()
    for path in walk(folder):
        if is_audio(path):
            found.append(path)
        else:
            strays["hidden" if _is_hidden(path.name) else path.suffix.lower() or "without extension"] += 1
    if strays:
        kinds = some(f"{count} {kind}" for kind, count in strays.most_common())
        log.info(f"{folder}: skipped files that are not audio: {kinds}")
    return found


def read_folder(corpus: Path) -> list[Clip]:
    """The clips of CORPUS/<language>/[<speaker>/]<file>. One speaker name is one person throughout."""
    layout = f"{corpus}/<language>/[<speaker>/]<file>"
    clips = []
    for path in audio_files(corpus):
        parts = path.parts[len(corpus.parts) :]
        if len(parts) == 1:
            raise LidkitError(f"{path} is in no language's folder. Move it: the layout is {layout}.")
        if parts[0].lower() in ("train", "dev", "test"):
            raise LidkitError(
                f"{corpus / parts[0]} is named as a set, not as a language: the layout is {layout}. "
                "To keep your sets, run local/prepare_corpus.py on each, and pass the results to run.sh as "
                "--train and --test."
            )
        speaker = as_word(parts[1]).casefold() if len(parts) > 2 else None
        clips.append(Clip("/".join(parts), path, parts[0], speaker))
    if not clips:
        raise LidkitError(f"{corpus} holds no audio. The layout is {layout}.")
    if empty := {folder.name for folder in subfolders(corpus)} - {clip.language for clip in clips}:
        log.warning(f"{corpus}: no audio in {some(sorted(empty))}")
    return clips
