"""The work folder's record, exp/run.json: the options of its runs, and the first stage that they have outdated."""

import fcntl
import json
import logging
import os
import shlex
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.io.files import read_text
from lidkit.io.owned import publish_text
from lidkit.jobs import freshness
from lidkit.jobs.freshness import Stamp

log = logging.getLogger(__name__)
RECORD = "exp/run.json"
Options = dict[str, str]  # run.sh's, by the names of its variables; `arguments` has what follows them, one to a line

FOR_ONE_CALL = ("work", "stage", "stop_stage")
DATA = ("corpus", "train", "test", "dev")
# The folders that these options were given in, from which the relative paths in their files start.
CALLERS = {"data_caller": (*DATA, "arguments"), "vectors_caller": ("vectors",)}
NO_EFFECT = (*FOR_ONE_CALL, *CALLERS, "recipe", "defaults", "nj", "cmd", "device", "max_memory")  # on results
# The first stage whose results an option changes. For one that is not listed, it is stage 0.
FIRST_STAGES = {
    1: "sample_rate windows mfcc_config vad_config max_skipped",
    2: "sdc_config num_gauss ubm_iters front_ends_from",
    3: "ivector_dim extractor_iters posterior_scale ridge",
    5: "pretrained pretrained_layers front_ends vectors",
    6: "final_backends final_systems exemplars exemplars_train_on refit",
    8: "experiments external_vad",
}
FILES = (*DATA, "language_map", "prepare", "mfcc_config", "vad_config", "sdc_config", "front_ends_from")
FILES_IF_THERE = ("pretrained", "external_vad")  # or else names of other things


@dataclass
class Record:
    given: Options = field(default_factory=dict)  # what calls have set, and later ones need not repeat
    options: Options = field(default_factory=dict)  # all that shaped the results, defaults included
    contents: dict[str, str] = field(default_factory=dict)  # digests of the files and folders that they name
    outdated: int | None = None  # the first stage that has not run since an option changed
    keeps_sets: bool = False  # whether data/sets stands in for a corpus that lidkit 1.0.0 did not record

    @classmethod
    def read(cls, work: Path) -> "Record | None":
        if not (work / RECORD).exists():
            return None
        try:
            stored = json.loads(read_text(work / RECORD))
            return cls(**{name: stored[name] for name in cls.__dataclass_fields__})
        except (ValueError, KeyError, TypeError):
            raise LidkitError(
                f"{work / RECORD} is not the record of a run. Move it away, or give another --work."
            ) from None

    def write(self, work: Path) -> None:
        publish_text(work / RECORD, json.dumps({"command": self.command()} | asdict(self), indent=1) + "\n")

    def command(self) -> list[str]:
        """A call that gives these results in a new folder."""
        recipe = Path(self.given.get("recipe", ""))
        words = [str(recipe / "run.sh") if "defaults" in self.given else "./run.sh"]
        implied = (*NO_EFFECT, "arguments", *["prepare"] * ("defaults" in self.given))
        for name, value in sorted(self.given.items()):
            words += [word for part in value.split("\n") for word in (flag(name), part) if name not in implied]
        arguments = self.given.get("arguments", "").splitlines()
        return words + (arguments if "defaults" in self.given else ["--"] * bool(arguments) + arguments)

    def recall(self, given: Options) -> Options:
        """The options of this call, over those of earlier ones. New data replaces the old altogether."""
        kept = dict(self.given)
        if given.get("corpus", kept.get("corpus")) != kept.get("corpus") or (
            "train" in given and not kept.get("train")
        ):
            kept = {name: value for name, value in kept.items() if name not in (*DATA, "arguments")}
        if kept.get("arguments", "").startswith(f"{given.get('arguments')}\n"):  # a recipe repeats only its fixed ones
            given = {name: value for name, value in given.items() if name != "arguments"}
        said = (name for name in kept if name not in (*given, *CALLERS, "recipe", "defaults", "prepare"))
        if words := [f"{flag(name)} {shlex.quote(' '.join(kept[name].splitlines()))}" for name in said]:
            log.info(f"as before in this folder: {' '.join(words)}")
        callers = {caller: str(Path.cwd()) for caller, names in CALLERS.items() if given.keys() & names}
        return kept | given | callers

    def update(self, options: Options, work: Path) -> list[str]:
        """Take these options. Returns what has changed, which outdates the stages from its first."""
        options = {name: value for name, value in options.items() if name not in NO_EFFECT}
        contents = {name: found for name, value in options.items() if (found := _content(name, value, work))}
        changes = []
        for name in (name for name in options if name in self.options):
            old, new, digests = self.options[name], options[name], {self.contents.get(name), contents.get(name)}
            if None not in digests and len(digests) == 1:  # the same file, wherever it lies
                continue
            if old != new:
                changes.append(f"{flag(name)} was {shlex.quote(old)} and is now {shlex.quote(new)}")
            elif None not in digests:
                changes.append(f"{new} has changed")
            if (old != new or None not in digests) and (name, new) != ("experiments", "false"):
                self.outdate(first_stage(name))
        # A file that has gone is no evidence of a change: a corpus may be offline while later stages run.
        kept = {name: then for name, then in self.contents.items() if self.options.get(name) == options.get(name)}
        self.options, self.contents = options, kept | contents
        return changes

    def outdate(self, stage: int) -> None:
        self.outdated = stage if self.outdated is None else min(self.outdated, stage)

    def finish(self, first: int, last: int) -> None:
        """Those stages have run."""
        if self.outdated is not None and first <= self.outdated <= last:
            self.outdated = last + 1


def flag(name: str) -> str:
    return "--" if name == "arguments" else f"--{name.replace('_', '-')}"


def first_stage(name: str) -> int:
    return next((stage for stage, names in FIRST_STAGES.items() if name in names.split()), 0)


def _content(name: str, value: str, work: Path) -> str | None:
    """A digest of the file that an option names, or of the names, sizes and dates of a folder's files."""
    if name not in (*FILES, *FILES_IF_THERE) or not (value.startswith("/") and (path := Path(value)).exists()):
        return None
    if not path.is_dir():
        return freshness.digest([freshness.content(path), path.parent if name == "corpus" else ""])
    from lidkit.corpora.folders import walk

    ours = tuple(f"{work / folder}/" for folder in ("exp", "data/sets", "data/corpus"))  # each run changes these
    files = (file for file in walk(path) if not (str(file).startswith(ours) or file.name.startswith(".")))
    return freshness.digest([path.resolve(), [(file.name, file.parent.name, freshness.status(file)) for file in files]])


def lock(descriptor: int, work: Path) -> None:
    """Lock the folder for as long as the calling shell, or any job of its, keeps this file open."""
    for _ in range(20):  # the jobs of a run that was just killed take a moment to end
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.1)
        except OSError:  # some cluster filesystems have no locks
            return
        else:
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"process {os.getppid()} on {os.uname().nodename}".encode())
            return
    holder = os.pread(descriptor, 200, 0).decode(errors="replace")
    raise LidkitError(f"another run ({holder}) is using {work}. Wait for it, stop it, or give another --work.")


log = logging.getLogger(__name__)


def check_options(options: Options, record: Record) -> None:
    """A slip of the keyboard is refused before it reaches the record."""
    corpus, train, test = (options[name] for name in ("corpus", "train", "test"))
    if corpus and (train or test):
        raise LidkitError("give --corpus, or --train and --test, not both.")
    if bool(train) != bool(test):
        raise LidkitError("give both --train and --test.")
    if options["arguments"] and (corpus or train) and not options["prepare"]:
        raise LidkitError(f"unexpected argument {options['arguments'].splitlines()[0]}. See --help.")
    if options["prepare"] and not (corpus or train or record.keeps_sets) and options["stage"] == "0":
        raise LidkitError("this recipe needs --corpus DIR. See --help.")
    if not options["seed"].isdecimal():
        raise LidkitError("--seed takes a whole number from 0.")
    for name in FILES:
        needed = options[name] != record.options.get(name) or first_stage(name) >= int(options["stage"])
        if options[name] and needed and not Path(options[name]).exists():
            raise LidkitError(f"{flag(name)} {options[name]}: no such file or folder.")


def update(record: Record, options: Options, given: list[str], work: Path) -> None:
    """Bring the record up to date, unless the run would start after a stage whose results no longer hold."""
    before, stage = dict(record.options), int(options["stage"])
    record.given = {name: options[name] for name in given if name not in FOR_ONE_CALL}
    changes = record.update(options, work)
    record.keeps_sets &= not any(options[name] for name in DATA[:3])
    if record.keeps_sets and any(
        first_stage(n) == 0 and n != "prepare" and before.get(n, v) != v for n, v in record.options.items()
    ):
        raise LidkitError(
            f"{work} does not know its corpus, and needs it to make new sets. Give --corpus, or --train and --test."
        )
    if stage > 1 and (name := _set_with_other_audio(work)):
        changes.append(f"the audio of the {name} set has changed")
        record.outdate(1)
    if record.outdated is not None and stage > record.outdated:
        cause = "; ".join(changes) or "an earlier call changed the options"
        raise LidkitError(f"{cause}. So stage {record.outdated} is out of date: start from --stage {record.outdated}.")
    for change in changes:
        log.info(change)


def _set_with_other_audio(work: Path) -> str | None:
    """A set whose audio is not that of its features. Audio that has all gone is no evidence."""
    from lidkit.io.datadir import DataDir
    from lidkit.recipe.utterances import audio_digest

    for name in ("train", "dev", "test"):
        then, folder = Stamp.read(work / "exp/mfcc" / name).settings.get("audio"), work / "data/sets" / name
        harmless = then, audio_digest(DataDir({}))
        if then and (folder / "wav.scp").exists() and audio_digest(DataDir.read(folder, needs=[])) not in harmless:
            return name
    return None
