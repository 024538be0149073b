#!/usr/bin/env python3
"""Make the training, development and test sets, and say what would make their results misleading.

The input is one data directory to divide by speaker, or a training and a test directory. Development speakers,
for calibration, are held out of training unless --dev gives others. OUT gets the three directories, the list of
target languages, and `notes`, which the results repeat.

Example:
    local/make_sets.py --prepared data/corpus data/sets
    local/make_sets.py --train data/train --test data/test data/sets
"""

import logging
from itertools import combinations
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError, some
from lidkit.evaluation import scoring
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import with_perturbations
from lidkit.io.datadir.wavscp import anchored
from lidkit.io.files import write_text
from lidkit.io.tables import read_labels, read_list
from lidkit.recipe.split import hold_out

log = logging.getLogger("lidkit")
RESERVED = ("segmentid", "out", "unknown")  # these mean something else in score tables and answers


def read(folder: Path, renamed: dict[str, str]) -> DataDir:
    data = DataDir.read(folder)
    data.utt2lang = {utterance: renamed.get(language, language) for utterance, language in data.utt2lang.items()}
    data.wav = {recording: anchored(entry) for recording, entry in data.wav.items()}
    data.extra = {name: table for name, table in data.extra.items() if name == "utt2condition"}
    return data


def divide(data: DataDir, targets: list[str], share: float, seed: int) -> tuple[DataDir, DataDir]:
    """What stays, and what is held out. Other languages stay, unless their speaker is held out."""
    eligible = {
        utterance: speaker for utterance, speaker in data.utt2spk.items() if data.utt2lang[utterance] in targets
    }
    held = hold_out(eligible, data.utt2lang, share, seed)
    speakers = {data.utt2spk[utterance] for utterance in held}
    held |= {utterance for utterance in data.utt2spk.keys() - eligible.keys() if data.utt2spk[utterance] in speakers}
    return data.subset(data.utt2spk.keys() - held), data.subset(held)


def caveats(sets: dict[str, DataDir], folders: list[Path]) -> list[str]:
    notes = []
    if any((folder / "synthetic").exists() for folder in folders):
        notes.append("The speech is synthetic: these figures say nothing of accuracy on real speech.")
    if any((folder / "speakers_unknown").exists() for folder in folders) or any(
        len(data.utt2spk) > 1
        and all(speaker in (key, data.segment(key).recording) for key, speaker in data.utt2spk.items())
        for data in sets.values()
    ):
        notes.append("Speakers are unknown, so one may be on both sides of a split and the figures too good.")
    for (first, ours), (second, theirs) in combinations(sets.items(), 2):
        if shared := sorted(set(ours.utt2spk.values()) & set(theirs.utt2spk.values())):
            notes.append(
                f"The {first} and {second} sets share speakers, so the figures may be too good: {some(shared)}."
            )
        elif shared := sorted(set(ours.wav.values()) & set(theirs.wav.values())):
            notes.append(
                f"The {first} and {second} sets share recordings, so the figures may be too good: {some(shared, 2)}."
            )
    return notes


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--prepared", type=Path, help="what a preparation script wrote: all, or train, test and dev")
    for name in ("train", "test", "dev"):
        parser.add_argument(f"--{name}", type=Path, help="a data directory with wav.scp and utt2lang")
    parser.add_argument("--targets", default="", help="the target languages (default: TRAIN/targets, or all)")
    parser.add_argument("--language-map", type=Path, help="lines of 'label, the label to use instead'")
    parser.add_argument("--test-share", type=float, default=0.25, help="of a directory that is divided")
    parser.add_argument("--dev-share", type=float, default=0.2, help="of the training data")
    parser.add_argument("--perturbations", default="", help="training copies: any of speedFACTOR, noise, reverb")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of speakers")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    folders = {name: args.prepared / name for name in ("all", "train", "dev", "test")} if args.prepared else {}
    folders = {name: folder for name, folder in folders.items() if (folder / "utt2spk").exists()}
    folders |= {name: folder for name in ("train", "dev", "test") if (folder := getattr(args, name))}
    if "all" not in folders and not {"train", "test"} <= folders.keys():
        raise LidkitError("give both --train and --test, or --prepared with a folder that holds them.")
    for folder in folders.values():
        if folder.resolve() in [(args.out / name).resolve() for name in ("train", "dev", "test")]:
            raise LidkitError(f"{folder} would be overwritten. Keep your own directories elsewhere.")
    renamed = read_labels(args.language_map) if args.language_map else {}
    sets = {name: read(folder, renamed) for name, folder in folders.items()}

    for name, data in sets.items():
        scoring.check_case(
            [*data.utt2lang.values(), *sets.get("train", data).utt2lang.values()], folders[name] / "utt2lang"
        )
    source = folders.get("train") or folders["all"]
    languages = set((sets.get("train") or sets["all"]).utt2lang.values())
    named = args.targets.replace(",", " ").split() or (
        read_list(source / "targets") if (source / "targets").exists() else []
    )
    targets = sorted({renamed.get(language, language) for language in named} or languages)
    if absent := set(targets) - languages:
        raise LidkitError(f"{source} has no {some(sorted(absent))}. Its languages are {some(sorted(languages), 50)}.")
    if len(targets) < 2:
        raise LidkitError(f"{source} has one target language, {targets[0]}. It takes two or more.")
    if reserved := set(targets) & set(RESERVED):
        raise LidkitError(
            f"{source}: a language may not be called {some(reserved)}. Rename it, or leave it out of --targets."
        )

    if "all" in sets:
        everything = sets.pop("all")
        train, test = divide(everything, sorted(languages), args.test_share, args.seed)
        sets = {"train": train, "test": test} | sets
    elif not named:
        remedy = "give --language-map; if not, name the target languages with --targets."
        scoring.check_labels(targets, sets["test"].utt2lang.values(), folders["test"] / "utt2lang", remedy)
    if "dev" not in sets:
        sets["train"], sets["dev"] = divide(sets["train"], targets, args.dev_share, args.seed)
    sets = {name: sets[name] for name in ("train", "dev", "test")}

    notes = caveats(sets, list(folders.values()))
    for name, data in sets.items():
        present = set(data.utt2lang.values()) & set(targets)
        if len(present) < (1 if name == "test" else 2):
            raise LidkitError(
                f"the {name} set would have {len(present)} of the target languages. Each language needs at least "
                "three recordings, better from as many speakers."
            )
        if absent := set(targets) - present:
            notes.append(f"The {name} set has no {some(sorted(absent))}.")
    if others := sorted(set(sets["test"].utt2lang.values()) - set(targets)):
        notes.append(f"Test segments in {some(others)} are out of set: only the open-set figures count them.")

    kinds = list(dict.fromkeys(args.perturbations.split()))
    for name, data in sets.items():
        with_perturbations(data, [] if name == "test" else kinds, targets).write(args.out / name)
        log.info(f"{name}: {len(data.utt2spk)} utterances from {len(set(data.utt2spk.values()))} speakers")
    write_text(args.out / "targets", "".join(f"{language}\n" for language in targets))
    write_text(args.out / "notes", "".join(f"{note}\n" for note in notes))
    for note in notes:
        log.warning(note)


if __name__ == "__main__":
    script.run(main)
