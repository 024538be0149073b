"""A runner's options as Kaldi has them: on the command line, and in a site's slurm.conf or queue.conf."""

import math
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from lidkit.errors import LidkitError
from lidkit.io.files import read_text
from lidkit.jobs.runners.machine import parse_size

# Where `$cmd` and a step both give one of these, the value that satisfies both is kept.
_COUNTS = {"num_threads": max, "gpu": max, "max_jobs_run": min, "filesystem_delay": max}
# Short options take one value, except for these.
_ARITY = {"-V": 0, "-cwd": 0, "-pe": 2}
# The runner acts on these itself, so a configuration need not describe them.
_RUNNER_OPTIONS = ("config", "pick", "filesystem_delay", "max_jobs_run")


class Request(NamedTuple):
    """What a runner was asked to do."""

    options: dict[str, str]  # long options, with underscores for hyphens
    flags: list[str]  # short options and their values, for the scheduler
    identifier: str  # what stands for the task's number, such as JOB; empty without a range
    tasks: range
    log_pattern: str
    command: str  # Bash source

    def log(self, task: int | str) -> Path:
        return Path(self._numbered(self.log_pattern, task))

    def command_of(self, task: int) -> str:
        return self._numbered(self.command, task)

    def _numbered(self, text: str, task: int | str) -> str:
        return text.replace(self.identifier, str(task)) if self.identifier else text

    @property
    def gpus(self) -> int:
        return int(self.options.get("gpu", 0))

    @property
    def threads(self) -> int:
        if "-pe" in self.flags:  # Grid Engine's spelling: -pe smp 4
            slots = self.flags[self.flags.index("-pe") + 2]
            if slots.isdecimal():
                return max(int(slots), 1)
        return int(self.options.get("num_threads", 1))

    @property
    def memory(self) -> int:
        """Bytes for each task; 0 if not given."""
        return parse_size(self.options.get("mem", "0"))


def parse(arguments: list[str]) -> Request:
    """Read a runner's command line: [options] [JOB=1:N] LOG command..."""
    words = list(arguments)
    options: dict[str, str] = {}
    flags: list[str] = []
    identifier, tasks = "", range(1, 2)
    while words:
        word = words[0]
        if word.startswith("--") and "=" in word:
            words[:1] = word.split("=", 1)
        elif word.startswith("-"):
            end = 1 + _ARITY.get(word, 1)
            option, words = words[:end], words[end:]
            if len(option) < end or any(value.startswith("--") for value in option[1:]):
                raise LidkitError(f"{word} needs a value.")
            if word.startswith("--") or word == "-tc":
                _add_option(options, "max_jobs_run" if word == "-tc" else word[2:].replace("-", "_"), option[1])
            else:
                flags += option
        elif not identifier and re.fullmatch(r"\w+=[^/.]*", word):
            identifier, tasks = _parse_range(words.pop(0))
        else:
            break
    if len(words) < 2:
        raise LidkitError("expected [options] [JOB=1:N] LOG command... See --help.")
    if len(tasks) > 1 and identifier not in words[0]:
        raise LidkitError(f"{len(tasks)} tasks would share the log {words[0]}. Put {identifier} in its name.")
    return Request(options, flags, identifier, tasks, words[0], " ".join(map(_quote, words[1:])))


def _add_option(options: dict[str, str], name: str, value: str) -> None:
    """Check an option's value and merge it with an earlier one."""
    if name == "mem":
        size = parse_size(value)
        if not re.fullmatch(r"\d+[KMG]?", value):  # schedulers read neither 1.5G nor 4GB
            value = f"{math.ceil(size / 2**20)}M"
        value = max(options.get(name, value), value, key=parse_size)
    elif name in _COUNTS:
        least = 1 if name in ("num_threads", "max_jobs_run") else 0
        if not value.isdecimal() or int(value) < least:
            raise LidkitError(f"--{name.replace('_', '-')} takes a whole number from {least}, not {value!r}.")
        value = str(_COUNTS[name](int(options.get(name, value)), int(value)))
    options[name] = value


def _parse_range(word: str) -> tuple[str, range]:
    match = re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", word, re.ASCII)
    if not match or not 1 <= int(match[2]) <= int(match[3] or match[2]):
        raise LidkitError(f"{word} is not a range of tasks. Write it like JOB=1:8, counting from 1.")
    return match[1], range(int(match[2]), int(match[3] or match[2]) + 1)


def _quote(word: str) -> str:
    """Quote a word as Kaldi does: one without whitespace stays bare, so that an escaped | or > is an operator."""
    if re.fullmatch(r"\S+", word, re.ASCII):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'


class QueueConfig:
    """A site's configuration, with lines `command WORDS`, `option NAME=VALUE FLAGS` and `default NAME=VALUE`."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self.command = ""
        self.rules: dict[tuple[str, str], str] = {}
        self.defaults: dict[str, str] = {}
        for number, line in enumerate(read_text(source).splitlines(), 1):
            try:
                self._add(line.partition("#")[0].strip())
            except (LidkitError, ValueError) as error:
                raise LidkitError(f"{source}, line {number}: {error}") from None
        if not self.command:
            raise LidkitError(f"{source} has no `command` line. Add one, such as `command sbatch`.")

    def _add(self, line: str) -> None:
        shlex.split(line)  # finds an unclosed quote while its line is known
        if match := re.fullmatch(r"command\s+(.+)", line):
            self.command = match[1]
        elif match := re.fullmatch(r"option\s+([\w-]+)=(\S+)\s*(.*)", line):
            self.rules[match[1].replace("-", "_"), match[2]] = match[3]
        elif match := re.fullmatch(r"default\s+([\w-]+)=(\S+).*", line):
            _add_option(self.defaults, match[1].replace("-", "_"), match[2])
        elif line:
            raise LidkitError(
                f"cannot read {line!r}. Write `command ...`, `option name=value ...` or `default name=value`."
            )

    def complete(self, request: Request) -> Request:
        """The request with defaults for the options that it lacks."""
        return request._replace(options=self.defaults | request.options)

    def submit_command(self, request: Request) -> str:
        """The command that submits the request, as Bash source, so that a site's lines may use quotes and variables."""
        parts = [self.command, *map(_shell_word, request.flags)]
        for name, value in request.options.items():
            if name in _RUNNER_OPTIONS:
                continue
            rule = self.rules.get((name, value), self.rules.get((name, "*")))
            if rule is None:
                raise LidkitError(
                    f"{self.source} does not describe --{name.replace('_', '-')} {value}. "
                    f"Check the spelling, or add a line `option {name}=* FLAGS`, with $0 for the value."
                )
            parts.append(rule.replace("$0", _shell_word(value)))
        return " ".join(filter(None, parts))


def _shell_word(word: str) -> str:
    """Quote a word for Bash, unless it has quotes of its own, as -l 'hostname=a*|b*' has from an unquoted $cmd."""
    return word if "'" in word or '"' in word else shlex.quote(word)
