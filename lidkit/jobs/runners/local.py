"""Running tasks on this machine, as many at once as its cores, memory and GPUs allow.

Each task is a fork of the runner, in a session of its own. It waits for its share of the machine, and then runs the
command or, where the runner is a step, the step's own function.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from lidkit import script
from lidkit.jobs.runners.machine import claim, usable_cpus
from lidkit.jobs.runners.request import Request
from lidkit.jobs.runners.runner import Outcome, footer, header, shell_settings

Work = Callable[[int], int]  # does a task in place of its command, and returns the exit code
_SECONDS_TO_TIDY_UP = 2
_DATE = "%a %b %e %H:%M:%S %Z %Y"


def execute(request: Request, tasks: list[int], work: Work | None = None) -> Generator[Outcome, None, None]:
    """Run each task's command, or else work(task), and yield the outcomes. Closing this early stops the tasks."""
    shared, cores = os.environ.get("LIDKIT_SLOTS"), max(usable_cpus() // request.threads, 1)
    at_once = int(request.options.get("max_jobs_run", cores))
    if shared:  # more would only wait
        at_once = min(at_once, cores)
    waiting = tasks[::-1]
    running: dict[int, tuple[int, int, float]] = {}  # by process: its task, its lifeline, and when it began

    def reap(options: int = 0) -> Outcome | None:
        process, status = os.waitpid(-1, options)
        if process not in running:
            return None
        task, lifeline, began = running.pop(process)
        os.close(lifeline)
        _signal_group(process, signal.SIGKILL)  # whatever the task left in the background
        if (code := os.waitstatus_to_exitcode(status)) < 0:
            _end_log(request, task, code := 128 - code, began)
        return Outcome(task, code)

    with nullcontext(shared) if shared else TemporaryDirectory() as slots:
        try:
            while waiting or running:
                if waiting and len(running) < at_once:
                    task, (watched, lifeline) = waiting.pop(), os.pipe()
                    request.log(task).parent.mkdir(parents=True, exist_ok=True)
                    sys.stdout.flush()
                    if not (process := os.fork()):
                        _be_task(request, task, work, Path(slots), watched, lifeline)
                    running[process] = task, lifeline, time.monotonic()
                    os.close(watched)
                elif outcome := reap():
                    yield outcome
        finally:
            groups = _groups_in(set(running))
            for number in (signal.SIGTERM, signal.SIGKILL):
                for group in groups:
                    _signal_group(group, number)
                deadline = time.monotonic() + _SECONDS_TO_TIDY_UP
                while running and time.monotonic() < deadline:
                    if not reap(os.WNOHANG):
                        time.sleep(0.01)


def _be_task(request: Request, task: int, work: Work | None, slots: Path, watched: int, lifeline: int) -> NoReturn:
    """In a new fork, wait for room on the machine and do the task. `watched` and `lifeline` are the ends of a pipe."""
    code = 1
    try:
        os.setsid()
        # However the runner dies, even by KILL, its end of the pipe closes and this group gets SIGIO, which is fatal.
        fcntl.fcntl(watched, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
        os.close(lifeline)
        shared = os.environ.pop("LIDKIT_SLOTS", None)  # a runner inside this task must not wait for the task's slot
        # Cores count only between runners: one alone may be asked for more tasks than it has cores.
        with claim(slots, request.threads if shared else 0, request.memory, request.gpus):
            began = time.monotonic()
            _begin_log(request, task)
            code = work(task) if work else _run_command(request, task)
            _end_log(request, task, code, began)
    except OSError as error:
        print(script.describe(error), file=sys.stderr)
    finally:
        os._exit(code)  # the runner's own tidying up is not for a task to do


def _run_command(request: Request, task: int) -> int:
    signal.signal(signal.SIGTERM, lambda *_: None)  # outlast the command, so that the log gets its footer
    signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))  # macOS would ignore it
    code = subprocess.call(["bash", "-c", f"{shell_settings(request)}; {request.command_of(task)}"])
    return code if code >= 0 else 128 - code


def _begin_log(request: Request, task: int) -> None:
    """Start the log, and send this process's output to it."""
    log = request.log(task)
    log.write_bytes(os.fsencode(header(request.command_of(task), time.strftime(_DATE), os.uname().nodename)))
    with log.open("ab") as output, Path(os.devnull).open("rb") as nothing:
        for number, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), number)


def _end_log(request: Request, task: int, code: int, began: float) -> None:
    ending = f"{code}; signal {code - 128}" if 128 < code <= 192 else str(code)
    text = footer(ending, time.strftime(_DATE), round(time.monotonic() - began), request.threads)
    with request.log(task).open("a+b") as log:
        unfinished = log.tell() > 0 and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n"
        log.write((f"\n{text}" if unfinished else text).encode())


def _groups_in(sessions: set[int]) -> set[int]:
    """The tasks' process groups and, on Linux, those that programs such as `timeout` made within them."""
    groups = set(sessions)
    for entry in Path("/proc").glob("[0-9]*") if sessions else ():
        with suppress(OSError):
            if os.getsid(int(entry.name)) in sessions:
                groups.add(os.getpgid(int(entry.name)))
    return groups


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended
        os.killpg(group, number)
