"""Running tasks on this machine, as many at once as its cores, memory and GPUs allow."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread

from lidkit import script
from lidkit.jobs.runners.memory import memory_limit
from lidkit.jobs.runners.request import Request
from lidkit.jobs.runners.runner import Outcome, launch
from lidkit.jobs.runners.slots import claim, usable_cpus
from lidkit.jobs.runners.task import task_function

# A task is a process group whose input is a pipe that the runner holds open and never writes to. However
# the runner dies, even by KILL, the pipe closes and this guard kills the group.
_GUARDED = """
exec 3<&0
{ trap '' TERM; read -r <&3; kill -KILL 0; } &
exec 3<&-
trap "kill -KILL $!; wait $!" EXIT
run_task "$1"
"""
_SECONDS_TO_TIDY_UP = 2


def execute(request: Request, tasks: list[int]) -> Generator[Outcome, None, None]:
    pool = _Pool(request, tasks)
    try:
        for environment in lanes(request, len(tasks)):
            Thread(target=pool.work, args=(environment,), daemon=True).start()
        for _ in tasks:
            outcome = pool.next_outcome()
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome
    finally:
        pool.stop()


def lanes(request: Request, tasks: int) -> list[dict[str, str]]:
    """What to add to the environment, for each of the tasks that may run at once."""
    count, shares = usable_cpus() // request.threads, []
    if gpus := int(request.options.get("gpu", 0)):
        devices = _gpu_devices()
        shares = [devices[start : start + gpus] for start in range(0, len(devices) - gpus + 1, gpus)]
        count = min(count, len(shares))
    count = int(request.options.get("max_jobs_run", count))
    if os.environ.get("LIDKIT_SLOTS"):  # more lanes would only wait
        count = min(count, usable_cpus())
    if request.memory:
        count = min(count, memory_limit() // request.memory)
    return [
        {"CUDA_VISIBLE_DEVICES": ",".join(shares[lane % len(shares)])} if shares else {}
        for lane in range(min(max(count, 1), tasks))
    ]


def _gpu_devices() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split()
    listing = subprocess.getoutput("nvidia-smi -L").splitlines()
    return [str(number) for number in range(sum(line.startswith("GPU ") for line in listing))]


class _Pool:
    """The tasks that wait and those that run. Each lane's thread takes one after another."""

    def __init__(self, request: Request, tasks: list[int]) -> None:
        self._outcomes: SimpleQueue[Outcome | Exception] = SimpleQueue()
        self._request = request
        self._script = task_function(request) + _GUARDED
        self._waiting = iter(tasks)
        self._stopped = False
        self._running: set[int] = set()
        self._lock = Lock()
        self._lifeline, _ = os.pipe()

    def work(self, environment: dict[str, str]) -> None:
        slots, request = os.environ.get("LIDKIT_SLOTS"), self._request
        try:
            for task in self._waiting:
                with claim(Path(slots), request.threads, request.memory) if slots else nullcontext():
                    code = self._run(task, os.environ | environment)
                self._outcomes.put(Outcome(task, code))
        except Exception as error:
            self._outcomes.put(error)

    def next_outcome(self) -> Outcome | Exception:
        while True:
            # A signal may land on a lane's thread, and is then handled only when this one wakes.
            with suppress(Empty):
                return self._outcomes.get(timeout=0.2)

    def _run(self, task: int, environment: dict[str, str]) -> int | None:
        with self._lock:
            if self._stopped:
                return None
            process = subprocess.Popen(
                ["bash", "-c", self._script, "bash", str(task)],
                stdin=self._lifeline,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )
            self._running.add(process.pid)
        code = process.wait()
        signal_group(process.pid, signal.SIGKILL)  # whatever the task left in the background
        self._running.remove(process.pid)
        return code if code >= 0 else 128 - code

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        stop_sessions(self._running.copy(), lambda: not self._running)


def stop_sessions(sessions: set[int], all_ended: Callable[[], bool]) -> None:
    """Send the tasks TERM and then KILL, with a moment after each for them to end."""
    groups = _groups_in(sessions)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for group in groups:
            signal_group(group, number)
        deadline = time.monotonic() + _SECONDS_TO_TIDY_UP
        while not all_ended() and time.monotonic() < deadline:
            time.sleep(0.01)


def _groups_in(sessions: set[int]) -> set[int]:
    """The tasks' process groups and, on Linux, those that programs such as `timeout` made within them."""
    groups = set(sessions)
    for entry in Path("/proc").glob("[0-9]*") if sessions else ():
        with suppress(OSError):
            if os.getsid(int(entry.name)) in sessions:
                groups.add(os.getpgid(int(entry.name)))
    return groups


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended
        os.killpg(group, number)


if __name__ == "__main__":
    script.run(lambda: launch(__doc__, execute))
