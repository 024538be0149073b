"""The one mechanism behind every step: skip what is current, resume what was cut short, publish whole.

step = Step(out, settings, inputs, cmd=cmd, nj=nj)
if step.is_current():
    return
with step:
    for result in step.map("count", count, [(shard,) for shard in step.shards(utterances)]):
        ...
    write_text(step.staged("total"), ...)
"""

import argparse
import logging
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io import owned
from lidkit.io.files import lock, read_text, write_text
from lidkit.jobs import freshness
from lidkit.jobs.freshness import PARTIAL, Stamp
from lidkit.jobs.sharding import shards
from lidkit.jobs.worker import Batch

log = logging.getLogger(__name__)
Result = TypeVar("Result")
CUDA_MEMORY = 4 * 2**30  # bytes of the host's that a job is allowed for torch and CUDA's libraries


def add_job_options(parser: argparse.ArgumentParser, split: bool = True) -> None:
    """Add the option --cmd and, for a step that can split its work, --nj."""
    parser.add_argument("--cmd", default="", help="the job runner, as in cmd.sh (default: run on this machine)")
    if split:
        parser.add_argument("--nj", type=script.positive, default=1, help="number of jobs")


class Step:
    """Makes the folder `out` from `inputs`, which are files. Results may depend on `settings` but not on `nj`.

    `exports` are further places for outputs, each under its own name: exp/results.tsv for OUT/results.tsv.
    """

    def __init__(
        self,
        out: Path,
        settings: dict[str, Any],
        inputs: Iterable[Path] = (),
        cmd: str = "",
        nj: int = 1,
        exports: Sequence[Path] = (),
    ) -> None:
        self.out, self.cmd, self.nj, self._exports = out.resolve(), cmd, nj, exports
        sources = sorted({path.resolve() for path in inputs})
        if any(path.parent == self.out for path in sources):
            raise LidkitError(f"{out} holds this step's input. Give another folder for the output.")
        freshness.refuse_stale(sources)
        self._stamp = Stamp(Path(sys.argv[0]).name, "", settings, {str(p): freshness.content(p) for p in sources})
        # The folder counts too, since scp files hold absolute paths.
        self._stamp.fingerprint = freshness.digest([self.out, vars(self._stamp)])
        self._stamp.code = freshness.loaded_code()
        self.checkpoints = self.out / PARTIAL / freshness.digest([self._stamp.fingerprint, self._stamp.code])
        self.scratch = self.checkpoints / f"{nj}-jobs"
        # The folders and patterns of files that jobs on other hosts must wait to see. A step may add its own.
        self.shared = [(self.checkpoints, "[!.]*.json"), (self.staged(), "**/[!.]*")]

    def is_current(self) -> bool:
        """Whether the outputs were made from these inputs, settings and code, and are still as they were made."""
        old = Stamp.read(self.out)
        intact = old.outputs_intact(self.out)
        current = old.fingerprint == self._stamp.fingerprint and intact and old.code_unchanged()
        if intact:
            self._export()
        if current and (self.out / PARTIAL).exists():  # an abandoned attempt with other settings
            with self._lock():
                shutil.rmtree(self.out / PARTIAL)
        return current

    def staged(self, name: str = "") -> Path:
        """Where to write the output that becomes out/name when the step ends well."""
        return self.scratch / "staged" / name

    def shards(
        self, items: Sequence[str], group: Callable[[str], str] | None = None, largest: int = sys.maxsize
    ) -> list[list[str]]:
        """Divide the items among the jobs: in several rounds of jobs, if a shard would have over about `largest`."""
        parts = shards(items, self.nj * (len(items) // (self.nj * largest) + 1), group)
        if len(parts) < self.nj:
            log.info(f"using {len(parts)} jobs, not {self.nj}: the data cannot be divided further")
        return parts

    def map(
        self,
        name: str,
        function: Callable[..., Result],
        tasks: Sequence[tuple[Any, ...]],
        memory: float = 0,
        gpu: bool = False,
        libraries: Sequence[str] = (),
    ) -> Iterable[Result]:
        """Call function(*task) for each task as $cmd jobs of `memory` bytes, but for those already done.

        The results are read from disk as they are iterated, here or in a later job. `libraries` are slow imports
        that the jobs need: forks get them from the step, which pays for them once.
        """
        batch = Batch(self.scratch / "jobs" / name, len(tasks), self.shared)
        options = ["--gpu", "1"] if gpu else []
        if memory := memory + (CUDA_MEMORY if gpu else 0):
            options = ["--mem", f"{int(memory / 2**20) + 1}M", *options]
        if len(tasks) > self.nj:
            options += ["--max-jobs-run", str(self.nj)]
        batch.run(function, tasks, self.cmd, options, self.out / "log", libraries)
        self._stamp.code |= batch.code()
        return batch

    def run(self, name: str, function: Callable[..., Result], *arguments: Any, **resources: Any) -> Result:
        """Call function(*arguments) as one $cmd job."""
        return next(iter(self.map(name, function, [arguments], **resources)))

    def forget(self, name: str) -> None:
        """Free the disk space of a map's results, once a checkpoint holds their outcome."""
        shutil.rmtree(self.scratch / "jobs" / name, ignore_errors=True)

    @contextmanager
    def retrying(self, name: str) -> Iterator[None]:
        """Forget a map's results if the block finds a fault in them, so that its jobs run again next time."""
        try:
            yield
        except LidkitError:
            self.forget(name)
            raise

    def __enter__(self) -> "Step":
        self._held = self._lock()
        old = Stamp.read(self.out)
        if old.outputs:
            owned.adopt(self.out, [*old.outputs, "skipped"])
        half_published = old.outputs and not old.fingerprint
        for attempt in (self.out / PARTIAL).glob("*"):
            if attempt != self.checkpoints or half_published:
                shutil.rmtree(attempt)
        self.staged().mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._held:
            if kind is None:
                self._publish()
                shutil.rmtree(self.out / PARTIAL, ignore_errors=True)

    def _lock(self) -> TextIO:
        self.out.mkdir(parents=True, exist_ok=True)
        handle = (self.out / ".lock").open("w")
        if not lock(handle.fileno()):
            handle.close()
            raise LidkitError(f"another run is writing {self.out}. Wait for it, or stop it.")
        return handle

    def _publish(self) -> None:
        names, old = owned.files_below(self.staged()), Stamp.read(self.out)
        Stamp(self._stamp.script, outputs=dict.fromkeys([*old.outputs, *names], "")).write(self.out)
        try:
            owned.publish(self.staged(), self.out, old.outputs)
        except LidkitError:  # nothing was replaced, and the work is kept for the next attempt
            old.write(self.out)
            raise
        self._stamp.outputs = {name: freshness.status(self.out / name) for name in names}
        self._stamp.code = freshness.loaded_code() | self._stamp.code
        self._stamp.write(self.out)
        self._export()

    def _export(self) -> None:
        for path in self._exports:
            if (self.out / path.name).exists():
                owned.publish_text(path, read_text(self.out / path.name))


@contextmanager
def together(steps: Sequence[Step]) -> Iterator[Step]:
    """Enter several steps whose outputs come from the same jobs. Yields the one that is to send those jobs."""
    with ExitStack() as stack:
        first, *others = map(stack.enter_context, steps)
        first.shared += [pattern for step in others for pattern in step.shared]
        served, listing = "".join(f"{step.staged()}\n" for step in steps), first.scratch / "steps"
        if not (listing.exists() and read_text(listing) == served):  # an interrupted run's jobs served other steps
            first.forget("")
        write_text(listing, served)
        yield first
        for step in others:
            step._stamp.code |= first._stamp.code
