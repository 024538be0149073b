"""Reading the output of a command, as Kaldi's entries that end in | ask."""

import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import cast

from lidkit.errors import LidkitError

# An early part of a pipeline ends so when a later part, such as `sox ... trim`, has read all that it wants.
_CUT_SHORT = 128 + signal.SIGPIPE


@contextmanager
def open_pipe(entry: str) -> Iterator[BufferedReader]:
    """The output of 'command |'. If the command fails, that is the error, whatever its output led to."""
    command = ["bash", "-o", "pipefail", "-c", entry.removesuffix("|")]
    with (
        tempfile.TemporaryFile() as messages,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages) as child,
    ):
        output = cast(BufferedReader, child.stdout)

        def check() -> None:
            if (status := child.wait()) not in (0, _CUT_SHORT):
                messages.seek(max(messages.seek(0, 2) - 500, 0))
                said = " ".join(messages.read().decode(errors="replace").split()) or "no message"
                ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
                raise LidkitError(f"the command {ending}: {said}") from None

        try:
            yield output
            while output.read(1 << 16):
                pass
        except (LidkitError, ValueError):
            if not output.peek(1):
                check()
            raise
        else:
            check()
        finally:
            child.kill()
