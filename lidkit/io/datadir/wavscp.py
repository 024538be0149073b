"""The values of wav.scp: writing one for any file, and recognising those that need no shell."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

_TO_WAV = ["python3", "-m", "lidkit.io.to_wav"]
_SPH2PIPE = re.compile(r"(?: -f (?:wav|rif)| -p| -c [12])*")
# Words that mean the same to the shell as to shlex: no expansion, redirection or second command.
_LITERAL = re.compile(r"""(?:[^'"\\$`|&;<>()*?\[\]{}~#]|'[^']*'|"[^"\\$`]*"|\\.)*""")


class FileEntry(NamedTuple):
    """A file that an entry reads, or one channel of it."""

    path: Path
    channel: int | None = None
    either_side: bool = False  # as for sph2pipe, a mono file stands for whichever channel is asked for
    offset: int = 0  # of a WAV file within a Kaldi archive


def wav_entry(path: Path | str, channel: int | None = None, rate: int | None = None) -> str:
    """The wav.scp value that reads a file, or one channel of it, counted from 1, perhaps as mono at a `rate`.

    It is the absolute path where that is enough. Otherwise it is a quoted command, which Kaldi can run too.
    """
    file = Path(path).absolute()
    name = str(file) if str(file).isprintable() else file.as_uri()
    options = ([] if channel is None else ["--channel", str(channel)]) + (["--rate", str(rate)] if rate else [])
    if not options and name == str(file) and not re.search(r"\||(:\d+|[ \]])$", name):
        return name
    return f"{shlex.join([*_TO_WAV, *options, name])} |"


def named_file(name: str) -> Path:
    """A path, or a file: URL, which is how a name with a line break or stray bytes fits in a table."""
    return Path(os.fsdecode(unquote_to_bytes(name[7:])) if name.startswith("file:///") else name)


def parse_entry(entry: str | Path) -> FileEntry | None:
    """What an entry reads, or None for a command that has to be run."""
    if isinstance(entry, Path):
        return FileEntry(entry)
    if not entry.endswith("|"):
        archive, _, offset = entry.rpartition(":")
        if offset.isdecimal() and Path(archive).is_file():
            return FileEntry(Path(archive), offset=int(offset))
        return FileEntry(Path(os.path.expanduser(entry)))  # noqa: PTH111 (safe for a name like ~a.wav)
    words = shlex.split(entry[:-1]) if _LITERAL.fullmatch(entry[:-1]) else []
    if len(words) < 2 or words[-1].startswith("-"):
        return None
    *command, name = words
    if command == _TO_WAV:
        return FileEntry(named_file(name))
    if command[:-1] == [*_TO_WAV, "--channel"] and command[-1].isdecimal():
        return FileEntry(named_file(name), int(command[-1]))
    if Path(command[0]).name == "sph2pipe" and _SPH2PIPE.fullmatch(" ".join(["", *command[1:]])):
        channel = int(command[command.index("-c") + 1]) if "-c" in command else None
        return FileEntry(Path(name), channel, either_side=True)
    return None


def files_read(entry: str | Path) -> list[Path]:
    """The existing files that an entry reads. For a command, these are its words that name files."""
    if source := parse_entry(entry):
        names = [str(source.path)]
    else:
        lexer = shlex.shlex(str(entry), posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            names = list(dict.fromkeys(lexer))
        except ValueError:  # an open quote, which the shell will report
            names = []
    return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113 (any word is safe)


def anchored(entry: str) -> str:
    """The entry with the files that it names from here made absolute, so that jobs find them from anywhere."""
    if entry.startswith("/") and not entry.endswith("|"):
        return entry
    for path in files_read(entry):
        if not path.is_absolute() and not entry.endswith("|"):
            return f"{Path.cwd()}/{entry}"
        if not path.is_absolute():  # quoted and bare words both take a quoted prefix
            word = rf"(?<!\S)(?=['\"]?(?:\./)?{re.escape(str(path))}['\"]?(?:[\s|]|$))"
            entry = re.sub(word, lambda _: shlex.quote(f"{Path.cwd()}/"), entry)
    return entry
