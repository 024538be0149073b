"""What every command-line script shares: its parser, its notices and the way it fails."""

import argparse
import gc
import logging
import os
import signal
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from lidkit import notices
from lidkit.errors import LidkitError


class _Help(argparse.RawDescriptionHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str:
        has_default = action.option_strings and action.default not in (None, "", [], argparse.SUPPRESS)
        return (action.help or "") + (" (default: %(default)s)" if has_default and action.nargs != 0 else "")


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser whose help is the script's docstring, example included, with the real defaults."""
    return argparse.ArgumentParser(description=description, formatter_class=_Help, allow_abbrev=False)


def boolean(text: str) -> bool:
    """Kaldi's spelling of a switch, as an argument type."""
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
    return text.lower() == "true"


def positive(text: str) -> int:
    """A count of one or more, as an argument type."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def size(text: str) -> int | None:
    """A count, or None for `auto`, as an argument type."""
    return None if text.lower() == "auto" else positive(text)


def describe(error: Exception) -> str:
    """One line for a fault of the input or of the machine."""
    if isinstance(error, MemoryError):
        return f"out of memory: use fewer jobs at once or a smaller model. {error}".strip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _first_to_say(text: str, folder: Path) -> bool:
    """Whether this script is the first to say `text`. Scripts that run side by side mark what they say in `folder`."""
    try:
        (folder / f"said.{zlib.crc32(text.encode(errors='replace'))}").touch(exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def run(main: Callable[[], int | None]) -> NoReturn:
    """Call a script's main function. Notices logged under 'lidkit' and faults go to standard error."""
    name = Path(sys.argv[0]).name
    gc.set_threshold(10_000)  # imports and tables make many objects and few cycles: looking often finds nothing
    logging.basicConfig(format=f"{name}: %(message)s")
    if said := os.environ.pop("LIDKIT_SAID", ""):
        logging.root.handlers[0].addFilter(lambda record: _first_to_say(f"{name} {record.getMessage()}", Path(said)))
    logging.getLogger("lidkit").setLevel(logging.INFO)
    # Unwind on TERM as on Ctrl-C, so that temporary files go and jobs are cancelled.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with notices.counted():
            sys.exit(main())
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (LidkitError, OSError, MemoryError, argparse.ArgumentTypeError) as error:
        logging.error("error: %s", describe(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # nor is there reason to look on the way out
