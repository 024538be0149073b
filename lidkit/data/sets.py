"""The training, development and test sets of a run, and what would make their results misleading."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from lidkit.corpora.clips import adopt_parts
from lidkit.corpora.reading import read_data_dir, speakers_unknown
from lidkit.data import duplicates
from lidkit.data.languages import check_case, check_labels, check_names
from lidkit.data.speakers import join_recurring_voices
from lidkit.data.split import hold_out
from lidkit.errors import LidkitError, some
from lidkit.io import owned
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import with_perturbations
from lidkit.io.files import write_text
from lidkit.io.tables import read_list

log = logging.getLogger(__name__)
SETS = ("train", "dev", "test")
SYNTHETIC = "The speech is synthetic: these figures say nothing of accuracy on real speech."
NO_REFIT = "no_refit"  # the file that keeps back ends from learning from the development set

Groups = list[list[tuple[str, str]]]  # of (set, utterance) with the same audio


@dataclass(frozen=True)
class Sets:
    """A run's sets, as stage 0 leaves them in data/sets."""

    parts: dict[str, DataDir]  # train, dev and test
    targets: list[str]
    notes: list[str]  # caveats, which the results repeat
    may_refit: bool  # false where learning from the development set could be learning the test's speakers
    synthetic: bool = False  # true if the training speech is synthesised

    def write(self, out: Path, perturbations: Collection[str] = ()) -> None:
        """Write the sets. Training and development sets that have audio get a copy of it for each perturbation."""
        if all((out / name).is_file() for name in ("targets", "notes")):
            adopt_parts(out, SETS, "targets", "notes")
        with owned.staging(out) as staged:
            for name, data in self.parts.items():
                kinds = list(dict.fromkeys(perturbations)) if data.wav and name != "test" else []
                with_perturbations(data, kinds, self.targets).write(staged / name)
            for folder in (staged, staged / "train"):
                write_text(folder / "targets", "".join(f"{language}\n" for language in self.targets))
            write_text(staged / "notes", "".join(f"{note}\n" for note in self.notes))
            if self.synthetic:
                write_text(staged / "train/synthetic", "")
            if not self.may_refit:
                write_text(staged / NO_REFIT, "")


def make_sets(
    folders: Mapping[str, Path],
    named: Collection[str] = (),
    renamed: Mapping[str, str] = {},
    test_share: float = 0.25,
    dev_share: float = 0.2,
    seed: int = 0,
) -> Sets:
    """Make the sets from the directories `all`, or `train` and `test`, and perhaps `dev`. A missing set is held out.

    `named` are the target languages, by default those in the file `targets`, or all. `renamed` maps labels.
    """
    source = "all" if "all" in folders and "train" not in folders else "train"
    if source == "train" and not {"train", "test"} <= folders.keys():
        raise LidkitError("give both --train and --test, or --prepared with a folder that holds them.")
    given = {name: _read(folder, renamed) for name, folder in folders.items() if name in (source, *SETS)}
    languages = set(given[source].utt2lang.values())
    for name, data in given.items():
        check_case([*data.utt2lang.values(), *languages], folders[name] / "utt2lang")
    if not named and (folders[source] / "targets").exists():
        named = read_list(folders[source] / "targets")
    targets = _targets(folders[source], languages, {renamed.get(name, name) for name in named})
    if "test" in given and not named:
        remedy = "give --language-map; if not, name the target languages with --targets."
        check_labels(targets, given["test"].utt2lang.values(), folders["test"] / "utt2lang", remedy)

    unknown = {name for name, data in given.items() if speakers_unknown(data)}
    groups = duplicates.same_audio(given)
    parts = dict(given)
    parts["train"], original = _gather_duplicates(parts.pop(source), source, groups)
    estimate = source in unknown and parts["train"].wav and "dev" not in given  # a dev set's voices stay apart
    few = join_recurring_voices(parts["train"], targets) if estimate else {}
    _require_voices([data for name, data in parts.items() if name != "test"], targets, few)
    if "test" not in parts:
        parts["train"], parts["test"] = _divide(parts["train"], original, languages, test_share, seed)
    if "dev" not in parts:
        parts["train"], parts["dev"] = _divide(parts["train"], original, targets, dev_share, seed)
    parts = {name: parts[name] for name in SETS}

    synthetic = {name for name, folder in folders.items() if (folder / "synthetic").exists()}
    notes = [SYNTHETIC] if synthetic else []
    if unknown:
        notes.append("Speakers are unknown, so one may be on both sides of a split and the figures too good.")
    if few:
        counts = some([f"{count} in {language}" for language, count in few.items()])
        notes.append(f"The recordings sound like those of few voices, and count as that many speakers: {counts}.")
    made_from = {name: name if name in given else source for name in SETS}
    leaks = {pair: list(_leaks(parts, made_from, groups, *pair)) for pair in combinations(SETS, 2)}
    notes += [note for found in leaks.values() for note in found]
    may_refit = "dev" not in given or not (leaks["dev", "test"] or unknown & {"dev", made_from["test"]})
    if not may_refit:
        notes.append("The dev set may have speakers of the test set, so it calibrates back ends and trains none.")
    return Sets(parts, targets, [*notes, *_coverage(parts, targets)], may_refit, source in synthetic)


def _read(folder: Path, renamed: Mapping[str, str]) -> DataDir:
    data = read_data_dir(folder)
    data.utt2lang = {utterance: renamed.get(language, language) for utterance, language in data.utt2lang.items()}
    return data


def _targets(source: Path, languages: set[str], named: set[str]) -> list[str]:
    targets = sorted(named or languages)
    if absent := set(targets) - languages:
        raise LidkitError(f"{source} has no {some(sorted(absent))}. Its languages are {some(sorted(languages), 50)}.")
    if len(targets) < 2:
        raise LidkitError(f"{source} has one target language, {targets[0]}. It takes two or more.")
    check_names(source, languages, targets)
    return targets


def _require_voices(parts: list[DataDir], targets: list[str], estimated: Mapping[str, int]) -> None:
    """Refuse data from which a model could only learn who is speaking."""
    voices = {(data.utt2lang[utterance], speaker) for data in parts for utterance, speaker in data.utt2spk.items()}
    counts = Counter(language for language, _ in voices)
    if 2 * len(lonely := [language for language in targets if counts[language] == 1]) > len(targets):
        have = "sound like one voice or one microphone" if estimated.keys() & lonely else "have one speaker"
        raise LidkitError(
            f"the recordings of {some(lonely)} each {have}, so a model would learn the voices and not the languages. "
            "Add speakers: three in each language at the least, and better twenty. If there are more already, name "
            "them, as in <language>/<speaker>/<file>, a manifest's speaker column or utt2spk."
        )


def _gather_duplicates(data: DataDir, name: str, groups: Groups) -> tuple[DataDir, dict[str, str]]:
    """Return the data with all duplicates under one speaker, and a map from each duplicate to its original."""
    ours = [found for group in groups if len(found := sorted(key for part, key in group if part == name)) > 1]
    if not ours:
        return data, {}
    data.utt2spk = duplicates.join_speakers(data.utt2spk, ours)
    original = {copy: first for first, *others in ours for copy in others}
    example = " and ".join(ours[0][:2])
    log.warning(f"{len(original)} utterances repeat the audio of others, such as {example}. Copies stay in one set.")
    if strays := sorted(copy for copy, first in original.items() if data.utt2spk[copy] != data.utt2spk[first]):
        log.warning(f"left out {len(strays)} copies of audio that many speakers have: {some(strays)}")
    return data.subset(data.utt2spk.keys() - strays), original


def _divide(
    data: DataDir, original: Mapping[str, str], languages: Collection[str], share: float, seed: int
) -> tuple[DataDir, DataDir]:
    """Return the rest and the held-out part. Other languages follow their speaker, and duplicates their original."""
    eligible = {key: who for key, who in data.utt2spk.items() if data.utt2lang[key] in languages}
    held = hold_out({key: who for key, who in eligible.items() if key not in original}, data.utt2lang, share, seed)
    speakers = {data.utt2spk[key] for key in held}
    held |= {key for key in data.utt2spk.keys() - eligible.keys() if data.utt2spk[key] in speakers}
    held = {key for key in data.utt2spk if original.get(key, key) in held}
    return data.subset(data.utt2spk.keys() - held), data.subset(held)


def _leaks(
    parts: Mapping[str, DataDir], made_from: Mapping[str, str], groups: Groups, first: str, second: str
) -> Iterator[str]:
    """Yield a note on the speakers, and one on the audio, that two sets have in common."""

    def members(group: list[tuple[str, str]], name: str) -> list[str]:
        return [key for part, key in group if part == made_from[name] and key in parts[name].utt2spk]

    ours, theirs, both = parts[first], parts[second], f"The {first} and {second} sets share"
    if speakers := sorted(set(ours.utt2spk.values()) & set(theirs.utt2spk.values())):
        yield f"{both} speakers, so the figures may be too good: {some(speakers)}."
    if copied := sorted(key for group in groups if members(group, first) for key in members(group, second)):
        count = f"{len(copied)} of the {len(theirs.utt2spk)} {second} utterances"
        yield f"{both} the audio of {count}, so the figures may be too good: {some(copied, 2)}."
    elif not speakers and (recordings := sorted(set(ours.wav.values()) & set(theirs.wav.values()))):
        yield f"{both} recordings, so the figures may be too good: {some(recordings, 2)}."


def _coverage(parts: Mapping[str, DataDir], targets: list[str]) -> Iterator[str]:
    """Yield notes on the languages that a set lacks, or has beyond the targets. Refuse a set with too few."""
    for name, data in parts.items():
        present = set(data.utt2lang.values()) & set(targets)
        if len(present) < (1 if name == "test" else 2):
            raise LidkitError(
                f"the {name} set would have {len(present)} of the target languages. Each language needs at least "
                "three different recordings, better from as many speakers."
            )
        if absent := set(targets) - present:
            yield f"The {name} set has no {some(sorted(absent))}."
    if others := sorted(set(parts["test"].utt2lang.values()) - set(targets)):
        yield f"Test segments in {some(others)} are out of set: only the open-set figures count them."
