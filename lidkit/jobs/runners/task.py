"""What a task has under every runner: its shell's settings, and its log, which has the form of Kaldi's."""

import os
import time
from pathlib import Path

from lidkit.jobs.runners.request import Request

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# A cluster's job script fills these in with Bash's expansions.
HEADER = "# {command}\n# Started at {date} on {host}\n#\n"
SIGNAL = "; signal {number}"
FOOTER = (
    "# Accounting: time={seconds} threads={threads}\n"
    "# Ended (code {code}{signal}) at {date}, elapsed time {seconds} seconds\n"
)
_DATE = "%a %b %e %H:%M:%S %Z %Y"


def shell_settings(request: Request) -> str:
    """Bash source to go before the command. With the trap, the shell waits while a command tidies up after TERM."""
    limits = " ".join(f"{variable}={request.threads}" for variable in THREAD_VARIABLES)
    return f"trap 'exit 143' TERM; export {limits}; set -o pipefail"


def begin_log(request: Request, task: int) -> float:
    """Start the log, and send this process's output to it. Returns the time."""
    header = HEADER.format(command=request.command_of(task), date=time.strftime(_DATE), host=os.uname().nodename)
    request.log(task).write_bytes(os.fsencode(header))
    with request.log(task).open("ab") as output, Path(os.devnull).open("rb") as nothing:
        for number, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), number)
    return time.monotonic()


def end_log(request: Request, task: int, code: int, began: float) -> None:
    seconds, signal = round(time.monotonic() - began), SIGNAL.format(number=code - 128) * (128 < code <= 192)
    footer = FOOTER.format(
        seconds=seconds, threads=request.threads, code=code, signal=signal, date=time.strftime(_DATE)
    )
    with request.log(task).open("a+b") as log:
        unfinished = log.tell() > 0 and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n"
        log.write(b"\n" * unfinished + footer.encode())
