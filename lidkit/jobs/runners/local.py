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
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from lidkit import script
from lidkit.jobs.runners.machine import claim, usable_cpus
from lidkit.jobs.runners.request import Request
from lidkit.jobs.runners.runner import Outcome, begin_log, end_log, shell_settings

_SECONDS_TO_TIDY_UP = 2


def execute(
    request: Request, tasks: list[int], work: Callable[[int], int] | None = None
) -> Generator[Outcome, None, None]:
    """Run each task's command or, in its place, work(task), which returns the exit code."""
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
            end_log(request, task, code := 128 - code, began)
        return Outcome(task, code)

    with nullcontext(shared) if shared else TemporaryDirectory() as slots:
        try:
            while waiting or running:
                if waiting and len(running) < at_once:
                    task, (watched, lifeline) = waiting.pop(), os.pipe()
                    request.log(task).parent.mkdir(parents=True, exist_ok=True)
                    sys.stdout.flush()
                    if not (process := os.fork()):
                        # Cores count only between runners: one alone may be asked for more tasks than it has cores.
                        slot = claim(Path(slots), request.threads if shared else 0, request.memory, request.gpus)
                        _be_task(request, task, work or partial(_run_command, request), slot, watched, lifeline)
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


def _be_task(
    request: Request,
    task: int,
    work: Callable[[int], int],
    slot: AbstractContextManager[None],
    watched: int,
    lifeline: int,
) -> NoReturn:
    code = 1
    try:
        os.setsid()
        # However the runner dies, even by KILL, its end of the pipe closes and this group gets SIGIO, which is fatal.
        fcntl.fcntl(watched, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
        os.close(lifeline)
        os.environ.pop("LIDKIT_SLOTS", None)  # a runner inside this task must not wait for the task's own slot
        with slot:
            began = begin_log(request, task)
            code = work(task)
            end_log(request, task, code, began)
    except OSError as error:
        print(script.describe(error), file=sys.stderr)
    finally:
        os._exit(code)  # the runner's own tidying up is not for a task to do


def _run_command(request: Request, task: int) -> int:
    signal.signal(signal.SIGTERM, lambda *_: None)  # outlast the command, so that the log gets its footer
    signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))  # macOS would ignore it
    code = subprocess.call(["bash", "-c", f"{shell_settings(request)}; {request.command_of(task)}"])
    return code if code >= 0 else 128 - code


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
