"""Finding files in folders as people keep them: any case, links, strays among the audio, and Common Voice's tables."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from lidkit.corpora.clips import Clip, as_word
from lidkit.errors import LidkitError, some
from lidkit.io import files
from lidkit.io.audio.suffixes import AUDIO_SUFFIXES

log = logging.getLogger(__name__)

_SETS = {"train": "train training", "dev": "dev devel development val valid validation", "test": "test testing eval"}
_SETS = {name: part for part, names in _SETS.items() for name in names.split()}
_CONTAINER = re.compile(
    r"((wave?|audio|clip|sound|sample|recording|segment|utterance|speaker|file)s?|flac|mp3|ogg|opus|sph|data|speech|raw)"
    r"([ _-]?(files|\d+k(hz)?))?|wav(8|16|48)|\d+k(hz)?",
    re.IGNORECASE,
)


def _is_hidden(name: str) -> bool:
    """Whether a name is the system's, such as macOS's ._clip.wav or a file server's own folders."""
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


def read_folder(corpus: Path) -> dict[str, list[Clip]]:
    """The clips of CORPUS/<language>/[<speaker>/]<file>, by part. One speaker name is one person throughout.

    The part is `all`; or `train`, `test` and perhaps `dev`, where the languages have such folders.
    """
    layout = f"{corpus}/<language>/[<speaker>/]<file>"
    paths = {path.parts[len(corpus.parts) :]: path for path in audio_files(corpus)}
    below: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts, path in paths.items():
        if len(parts) == 1:
            raise LidkitError(f"{path} is in no language's folder. Move it: the layout is {layout}.")
        for depth in range(len(parts) - 1):
            below[parts[:depth]].add(parts[depth])
    if not paths:
        raise LidkitError(f"{corpus} holds no audio. The layout is {layout}.")
    if sets := sorted(name for name in below[()] if _set_of(name) and name.lower() != "val"):  # Valencian
        raise LidkitError(
            f"{corpus / sets[0]} is named as a set, not as a language: the layout is {layout}. "
            "To keep your sets, run local/prepare_corpus.py on each, and pass the results to run.sh as "
            "--train and --test."
        )
    if empty := {folder.name for folder in subfolders(corpus)} - below[()]:
        log.warning(f"{corpus}: no audio in {some(sorted(empty))}")

    sorting = {parts for parts, names in below.items() if parts and _only_sorts(corpus.joinpath(*parts), names)}
    tables = [corpus / language / "validated.tsv" for language in below[()] if below.get((language,)) == {"clips"}]
    listed = {clip.path: clip.speaker for table in tables if table.is_file() for clip in read_common_voice(table)}
    found: dict[str, list[Clip]] = defaultdict(list)
    for parts, path in paths.items():
        depth, part = 1, None
        while depth < len(parts) - 1 and parts[:depth] in sorting:
            depth, part = depth + 1, part or _set_of(parts[depth])
        speaker = as_word(parts[depth]).casefold() if depth < len(parts) - 1 else listed.get(path)
        found[part or "all"].append(Clip("/".join(parts), path, parts[0], speaker))
    if "all" not in found and {"train", "test"} <= found.keys():
        return found
    return {"all": [clip for clips in found.values() for clip in clips]}


def _set_of(folder: str) -> str | None:
    """The set that a name such as Validation or train-clean-100 stands for."""
    return _SETS.get(re.split(r"[\W_\d]", folder.lower())[0].removesuffix("set"))


def _only_sorts(folder: Path, names: set[str]) -> bool:
    """Whether the subfolders, such as wav or train, are not speakers. Among other names, Dev and Val are people."""
    others = {name for name in names if not (_set_of(name) or _CONTAINER.fullmatch(name))}
    if others and {"train", "test"} <= set(map(_set_of, names)):
        raise LidkitError(f"{folder} holds sets, and beside them {some(sorted(others))}. Move these into a set.")
    return not others


def read_common_voice(table: Path) -> list[Clip]:
    """The clips in a table of Common Voice. Columns go by name, and quotation marks in a sentence mean nothing."""
    header, *lines = files.read_text(table).split("\n")
    columns = header.lower().split("\t")
    if not {"client_id", "path"} <= set(columns):
        raise LidkitError(f"{table}, line 1: expected a tab-separated header with client_id and path")
    speaker, path = columns.index("client_id"), columns.index("path")
    clips = []
    for number, line in enumerate(lines, 2):
        if not line.strip():
            continue
        cells = line.split("\t")
        if len(cells) <= max(speaker, path):
            raise LidkitError(f"{table}, line {number}: too few columns. Unpack the table again.")
        locale = table.parent
        name = f"{locale.name}/{cells[path]}"
        clips.append(Clip(name, locale / "clips" / cells[path], locale.name, cells[speaker]))
    return clips
