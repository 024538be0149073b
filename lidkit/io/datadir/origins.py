"""The tables that say where a segment came from: utt2perturbation, utt2gaps, utt2cut and utt2condition."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from lidkit.features import augment
from lidkit.features.speech import NO_GAPS, Gaps
from lidkit.io.archive import archive_path
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import JOINT, out_of_speaker_order

WHOLE = "all"  # the condition of an utterance as it was given
GAPS = "utt2gaps"


class Cut(NamedTuple):
    """A stretch of an utterance, in seconds. As a line of utt2cut it has the form of Kaldi's sub-segments."""

    utterance: str = ""
    start: float = 0
    end: float = -1
    condition: str = WHOLE

    def __str__(self) -> str:
        return f"{self.utterance} {self.start:.3f} {self.end:.3f}"

    @property
    def is_whole(self) -> bool:
        return self.end < 0


def cuts_of(data: DataDir) -> dict[str, Cut]:
    """Each segment's place in its utterance, and its condition. Without utt2cut, the segments are the utterances."""
    places, nominal, cuts = data.extra.get("utt2cut", {}), data.extra.get("utt2condition", {}), {}
    for segment in data.utt2spk:
        utterance, start, end = places[segment].split() if places else (segment, "0", "-1")
        cuts[segment] = Cut(utterance, float(start), float(end), nominal.get(segment, WHOLE))
    return cuts


def gaps_of(data: DataDir, utterance: str) -> Gaps:
    """What the gate has dropped from an utterance, if the directory says that it dropped anything."""
    return Gaps.parse(data.extra[GAPS][utterance]) if utterance in data.extra.get(GAPS, {}) else NO_GAPS


def duration_of(condition: str) -> float:
    """The nominal seconds of a condition such as 10s; 0 for any other, such as a channel's name."""
    return float(condition[:-1]) if re.fullmatch(r"\d+s", condition) else 0.0


def conditions(data: DataDir) -> dict[str, list[str]]:
    """The segments of each condition: `all`, then the durations, shortest first."""
    groups = {WHOLE: [segment for segment, cut in cuts_of(data).items() if cut.is_whole]}
    nominal = data.extra.get("utt2condition", {})
    for name in sorted(set(nominal.values()) - {WHOLE}, key=lambda name: (duration_of(name), name)):
        groups[name] = [segment for segment, condition in nominal.items() if condition == name]
    return groups


def suffix_mark(data: DataDir) -> str:
    """What parts an id from the name of a copy or a cut: @, unless that upsets the order of speakers.

    It would where ids such as utt1 and utt10 have different speakers, since utt1@noise sorts after utt10.
    """
    suffixed = data.utt2spk | {f"{utterance}@~": speaker for utterance, speaker in data.utt2spk.items()}
    return JOINT if not out_of_speaker_order(data.utt2spk) and out_of_speaker_order(suffixed) else "@"


def with_perturbations(data: DataDir, kinds: list[str], languages: Collection[str]) -> DataDir:
    """The data, and for each perturbation a copy of each utterance in `languages`, with its audio and speaker."""
    if not kinds:
        return data
    result, mark = DataDir({}, wav=dict(data.wav), extra={"utt2perturbation": {}}), suffix_mark(data)
    for kind in [augment.NONE, *kinds]:
        augment.speed_of(kind)
        for utterance, speaker in data.utt2spk.items():
            if kind != augment.NONE and data.utt2lang[utterance] not in languages:
                continue
            copy = utterance if kind == augment.NONE else f"{utterance}{mark}{kind}"
            result.utt2spk[copy], result.utt2lang[copy] = speaker, data.utt2lang[utterance]
            result.extra["utt2perturbation"][copy] = kind
            if data.segments:
                result.segments[copy] = data.segments[utterance]
            elif data.wav:
                result.wav[copy] = data.wav[utterance]
    return result


def originals(data: DataDir) -> list[str]:
    """The segments that are not perturbed copies."""
    kinds = data.extra.get("utt2perturbation", {})
    return [segment for segment in data.utt2spk if kinds.get(segment, augment.NONE) == augment.NONE]


def labels_only(data: DataDir, segments: Iterable[str] | None = None) -> DataDir:
    """The speakers, languages and origins of these segments, to be written beside something made from them."""
    extra: dict[str, dict[str, str]] = {
        name: data.extra[name] for name in ("utt2perturbation", "utt2cut", "utt2condition") if name in data.extra
    }
    return DataDir(data.utt2spk, data.utt2lang, extra=extra).subset(data.utt2spk if segments is None else segments)


def table_files(folder: Path) -> list[Path]:
    """A data directory's own tables, as a step's inputs."""
    return [path for path in (folder / "wav.scp", folder / "segments", *folder.glob("utt2*")) if path.is_file()]


def archives_of(locations: Iterable[str]) -> list[Path]:
    """The files that these scp values lie in."""
    return list(filter(None, map(archive_path, {location.rpartition(":")[0] or location for location in locations})))
