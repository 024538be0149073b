"""The work folder's record, exp/run.json: the options of its runs, and the first stage that they have outdated."""

import json
import logging
import os
import shlex
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.io import files
from lidkit.io.owned import publish_text
from lidkit.jobs import freshness
from lidkit.jobs.freshness import Stamp

log = logging.getLogger(__name__)
RECORD = "run.json"  # in exp/, or in the output of `lidkit evaluate`
RunOptions = dict[str, str]  # by the names of run.sh's variables; `arguments` has what follows them, one to a line

FOR_ONE_CALL = ("work", "stage", "stop_stage")
DATA = ("corpus", "train", "test", "dev")
# The folders that these options were given in, from which the relative paths in their files start.
CALLERS = {"data_caller": (*DATA, "arguments"), "vectors_caller": ("vectors",)}
NO_EFFECT = (*FOR_ONE_CALL, *CALLERS, "recipe", "defaults", "nj", "cmd", "device", "max_memory")  # on results
# The first stage whose results an option changes. For one that is not listed, it is stage 0.
FIRST_STAGES = {
    1: "sample_rate windows mfcc_config vad_config gate max_skipped",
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
    """What a run was asked to do, and how far its results still hold."""

    command: list[str] = field(default_factory=list)  # a call that gives these results in a new folder
    options: RunOptions = field(default_factory=dict)  # all that shaped the results, defaults included
    contents: dict[str, str] = field(default_factory=dict)  # digests of the files and folders that they name
    given: RunOptions = field(default_factory=dict)  # what calls have set, and later ones need not repeat
    outdated: int | None = None  # the first stage that has not run since an option changed
    keeps_sets: bool = False  # in format 2: whether data/sets stands in for a corpus that was never recorded

    @classmethod
    def read(cls, folder: Path) -> "Record | None":
        """The record in `folder`, or None if it has none."""
        if not (path := folder / RECORD).exists():
            return None
        try:
            stored = json.loads(files.read_text(path))
            options = {name: str(value) for name, value in stored.pop("options").items() if name not in NO_EFFECT}
            return cls(stored.pop("command"), options, **stored)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise LidkitError(f"{path} is damaged, or is not the record of a run. Move it away.") from None

    def write(self, folder: Path) -> None:
        publish_text(folder / RECORD, json.dumps(asdict(self), indent=1) + "\n")

    def recall(self, given: RunOptions) -> RunOptions:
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

    def update(self, options: RunOptions, work: Path) -> dict[str, str]:
        """Take these options, and outdate the stages that they change. Returns a sentence for each changed option."""
        options = {name: value for name, value in options.items() if name not in NO_EFFECT}
        contents = {name: found for name, value in options.items() if (found := _content(name, value, work))}
        by_content = self.contents.keys() & contents.keys()  # a file is the same wherever it lies
        by_value = [name for name in freshness.changed(self.options, options) if name not in by_content]
        changes = {}
        for name in (*freshness.changed(self.contents, contents), *by_value):
            old, new = shlex.quote(self.options[name]), shlex.quote(options[name])
            changes[name] = f"{new} has changed" if old == new else f"{flag(name)} was {old} and is now {new}"
            if (name, new) != ("experiments", "false"):
                self.outdate(first_stage(name))
        offline = {name: then for name, then in self.contents.items() if self.options.get(name) == options.get(name)}
        self.options, self.contents = options, offline | contents
        return changes

    def outdate(self, stage: int) -> None:
        self.outdated = stage if self.outdated is None else min(self.outdated, stage)

    def finish(self, first: int, last: int) -> None:
        """Note that the stages from `first` to `last` have run."""
        if self.outdated is not None and first <= self.outdated <= last:
            self.outdated = last + 1


def flag(name: str) -> str:
    return "--" if name == "arguments" else f"--{name.replace('_', '-')}"


def as_flags(options: RunOptions) -> dict[str, str]:
    """The options as they are typed, each on one line: num_gauss becomes --num-gauss."""
    return {flag(name): value.replace("\n", " ") for name, value in options.items()}


def _command(given: RunOptions) -> list[str]:
    """The call of run.sh, or of a corpus's recipe, that has these options."""
    own_recipe = "defaults" in given  # which gives --prepare itself, and takes that script's options among its own
    words = [str(Path(given.get("recipe", "")) / "run.sh") if own_recipe else "./run.sh"]
    for name, value in sorted(given.items()):
        if name not in (*NO_EFFECT, "arguments") and not (own_recipe and name == "prepare"):
            words += [word for part in value.split("\n") for word in (flag(name), part)]
    arguments = given.get("arguments", "").splitlines()
    return [*words, "--", *arguments] if arguments and not own_recipe else words + arguments


def first_stage(name: str) -> int:
    """The first stage whose results this option changes."""
    return next((stage for stage, names in FIRST_STAGES.items() if name in names.split()), 0)


def _content(name: str, value: str, work: Path) -> str | None:
    """A digest of the file that an option names, or of the names, sizes and dates of a folder's files."""
    if name not in (*FILES, *FILES_IF_THERE) or not (value.startswith("/") and (path := Path(value)).exists()):
        return None
    if not path.is_dir():
        return freshness.digest([freshness.content(path), path.parent if name == "corpus" else ""])
    from lidkit.corpora.folders import walk

    ours = tuple(f"{work / folder}/" for folder in ("exp", "data/sets", "data/corpus"))  # each run changes these
    found = (file for file in walk(path) if not (str(file).startswith(ours) or file.name.startswith(".")))
    return freshness.digest([path.resolve(), [(file.name, file.parent.name, freshness.status(file)) for file in found]])


def lock(descriptor: int, work: Path) -> None:
    """Lock the folder for as long as the calling shell, or any job of its, keeps this file open."""
    for _ in range(20):  # the jobs of a run that was just killed take a moment to end
        if files.lock(descriptor):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"process {os.getppid()} on {os.uname().nodename}".encode())
            return
        time.sleep(0.1)
    holder = os.pread(descriptor, 200, 0).decode(errors="replace")
    raise LidkitError(f"another run ({holder}) is using {work}. Wait for it, stop it, or give another --work.")


def check_options(options: RunOptions, record: Record) -> None:
    """Refuse options that contradict each other or name no file, before they reach the record."""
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


def require_known_data(options: RunOptions, work: Path) -> None:
    """Refuse to put the demo's sets in the place of others, in a folder that has no record of where they are from."""
    if options["corpus"] or options["train"] or not (work / "data/sets/train/utt2spk").exists():
        return
    audio = work / "data/sets/train/wav.scp"
    if options["prepare"] or not (audio.exists() and "/data/demo/audio/" in files.read_text(audio)):
        raise LidkitError(
            f"{work} has sets, but no exp/{RECORD} to say how they were made. Give the options of the original run "
            "once, with its --corpus, or its --train and --test. To run the demo, give another --work."
        )


def update(record: Record, options: RunOptions, given: list[str], work: Path) -> None:
    """Bring the record up to date, unless the run would start after a stage whose results no longer hold."""
    stage = int(options["stage"])
    record.given = {name: options[name] for name in given if name not in FOR_ONE_CALL}
    record.command, changes = _command(record.given), record.update(options, work)
    record.keeps_sets &= not (options["corpus"] or options["train"])
    if record.keeps_sets and any(first_stage(name) == 0 for name in changes.keys() - {"prepare"}):
        raise LidkitError(f"{work} needs its corpus to make new sets. Give --corpus, or --train and --test.")
    if stage > 1 and (name := _set_with_other_audio(work)):
        changes["audio"] = f"the audio of the {name} set has changed"
        record.outdate(1)
    if record.outdated is not None and stage > record.outdated:
        cause = "; ".join(changes.values()) or "an earlier call changed the options"
        raise LidkitError(f"{cause}. So stage {record.outdated} is out of date: start from --stage {record.outdated}.")
    for change in changes.values():
        log.info(change)


def _set_with_other_audio(work: Path) -> str | None:
    """The name of a set whose audio has changed since stage 1 read it. Audio that has all gone is no evidence."""
    from lidkit.io.datadir import DataDir
    from lidkit.recipe.utterances import audio_digest

    for name in ("train", "dev", "test"):
        # A run that changed its front ends has both stamps, and the one that it no longer uses may be stale.
        stamps = [Stamp.read(work / "exp" / kind / name) for kind in ("mfcc", "speech")]
        known = [stamp.settings["audio"] for stamp in stamps if "audio" in stamp.settings]
        folder, harmless = work / "data/sets" / name, (*known, audio_digest(DataDir({})))
        if known and (folder / "wav.scp").exists() and audio_digest(DataDir.read(folder, needs=[])) not in harmless:
            return name
    return None
