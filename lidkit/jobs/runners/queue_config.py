"""Kaldi's slurm.conf and queue.conf, which turn a runner's options into a site's submit command."""

import re
import shlex
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.io.files import read_text
from lidkit.jobs.runners.request import Request, add_option

# The runner acts on these itself, so a configuration need not describe them.
_RUNNER_OPTIONS = ("config", "pick", "filesystem_delay", "max_jobs_run")


class QueueConfig:
    """A site's configuration, with lines `command WORDS`, `option NAME=VALUE FLAGS` and `default NAME=VALUE`."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.command = ""
        self.rules: dict[tuple[str, str], str] = {}
        self.defaults: dict[str, str] = {}
        for number, line in enumerate(text.splitlines(), 1):
            try:
                self._add(line.partition("#")[0].strip())
            except (LidkitError, ValueError) as error:
                raise LidkitError(f"{source}, line {number}: {error}") from None
        if not self.command:
            raise LidkitError(f"{source} has no `command` line. Add one, such as `command sbatch`.")

    @classmethod
    def find(cls, named: str | None, usual: str, built_in: str) -> "QueueConfig":
        """The file named by --config, which must exist; else the usual file; else the built-in text."""
        if named is None and not Path(usual).exists():
            return cls(built_in, f"{usual} (absent, so the built-in one)")
        return cls(read_text(Path(named or usual)), named or usual)

    def _add(self, line: str) -> None:
        shlex.split(line)  # finds an unclosed quote while its line is known
        if match := re.fullmatch(r"command\s+(.+)", line):
            self.command = match[1]
        elif match := re.fullmatch(r"option\s+([\w-]+)=(\S+)\s*(.*)", line):
            self.rules[match[1].replace("-", "_"), match[2]] = match[3]
        elif match := re.fullmatch(r"default\s+([\w-]+)=(\S+).*", line):
            add_option(self.defaults, match[1].replace("-", "_"), match[2])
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
