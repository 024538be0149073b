"""Speech decisions from outside, as stretches of time that any window length and any speed can read off."""

import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.features import augment
from lidkit.features.mfcc import Mfcc
from lidkit.features.speech import NO_GAPS, Gaps
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter, read_vector
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import parse_segment
from lidkit.io.datadir.origins import archives_of, gaps_of
from lidkit.io.tables import read_table
from lidkit.jobs.step import Step
from lidkit.recipe.feature_dirs import ANALYSIS, FeatureDir

log = logging.getLogger(__name__)
SILERO = "silero"
MARGINS = (-0.03, 0.03)  # seconds that widen each of Silero's stretches, so that weak onsets and endings stay in
TOLERANCE = 0.1  # seconds by which a vad.scp entry's length may differ, as Kaldi drops frames at the edges
Spoken = dict[str, np.ndarray]  # each utterance's stretches of speech, (stretches, 2) in seconds


def stretches(speech: np.ndarray, step: float) -> np.ndarray:
    """(steps,) booleans of `step` seconds each -> (stretches, 2) starts and ends in seconds."""
    return step * np.flatnonzero(np.diff(speech, prepend=False, append=False)).reshape(-1, 2)


def frame_decisions(
    spoken: np.ndarray, frames: int, mfcc: Mfcc, speed: float = 1.0, gaps: Gaps = NO_GAPS
) -> np.ndarray:
    """(frames,) booleans: whether each frame's centre lies in a stretch. The stretches may overlap.

    They are in the time of the unperturbed audio, which a copy runs through at its `speed`.
    The frames leave out the `gaps`.
    """
    first = (mfcc.frame_length if mfcc.snip_edges else mfcc.frame_shift) / 2
    centres = speed * gaps.to_utterance((first + mfcc.frame_shift * np.arange(frames)) / 1000)
    starts, ends = np.sort(spoken, axis=0).T
    return np.searchsorted(starts, centres, "right") > np.searchsorted(ends, centres, "right")


def detect(data: DataDir) -> Spoken:
    from lidkit.features.neural_vad import CHUNK_SECONDS, RATE, speech_probabilities

    spoken = {}
    for utterance, samples in read_utterances(data, RATE):
        if not isinstance(samples, np.ndarray):
            raise LidkitError(f"{utterance} has features, but its audio can no longer be read: {samples}")
        spoken[utterance] = stretches(speech_probabilities(samples, RATE) > 0.5, CHUNK_SECONDS) + MARGINS
    return spoken


def is_segments(table: dict[str, str]) -> bool:
    """A vad.scp's value is one location or a command, where a segment's is three words."""
    return any(len(words := value.split()) == 3 and words[1][0] in "-.0123456789" for value in table.values())


def from_segments(path: Path, table: dict[str, str], data: DataDir) -> Spoken:
    """The speech that a segments file lists. Its second column may name a recording, or an utterance."""
    listed: dict[str, list[tuple[float, float]]] = {}
    for name, value in table.items():
        source, start, end = parse_segment(value, path, name)
        listed.setdefault(source, []).append((start, np.inf if end is None else end))
    spoken = {}
    for utterance in data.utt2spk:
        recording, start, _ = data.segment(utterance)
        times = np.subtract(listed[recording], start) if recording in listed else listed.get(utterance, [])
        spoken[utterance] = np.reshape(times, (-1, 2))
    return spoken


def from_scp(
    path: Path, table: dict[str, str], data: DataDir, features: FeatureDir
) -> Iterator[tuple[str, np.ndarray]]:
    if missing := [utterance for utterance in data.utt2spk if utterance not in table]:
        raise LidkitError(
            f"{path} has no decisions for {some(missing)}. It needs those of every utterance in every set."
        )
    step = 1 / features.frames_per_second
    for utterance in data.utt2spk:
        speech, frames = read_vector(table[utterance]) > 0.5, len(features[utterance].speech())
        frames += round(gaps_of(features.data, utterance).lengths.sum() / step)
        if abs(frames - len(speech)) * step > TOLERANCE:
            raise LidkitError(
                f"{path}: {utterance} has {len(speech)} decisions for {frames} frames. Give {1 / step:g} a second."
            )
        yield utterance, stretches(speech, step) + (frames - len(speech)) * step / 2


def write_decisions(spoken: Spoken, features: FeatureDir, step: Step) -> None:
    """Stage one window's feature directory. A perturbed copy, NAME@PERTURBATION, takes the decisions of NAME."""
    name, kinds = features.path.name, features.data.extra.get("utt2perturbation", {})
    mfcc = features.analysis.mfcc if features.analysis else Mfcc()
    with ArchiveWriter(step.staged(f"{name}/vad.ark")) as writer:
        for utterance in features.data.utt2spk:
            kind = kinds.get(utterance, augment.NONE)
            times = spoken.get(features.data.original(utterance), np.empty((0, 2)))
            frames = len(features[utterance].speech())
            gaps = gaps_of(features.data, utterance)
            writer.write(utterance, frame_decisions(times, frames, mfcc, augment.speed_of(kind), gaps))
    locations = {utterance: f"{step.out / name / 'vad.ark'}:{offset}" for utterance, offset in writer.offsets.items()}
    dataclasses.replace(features.data, extra=features.data.extra | {"vad.scp": locations}).write(step.staged(name))
    if features.analysis:
        models.save(step.staged(name) / ANALYSIS, dataclasses.replace(features.analysis, vad=None))


def files_of(vad: str) -> list[Path]:
    """All that these decisions are read from, as a step's inputs."""
    if vad == SILERO:
        return []
    return [Path(vad), *([] if is_segments(table := read_table(vad)) else archives_of(table.values()))]


def run(step: Step, vad: str, data: DataDir, windows: list[FeatureDir]) -> None:
    """Write a feature directory for each window, with the decisions of `vad`: SILERO, or a file."""
    if vad == SILERO:
        shards = step.shards(list(data.utt2spk), lambda utterance: data.segment(utterance).recording)
        jobs = step.map("silero", detect, [(data.subset(shard),) for shard in shards], memory=500e6)
        spoken = {utterance: times for job in jobs for utterance, times in job.items()}
    elif is_segments(table := read_table(vad)):
        spoken = from_segments(Path(vad), table, data)
    else:
        spoken = dict(from_scp(Path(vad), table, data, windows[0]))
    if silent := [utterance for utterance, times in spoken.items() if not len(times)]:
        message = f"{vad} has no speech in {len(silent)} of the {len(spoken)} utterances of {windows[0].path}"
        if 2 * len(silent) > len(spoken):
            raise LidkitError(f"{message}: {some(silent)}. Give decisions for this data, under these names.")
        log.warning(f"{message}: {some(silent)}")
    for features in windows:
        write_decisions(spoken, features, step)
