"""Function calls sent through a Kaldi-style runner. Each job is `python -m lidkit.jobs.worker FOLDER JOB`.

Arguments and results travel as files in FOLDER, so the runner's command line holds nothing else of the user's.
Where $cmd is utils/run.py, the step is the local runner itself.
"""

import contextlib
import gc
import importlib.util
import inspect
import logging
import logging.handlers
import mmap
import os
import pickle
import re
import shlex
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lidkit import notices, script
from lidkit.errors import LidkitError
from lidkit.io.files import atomic, write_text
from lidkit.jobs.freshness import loaded_code
from lidkit.jobs.runners import local, runner
from lidkit.jobs.runners.request import Request, parse

FILESYSTEM_DELAY = 60  # seconds that a file written on one host may take to appear on another
MAPPED_BYTES, ALIGNMENT = 2**24, 64
LOCAL_RUNNER = "utils/run.py"  # as $cmd names it


def _dump(path: Path, shared: list[Path], header: object, value: object) -> None:
    """Write a task or a result: the files that its reader must wait for, a small header, and the value.

    The value's large arrays come last and as they are, for `_load_value` to map.
    """
    large: list[memoryview] = []

    def keep_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes >= MAPPED_BYTES:
            large.append(buffer.raw())
        return buffer.raw().nbytes < MAPPED_BYTES

    pickled = pickle.dumps(value, protocol=5, buffer_callback=keep_inside)
    with atomic(path) as temporary, temporary.open("wb") as file:
        pickle.dump((shared, header), file)
        pickle.dump((pickled, [buffer.nbytes for buffer in large]), file)
        for buffer in large:
            file.write(bytes(-file.tell() % ALIGNMENT))
            file.write(buffer)


def _load_header(path: Path) -> Any:
    """The header of a task or a result, once it and the files that it lists have reached this host."""
    with _await(path).open("rb") as file:
        shared, header = pickle.load(file)
    for listed in shared:
        _await(listed)
    return header


def _load_value(path: Path) -> Any:
    """The value of a task or a result. Its large arrays are read only where they are used."""
    with path.open("rb") as file:
        pickle.load(file)
        (pickled, sizes), end, large = pickle.load(file), file.tell(), []
        if sizes:
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    for size in sizes:
        end += -end % ALIGNMENT + size
        large.append(whole[end - size : end])
    return pickle.loads(pickled, buffers=large)


def _await(path: Path) -> Path:
    deadline = time.monotonic() + FILESYSTEM_DELAY
    while not path.exists():
        if time.monotonic() > deadline:
            raise LidkitError(f"{path} has not appeared in {FILESYSTEM_DELAY} s. Do all hosts share this folder?")
        time.sleep(0.2)
        with contextlib.suppress(OSError):
            list(path.parent.iterdir())  # listing a folder refreshes NFS's cache of it
    return path


def _shell_word(text: str) -> str:
    """One word that comes whole through any runner's quoting: $'...' with no space or quote in it."""
    escaped = re.sub(rb"[^\w./-]", lambda match: rb"\x%02x" % ord(match[0]), os.fsencode(text)).decode()
    return text if escaped == text else f"$'{escaped}'"


class Batch:
    """One function, called once for each task. A task is done when its result file exists."""

    def __init__(self, folder: Path, count: int = 0, shared: Sequence[tuple[Path, str]] = ()) -> None:
        """`shared` has the folders and patterns of the files that jobs and their step leave for each other."""
        self.folder, self.shared = folder, shared
        self.results = [folder / f"{n}.result" for n in range(1, count + 1)]

    def _shared_files(self) -> list[Path]:
        """The shared files that exist now. Tasks and results list them, so that another host can wait for them all."""
        return [path for folder, pattern in self.shared for path in folder.glob(pattern)]

    def run(
        self,
        function: Callable[..., Any],
        tasks: Sequence[tuple[Any, ...]],
        cmd: str,
        options: list[str],
        logs: Path,
        libraries: Sequence[str],
    ) -> None:
        """Send the tasks that have no result yet to the runner `cmd`, and wait for them."""
        pending = [n for n, result in enumerate(self.results, 1) if not result.exists()]
        if not pending:
            return
        for stale in self.folder.glob("*.error"):
            stale.unlink()
        address = function.__module__, Path(inspect.getfile(function)).resolve(), function.__name__
        files = self._shared_files()
        for n in pending:
            _dump(self.folder / f"{n}.task", files, (self.shared, address), tasks[n - 1])

        # Relative where possible: Kaldi's own runners cannot take a space in the log's path.
        logs = logs.relative_to(Path.cwd()) if logs.is_relative_to(Path.cwd()) else logs
        command = [_shell_word(sys.executable), "-m", "lidkit.jobs.worker", _shell_word(str(self.folder))]
        job = "JOB"
        while any(job in word for word in (str(logs), *command)):  # runners replace it wherever it occurs
            job += "N"
        jobs = [f"{job}={pending[0]}:{pending[-1]}", str(logs / f"{self.folder.name}.{job}.log")]
        program, *arguments = [*(shlex.split(cmd) or [LOCAL_RUNNER]), *options, *jobs, *command, job]
        if Path(program).match(LOCAL_RUNNER):
            succeeded = self._run_here(parse(arguments), pending, libraries)
        else:
            succeeded = self._submit([program, *arguments])
        if not succeeded:
            raise LidkitError(f"a job failed; see {logs}. The same command resumes from the jobs that finished.")

    def _run_here(self, request: Request, pending: list[int], libraries: Sequence[str]) -> bool:
        # A fork that does the work itself is spared the start of Python and of its libraries. Threads, CUDA and
        # macOS's system libraries do not survive a fork, so jobs that use them run the command.
        in_fork = request.threads == 1 and not request.gpus and sys.platform == "linux"
        if in_fork:
            _prepare_forks(libraries)
        failures = 0
        with contextlib.closing(local.execute(request, pending, self._work_in_fork if in_fork else None)) as outcomes:
            for failures, outcome in enumerate((outcome for outcome in outcomes if outcome.code), 1):
                self._raise_any_fault()
                runner.report(request, outcome, with_tail=failures == 1)
        return not failures

    def _work_in_fork(self, n: int) -> int:
        """Do task n in this fork of the step, and return the exit code that its command would give."""
        gc.freeze()  # or the collector would copy every page of the step's tables into this process
        logging.root.handlers.clear()  # with the step's filter, which would take a task's notices as already said
        try:
            script.run(lambda: self.work(n))
        except SystemExit as ending:
            return int(ending.code or 0)
        except Exception:
            traceback.print_exc()
            return 1
        finally:
            sys.stdout.flush()

    def _submit(self, command: list[str]) -> bool:
        try:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace")
        except OSError as error:
            raise LidkitError(f"cannot start the runner {command[0]}: {error.strerror}. Check cmd.sh.") from None
        with process:
            try:
                for line in process.stderr or ():
                    self._raise_any_fault()
                    sys.stderr.write(line)
                process.wait()
            finally:
                process.terminate()
        return not process.returncode

    def _raise_any_fault(self) -> None:
        """Raise the error that a job has left, if any has: its own words say best why it failed."""
        for fault in self.folder.glob("*.error"):
            raise LidkitError(fault.read_text(encoding="utf-8"))

    def code(self) -> dict[str, str]:
        """Digests of the code that the jobs ran."""
        return {name: digest for path in self.results for name, digest in _load_header(path)["code"].items()}

    def __iter__(self) -> Iterator[Any]:
        """The tasks' results, loaded one at a time. What the jobs logged is logged again here, once."""
        said = set()
        for path in self.results:
            header = _load_header(path)
            for message in header["logged"]:
                if message not in said:
                    said.add(message)
                    logging.getLogger(__name__).info(message)
            for notice in header["notices"]:
                notices.note(*notice)
            yield _load_value(path)

    def work(self, n: int) -> None:
        """Do task n, unless an earlier run did."""
        task, result = self.folder / f"{n}.task", self.folder / f"{n}.result"
        if result.exists():
            return
        bytes(30_000_000)  # having freed this, glibc reuses smaller blocks instead of faulting in fresh pages for each
        logged = logging.handlers.BufferingHandler(sys.maxsize)
        logging.getLogger("lidkit").addHandler(logged)
        try:
            self.shared, address = _load_header(task)
            with notices.collected() as noted:
                value = _import(*address)(*_load_value(task))
            header = {"code": loaded_code(), "logged": [line.getMessage() for line in logged.buffer], "notices": noted}
            _dump(result, self._shared_files(), header, value)
        except (LidkitError, OSError, MemoryError) as error:
            with contextlib.suppress(OSError):  # on a full disk, the log has to do
                write_text(self.folder / f"{n}.error", script.describe(error))
            raise


def _prepare_forks(libraries: Sequence[str]) -> None:
    """Do once, in the step, what each fork would repeat. A fork that limited its threads would first start them all."""
    if any(os.environ.get(name) != "1" for name in runner.THREAD_VARIABLES):
        from threadpoolctl import threadpool_limits

        os.environ.update(dict.fromkeys(runner.THREAD_VARIABLES, "1"))
        threadpool_limits(1)
    for name in libraries:
        importlib.import_module(name)


def _import(module: str, source: Path, name: str) -> Any:
    if module != "__main__":
        return getattr(importlib.import_module(module), name)
    spec = importlib.util.spec_from_file_location(source.stem, source)  # a function of the step's own script
    assert spec and spec.loader
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return getattr(loaded, name)


if __name__ == "__main__":
    script.run(lambda: Batch(Path(sys.argv[1])).work(int(sys.argv[2])))
