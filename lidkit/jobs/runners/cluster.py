"""Running tasks as job arrays on a cluster.

A task ends by leaving an empty file named INDEX.CODE in its array's folder. Those files are cheap to look
for, so short jobs return at once. The scheduler is asked seldom, and only to learn of tasks that left none.
"""

import logging
import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import quote

from lidkit.errors import LidkitError
from lidkit.io.files import atomic
from lidkit.jobs.runners.request import QueueConfig, Request
from lidkit.jobs.runners.runner import INTERRUPTS, Outcome, footer, header, shell_settings
from lidkit.jobs.runners.schedulers import Scheduler, State, Unreachable, run_client

logger = logging.getLogger(__name__)

_PATIENCE = 900  # seconds that a scheduler may stay unreachable
_QUIET_WAIT = 120  # seconds in the queue before we say so


class _NoRoom(Exception):
    """The scheduler refused an array, but may take a smaller one, or this one later."""


def execute(scheduler: Scheduler, request: Request, tasks: list[int]) -> Generator[Outcome, None, None]:
    """Run the tasks as one array or, where the site's limits forbid that, as one array after another."""
    usual = Path(scheduler.config_file)
    if not usual.exists():  # outside a recipe folder, take the file of the recipe that has this runner
        usual = Path(sys.argv[0]).resolve().parents[1] / usual
    config = QueueConfig(Path(request.options.get("config", usual)))
    request = config.complete(request)
    size, outage, waits = len(tasks), _Outage(scheduler), 0
    while tasks:
        try:
            yield from _Array(scheduler, request, tasks[:size]).run(config, outage)
            tasks = tasks[size:]
            size = len(tasks)
        except _NoRoom as refusal:
            outage.end()
            if size > 1:
                size = (size + 1) // 2
                continue
            if not waits:
                logger.warning("waiting for room in %s's queue: %s", scheduler.name, refusal)
            size, waits = len(tasks), waits + 1
            time.sleep(_between(1, waits / 2, 30))
        except Unreachable as error:
            time.sleep(_between(1, outage.endure(error), 30))


class _Outage:
    """Keeps time while a scheduler does not answer."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._name = scheduler.name
        self._since: float | None = None

    def end(self) -> None:
        self._since = None

    def endure(self, error: Unreachable) -> float:
        """Seconds without an answer so far, unless they are too many."""
        if self._since is None:
            self._since = time.monotonic()
            logger.warning("%s does not answer; trying for up to %d s: %s", self._name, _PATIENCE, error)
        if (seconds := time.monotonic() - self._since) > _PATIENCE:
            raise LidkitError(f"{self._name} has not answered for {_PATIENCE} s: {error}")
        return seconds


class _Array:
    """One job array, from its submission until its last task has ended."""

    def __init__(self, scheduler: Scheduler, request: Request, tasks: list[int]) -> None:
        self._scheduler, self._request, self._tasks = scheduler, request, tasks
        self._delay = int(request.options.get("filesystem_delay", 60))
        self._job = ""
        self._codes: dict[int, int] = {}  # by array index
        log = request.log(tasks[0]).absolute()
        parent = log.parent.parent if log.parent.name.lower() == "log" else log.parent
        # The script's name is the job's, which Grid Engine restricts.
        self._name = re.sub(r"^(?![A-Za-z])|[^\w.-]", "_", request.log("").stem.strip("."), flags=re.ASCII)
        self._folder = parent / "q" / f"{self._name}.{os.urandom(4).hex()}"

    def run(self, config: QueueConfig, outage: _Outage) -> Iterator[Outcome]:
        """Submit the array and yield each task's outcome. However this ends, what is left of the array is cancelled."""
        try:
            self._submit(config)
            outage.end()
            yield from self._outcomes(outage)
        finally:
            with _uninterrupted():
                if self._job and sum(code <= 128 for code in self._codes.values()) < len(self._tasks):
                    try:
                        self._scheduler.cancel(self._job)
                    except Unreachable as error:
                        logger.warning("could not cancel job %s; please do so yourself: %s", self._job, error)
                shutil.rmtree(self._folder, ignore_errors=True)

    def _script(self) -> str:
        """The Bash script of the tasks. Its variables start with an underscore because the command sees them.

        The folder was made after the tasks' inputs, so a node waits until it sees it. It is removed when the runner
        gives up on the array, so a task that could not be cancelled does not start.
        """
        request = self._request
        number = f"//{request.identifier}/${{_tasks[_index - 1]}}" if request.identifier else ""
        return f"""\
#!/bin/bash
_folder={quote(str(self._folder))} _index=${self._scheduler.index_variable} _tasks=({" ".join(map(str, self._tasks))})
until [ -d "$_folder" ]; do
  ((SECONDS < {self._delay})) || exit 1
  sleep 1
  ls "${{_folder%/*}}" >/dev/null 2>&1  # refreshes NFS's cache
done
cd {quote(str(Path.cwd()))} || exit 1
_log={quote(request.log_pattern)} _command={quote(request.command)}
_log=${{_log{number}}} _command=${{_command{number}}}
trap : TERM  # outlast the command, so that the log gets its footer
SECONDS=0
printf %s "{header("$_command", "$(date)", "$HOSTNAME")}" >"$_log" && (
  if [ -f path.sh ]; then . ./path.sh; fi
  unset LIDKIT_SLOTS
  {shell_settings(request)}
  eval "$_command"
) </dev/null >>"$_log" 2>&1
_code=$? _signal=
if ((_code > 128 && _code <= 192)); then _signal="; signal $((_code - 128))"; fi
if [ -n "$(tail -c 1 "$_log")" ]; then echo >>"$_log"; fi
printf %s "{footer("$_code$_signal", "$(date)", "$SECONDS", request.threads)}" >>"$_log"
: >"$_folder/$_index.$_code"
exit $((_code == 99 || _code == 100 ? 1 : _code))  # Grid Engine would queue the task again on these two
"""

    def _submit(self, config: QueueConfig) -> None:
        scheduler, script = self._scheduler, self._folder / f"{self._name}.sh"
        command = re.sub(rf" ({scheduler.unwanted_flags})(?!\S)", "", config.submit_command(self._request))
        flags = scheduler.array_flags(len(self._tasks), self._request.options.get("max_jobs_run"))
        command = f"{command} {flags} {quote(str(script))}"
        with atomic(script) as temporary:
            temporary.write_bytes(os.fsencode(self._script()))
        with _uninterrupted():  # or we could miss the number of the job to cancel
            done = run_client(["bash", "-fc", command])
            if match := re.search(scheduler.job_pattern, done.stdout, re.M):
                self._job = match[1]
                return
        said = (done.stderr + done.stdout).strip()
        too_large = len(self._tasks) > 1 and re.search(scheduler.too_many_tasks, said)
        if too_large or re.search(scheduler.queue_full, said):
            raise _NoRoom(said.splitlines()[0])
        if re.search(scheduler.unreachable, said):
            raise Unreachable(said)
        raise LidkitError(
            f"could not submit to {scheduler.name}. Check cmd.sh and {config.source}.\n    $ {command}\n    {said}"
        )

    def _outcomes(self, outage: _Outage) -> Iterator[Outcome]:
        waiting = dict(enumerate(self._tasks, 1))
        ended: dict[int, tuple[float, State]] = {}  # since when the scheduler says so
        start = time.monotonic()
        next_question, notice_due = start + 2, start + _QUIET_WAIT
        while waiting:
            time.sleep(_between(0.05, (time.monotonic() - start) / 50, 2))
            if (now := time.monotonic()) >= next_question:
                try:
                    states = self._scheduler.states(self._job)
                    outage.end()
                    ended = {
                        index: (ended[index][0] if index in ended else now, state)
                        for index in waiting
                        if (state := states.get(index) or self._unlisted(index, states)).ended
                    }
                except Unreachable as error:
                    outage.endure(error)
                next_question = time.monotonic() + _between(2, (now - start) / 4, 30)
            if now > notice_due:
                notice_due = float("inf")
                if not any(map(self._has_started, self._tasks)):
                    logger.info("job %s still waits in %s's queue", self._job, self._scheduler.name)
            if self._read_codes():
                next_question = min(next_question, now + 2)
            for index in list(waiting):
                if verdict := self._verdict(index, ended.get(index)):
                    yield Outcome(waiting.pop(index), verdict.code, verdict.reason)

    def _unlisted(self, index: int, states: dict[int, State]) -> State:
        """The state of a task that the scheduler's answer leaves out."""
        if self._scheduler.lists_ended_tasks and states and not self._has_started(self._tasks[index - 1]):
            return State(True, reason="it was cancelled while it waited")
        return State(True)

    def _has_started(self, task: int) -> bool:
        with self._request.log(task).open("rb") as log:  # opening, unlike stat, gets past NFS's cache
            return bool(log.read(1))

    def _read_codes(self) -> bool:
        """Collect the codes that tasks have left. True if a new one tells of a signal."""
        with suppress(OSError):
            self._folder.touch()  # refreshes NFS's cache
        signalled = False
        for path in self._folder.glob("[0-9]*"):
            index, code = map(int, path.name.split("."))
            self._codes[index] = code
            signalled |= code > 128
            path.unlink(missing_ok=True)  # a task that is queued again leaves another
        return signalled

    def _verdict(self, index: int, ended: tuple[float, State] | None) -> State | None:
        """How a task ended, or None if it is too early to say."""
        code = self._codes.get(index)
        if code is not None and code <= 128:
            return State(True, code)
        if ended is None:  # after a signal, the scheduler knows why, and may run the task again
            return None
        since, state = ended
        if state.code != 0 and (code or state.code or state.reason):
            return State(True, code or state.code, state.reason)
        if time.monotonic() - since < self._delay:
            return None
        if state.code == 0:
            return state
        return State(
            True,
            reason=f"it left {self._scheduler.name}'s queue (job {self._job}) with no exit code. It was "
            "cancelled, or killed at a memory or time limit, or its node failed",
        )


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and its like until the block has ended."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _between(low: float, value: float, high: float) -> float:
    return min(max(low, value), high)
