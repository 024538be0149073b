"""What run.sh settles before its first stage: that its options make sense, and that earlier stages are still good."""

import logging
from pathlib import Path

from lidkit.errors import LidkitError
from lidkit.jobs.freshness import Stamp
from lidkit.recipe.work import DATA, FILES, FOR_ONE_CALL, Options, Record, first_stage, flag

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
