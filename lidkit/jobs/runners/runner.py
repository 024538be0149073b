"""What the three runners share: their command line, a task's shell and log as Kaldi has them, and failure reports."""

import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from lidkit.errors import LidkitError
from lidkit.jobs.runners.request import Request, parse

logger = logging.getLogger(__name__)

_USAGE = """
Arguments: [options] [JOB=1:N] LOG command...

Each task's number replaces JOB in the log's name and in the command, which Bash runs with pipefail.
The exit code is 0 if every task succeeds, 1 if not, and 2 on an interrupt.

  --mem SIZE          memory for each task, such as 1500M or 4G
  --num-threads N     cores for each task (default: 1)
  --gpu N             GPUs for each task (default: 0)
  --max-jobs-run N    most tasks at once
  --pick WHICH        all (default), or by the old logs: incomplete, or failed (and incomplete)
  --config FILE       on a cluster: how options become the scheduler's flags
  --filesystem-delay SECONDS
                      on a cluster: how long a file may take to reach another machine (default: 60)

docs/clusters.md has the details."""
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TAIL_LINES = 12
_MOST_REPORTS = 10
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Outcome(NamedTuple):
    """How a task ended."""

    task: int
    code: int | None  # as Bash gives it, 128 + N for signal N; None if the task left none
    reason: str = ""  # the scheduler's account, where it says more than the code


# Runs the given tasks and yields each outcome when it is known. It stops them all if it is closed early.
Executor = Callable[[Request, list[int]], Generator[Outcome, None, None]]


def launch(description: str | None, execute: Executor) -> int:
    """A runner's main function."""
    if sys.argv[1:2] in (["--help"], ["-h"]):
        print(description, _USAGE, sep="")
        return 0
    request = parse(sys.argv[1:])
    tasks, failed = _pick(request)
    for task in tasks:  # an old log must not pass for this run's
        log = request.log(task)
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(b"")
    for number in INTERRUPTS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, _interrupt)
    try:
        with closing(execute(request, tasks)) as outcomes:
            for outcome in outcomes:
                if outcome.code != 0:
                    failed += 1
                    if failed <= _MOST_REPORTS:
                        report(request, outcome, with_tail=failed == 1)
    except KeyboardInterrupt:
        logger.error("interrupted; stopped the tasks of %s", request.log("*"))
        return 2
    if failed and (len(request.tasks) > 1 or not tasks):
        logger.error("%d / %d failed, log is in %s", failed, len(request.tasks), request.log("*"))
    return 1 if failed else 0


def _interrupt(*_: object) -> None:
    for number in INTERRUPTS:  # a second Ctrl-C must not cut the cancelling short
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _pick(request: Request) -> tuple[list[int], int]:
    """The tasks that --pick asks for, and how many of the others had failed."""
    pick = request.options.get("pick", "all")
    if pick not in ("all", "failed", "incomplete"):
        raise LidkitError(f"--pick takes all, failed or incomplete, not {pick!r}.")
    tasks, failed = [], 0
    for task in request.tasks:
        ended = pick != "all" and re.search(r"^# Ended \(code (\d+).*\n\Z", _end_of(request.log(task)), re.M)
        if not ended or (pick == "failed" and ended[1] != "0"):
            tasks.append(task)
        elif ended[1] != "0":
            failed += 1
    return tasks, failed


def _end_of(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 4096))
        return file.read(4096).decode(errors="replace")
    return ""


def report(request: Request, outcome: Outcome, with_tail: bool) -> None:
    """Say that a task has failed, and the likely cause."""
    log = request.log(outcome.task)
    text = _end_of(log)
    output = re.sub(r"\A.*?\n# Started at [^\n]*\n#\n", "", text, flags=re.S)
    lines = [line for line in output.splitlines() if not line.startswith(("# Accounting: ", "# Ended ("))]
    tail = lines[-_TAIL_LINES:]
    message = f"task {outcome.task} " if request.identifier else "the task "
    message += f"failed: {outcome.reason or _ending(outcome.code)}."
    if _disk_is_full(log, "\n".join(tail)):
        message += " The disk is full, or over its quota: free some space and run again."
    elif not text:
        message += " Its log is empty: it may never have started, or its machine cannot write there."
    elif outcome.code == 128 + signal.SIGKILL and not outcome.reason:
        message += " It probably ran out of memory: raise --mem, or run fewer tasks at once."
    shown = "".join(f"\n    {line}" for line in tail) if with_tail else ""
    logger.error("%s Log: %s%s", message, log, shown)


def _ending(code: int | None) -> str:
    names = {128 + known.value: f"killed by signal {known.value} ({known.name})" for known in signal.Signals}
    return names.get(code or 0, f"exit code {code}")


def _disk_is_full(log: Path, tail: str) -> bool:
    if "No space left on device" in tail or "Disk quota exceeded" in tail:
        return True
    with suppress(OSError):  # on a full disk, the task's complaint may not have reached its log
        disk = os.statvfs(log.parent)
        return disk.f_blocks > 0 and disk.f_bavail == 0
    return False


def shell_settings(request: Request) -> str:
    """Bash source to go before the command. With the trap, the shell waits while a command tidies up after TERM."""
    limits = " ".join(f"{variable}={request.threads}" for variable in THREAD_VARIABLES)
    return f"trap 'exit 143' TERM; export {limits}; set -o pipefail"


def header(command: str, date: str, host: str) -> str:
    """The first lines of a task's log. For these and the footer, a cluster's job script gives Bash's expansions."""
    return f"# {command}\n# Started at {date} on {host}\n#\n"


def footer(code: str, date: str, seconds: int | str, threads: int) -> str:
    return (
        f"# Accounting: time={seconds} threads={threads}\n"
        f"# Ended (code {code}) at {date}, elapsed time {seconds} seconds\n"
    )
