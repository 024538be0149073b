"""What differs between Slurm and Grid Engine: their flags, and how to ask about a job or cancel it."""

import os
import pwd
import re
import subprocess
from typing import NamedTuple
from xml.etree import ElementTree


class Unreachable(Exception):
    """The scheduler gave no answer, for now."""


class State(NamedTuple):
    """What a scheduler says of a task. One that ended with neither code nor reason may have succeeded."""

    ended: bool
    code: int | None = None
    reason: str = ""


class Slurm:
    name = "Slurm"
    config_file = "conf/slurm.conf"
    index_variable = "SLURM_ARRAY_TASK_ID"  # where a task finds its place in the array
    lists_ended_tasks = True  # for some minutes, if they had started
    unwanted_flags = r"--wait|-W"  # the runner itself waits, and changes folder
    # Patterns for what submitting prints: the job, and three kinds of refusal.
    job_pattern = r"^(?:Submitted batch job )?(\d+(?:;\S+)?)$"  # 123, or 123;cluster
    too_many_tasks = r"Invalid job array specification"  # in one array
    queue_full = r"(Max|Grp)SubmitJob|job queue full"  # the user, account or cluster has as many jobs as it may
    unreachable = r"Unable to contact|timed out|temporarily|Zero Bytes|Transport endpoint|in standby mode"

    def array_flags(self, size: int, at_once: str | None) -> str:
        """Flags that submit tasks 1 to `size`. The tasks write their own logs."""
        limit = f"%{at_once}" if at_once else ""
        return f"--parsable --output=/dev/null --error=/dev/null --array=1-{size}{limit}"

    def states(self, job: str) -> dict[int, State]:
        """The state of each task of a job, by array index. A task that the scheduler has forgotten is absent."""
        columns = "--Format=ArrayTaskID:1000,State:30,exit_code:12"
        command = ["squeue", "--noheader", "--all", "--array", "--states=all", columns, "-j", *self._words(job)]
        rows = re.findall(r"^(\d\S*) +(\w+) +([\d:]+)", _ask(command, harmless="Invalid job id"), re.M)
        return {i: self._state(name, status) for ids, name, status in rows for i in _indices(ids)}

    def cancel(self, job: str) -> None:
        _ask(["scancel", *self._words(job)], harmless="Invalid job id|already completing")

    @staticmethod
    def _words(job: str) -> list[str]:
        return job.replace(";", " --clusters ").split()

    @staticmethod
    def _state(name: str, status: str) -> State:
        reasons = {
            "OUT_OF_MEMORY": "it ran out of memory; raise --mem",
            "TIMEOUT": "it reached its time limit; raise --time",
            "DEADLINE": "it missed its deadline",
            "CANCELLED": "it was cancelled",
            "PREEMPTED": "it was preempted",
            "NODE_FAIL": "its node failed",
            "BOOT_FAIL": "its node did not start",
        }
        if name in reasons:
            return State(True, reason=f"Slurm says {reasons[name]} ({name})")
        if name == "FAILED":  # from Slurm 23.02 the status is CODE:SIGNAL, and before that it is as wait() gives it
            code, signal = map(int, status.split(":")) if ":" in status else (int(status) // 256, int(status) % 128)
            return State(True, code=128 + signal if signal else code or 1)
        return State(True, code=0) if name == "COMPLETED" else State(False)


class GridEngine:
    name = "Grid Engine"
    config_file = "conf/queue.conf"
    index_variable = "SGE_TASK_ID"
    lists_ended_tasks = False
    unwanted_flags = r"-sync +\w+|-cwd"
    job_pattern = r"^(?:Your job-array )?(\d+)\.\d+-\d+:\d+"
    too_many_tasks = r"job with more than \d+ tasks"
    queue_full = r"\d+ jobs are allowed per (user|cluster)"
    unreachable = r"gdi request|qmaster|commlib"

    def array_flags(self, size: int, at_once: str | None) -> str:
        return f"-terse -o /dev/null -e /dev/null -t 1-{size}" + (f" -tc {at_once}" if at_once else "")

    def states(self, job: str) -> dict[int, State]:
        listing = _ask(["qstat", "-xml", "-s", "prs", "-u", pwd.getpwuid(os.getuid()).pw_name])
        try:
            entries = ElementTree.fromstring(listing).findall(f".//job_list[JB_job_number='{job}']")
        except ElementTree.ParseError as error:
            raise Unreachable(f"qstat's answer is not XML ({error})") from None
        states: dict[int, State] = {}
        for entry in entries:
            state = State(False)
            if "E" in entry.findtext("state", ""):  # it would wait in the queue for ever
                found = re.search(r"^error reason.*?:\s*(.*)", _ask(["qstat", "-j", job]), re.M)
                state = State(True, reason=f"Grid Engine could not run it ({found[1] if found else 'Eqw'})")
            states |= dict.fromkeys(_indices(entry.findtext("tasks", "1")), state)
        return states

    def cancel(self, job: str) -> None:
        _ask(["qdel", job], harmless="does not exist|already in deletion")


Scheduler = Slurm | GridEngine  # their attributes and methods mean the same


def _indices(text: str) -> list[int]:
    """The numbers in a list such as 1,4-8:2, which may end with Slurm's limit, %3."""
    spans = re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", text.partition("%")[0])
    return [i for low, high, step in spans for i in range(int(low), int(high or low) + 1, int(step or 1))]


def run_client(command: list[str]) -> subprocess.CompletedProcess[str]:
    """Run one of a scheduler's programs, and capture its output."""
    # A user's own filters for these commands could hide our job.
    environment = {name: value for name, value in os.environ.items() if not re.match("SQUEUE_|SCANCEL_", name)}
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=120,
            start_new_session=True,  # out of Ctrl-C's reach
        )
    except subprocess.TimeoutExpired:
        raise Unreachable("timed out") from None


def _ask(command: list[str], harmless: str = "") -> str:
    """A scheduler command's output. It may fail with a message that matches `harmless`."""
    done = run_client(command)
    said = (done.stderr + done.stdout).strip()
    if done.returncode and not (harmless and re.search(harmless, said)):
        raise Unreachable(said)
    return done.stdout
