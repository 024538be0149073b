"""A step's tasks as forks of the step itself, which spares each the start of Python and of its libraries.

They stand in for the local runner's tasks, with the same limits, logs and ends.
"""

import fcntl
import logging
import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Generator
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import NoReturn

from lidkit import script
from lidkit.jobs.runners import local
from lidkit.jobs.runners.request import Request
from lidkit.jobs.runners.runner import Outcome
from lidkit.jobs.runners.slots import claim
from lidkit.jobs.runners.task import THREAD_VARIABLES

MOST_OBJECTS = 600_000  # forks would inherit a large corpus's tables, and its long jobs gain nothing by a quick start


def is_local_runner(program: str) -> bool:
    """Whether this is utils/run.py or a copy of it. Any other runner must see every job."""
    path = shutil.which(program)
    return path is not None and Path(path).name == "run.py" and b"local.execute" in Path(path).read_bytes()


def can_run(request: Request) -> bool:
    # Threads, GPUs, torch and macOS's system libraries do not survive a fork.
    plain = request.threads == 1 and not int(request.options.get("gpu", 0)) and "torch" not in sys.modules
    return plain and sys.platform == "linux" and sys.getallocatedblocks() < MOST_OBJECTS


def execute(request: Request, tasks: list[int], work: Callable[[int], None]) -> Generator[Outcome, None, None]:
    """Call work(task) in a fork for each task. Those that run are stopped if this is closed early."""
    _use_one_thread()
    waiting, lanes = tasks[::-1], len(local.lanes(request, len(tasks)))
    running: dict[int, tuple[int, int, float]] = {}  # by process: its task, its lifeline and when it began

    def reap(options: int = 0) -> Outcome | None:
        process, status = os.waitpid(-1, options)
        if process not in running:
            return None
        task, lifeline, began = running.pop(process)
        os.close(lifeline)
        local.signal_group(process, signal.SIGKILL)  # whatever the task left in the background
        if (code := os.waitstatus_to_exitcode(status)) < 0:
            _end_log(request.log(task), code := 128 - code, began)
        return Outcome(task, code)

    def all_ended() -> bool:
        while running and reap(os.WNOHANG):
            pass
        return not running

    try:
        while waiting or running:
            if waiting and len(running) < lanes:
                task, (watched, lifeline) = waiting.pop(), os.pipe()
                sys.stdout.flush()
                if not (process := os.fork()):
                    _be_task(request, task, work, watched, lifeline)
                running[process] = task, lifeline, time.monotonic()
                os.close(watched)
            elif outcome := reap():
                yield outcome
    finally:
        local.stop_sessions(set(running), all_ended)


@cache
def _use_one_thread() -> None:
    """In the step and once, since a fork that changes the limit first starts a thread for every core."""
    if any(os.environ.get(name) != "1" for name in THREAD_VARIABLES):
        from threadpoolctl import threadpool_limits

        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
        threadpool_limits(1)


def _be_task(request: Request, task: int, work: Callable[[int], None], watched: int, lifeline: int) -> NoReturn:
    code = 1
    try:
        os.setsid()
        # However the step dies, even by KILL, its end of the pipe closes and the kernel kills this group.
        fcntl.fcntl(watched, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
        os.close(lifeline)
        slots, log = os.environ.pop("LIDKIT_SLOTS", ""), request.log(task)
        with claim(Path(slots), 1, request.memory) if slots else nullcontext():
            began = _begin_log(log, request.command.replace(request.identifier, str(task)))
            code = _exit_code(lambda: work(task))
            _end_log(log, code, began)
    except OSError as error:
        print(script.describe(error), file=sys.stderr)
    finally:
        os._exit(code)  # the step's own tidying up is not for a task to do


def _exit_code(main: Callable[[], None]) -> int:
    logging.root.handlers.clear()  # with the step's filter, which would take a task's notices as already said
    try:
        script.run(main)
    except SystemExit as ending:
        return int(ending.code or 0)
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()


def _now() -> str:
    return time.strftime("%a %b %e %H:%M:%S %Z %Y")


def _begin_log(log: Path, command: str) -> float:
    """Start the log, and send this process's output to it. Returns the time."""
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(f"# {command}\n# Started at {_now()} on {os.uname().nodename}\n#\n", encoding="utf-8")
    with log.open("ab") as output, Path(os.devnull).open("rb") as nothing:
        for number, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), number)
    return time.monotonic()


def _end_log(log: Path, code: int, began: float) -> None:
    seconds, ending = round(time.monotonic() - began), f"; signal {code - 128}" * (code > 128)
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8") as file:
        file.write(f"# Accounting: time={seconds} threads=1\n")
        file.write(f"# Ended (code {code}{ending}) at {_now()}, elapsed time {seconds} seconds\n")
