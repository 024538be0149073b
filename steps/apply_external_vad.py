#!/usr/bin/env python3
"""Give several windows' features one set of speech decisions, made without regard to the window.

The decisions come from Silero's neural VAD, from a Kaldi vad.scp at the features' frame rate, or from a segments
file of the speech ('name recording start end'). They are taken for the unperturbed audio, and stretched for copies
at other speeds. Each feature directory gets one of the same name under OUT, which uses the same stored cepstra.

Example:
    steps/apply_external_vad.py --vad silero --nj 4 data/sets/train exp/mfcc/train/w{10,20,30} exp/mfcc_vad/train
"""

import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.errors import LidkitError, some
from lidkit.experiments.external_vad import frame_decisions, stretches
from lidkit.features import augment
from lidkit.features.mfcc import Mfcc
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter, read_vector
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import parse_segment
from lidkit.io.datadir.origins import archives_of, originals, table_files
from lidkit.io.tables import read_table
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import utterances
from lidkit.recipe.features import ANALYSIS, FeatureDir

log = logging.getLogger("lidkit")
SILERO = "silero"
MARGINS = (-0.03, 0.03)  # seconds that widen each of Silero's stretches, so that weak onsets and endings stay in
TOLERANCE = 0.1  # seconds by which a vad.scp entry's length may differ, as Kaldi drops frames at the edges
Spoken = dict[str, np.ndarray]  # each utterance's stretches of speech, (stretches, 2) in seconds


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
    """The second column may name a recording, or an utterance."""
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
        if abs(frames - len(speech)) * step > TOLERANCE:
            raise LidkitError(
                f"{path}: {utterance} has {len(speech)} decisions for {frames} frames. Give {1 / step:g} a second."
            )
        yield utterance, stretches(speech, step) + (frames - len(speech)) * step / 2


def write_decisions(spoken: Spoken, features: FeatureDir, step: Step) -> None:
    """A perturbed copy, NAME@PERTURBATION, takes the decisions of NAME."""
    name, kinds = features.path.name, features.data.extra.get("utt2perturbation", {})
    mfcc = features.analysis.mfcc if features.analysis else Mfcc()
    with ArchiveWriter(step.staged(f"{name}/vad.ark")) as writer:
        for utterance in features.data.utt2spk:
            kind = kinds.get(utterance, augment.NONE)
            times, frames = (
                spoken.get(features.data.original(utterance), np.empty((0, 2))),
                len(features[utterance].speech()),
            )
            writer.write(utterance, frame_decisions(times, frames, mfcc, augment.speed_of(kind)).astype(np.float32))
    locations = {utterance: f"{step.out / name / 'vad.ark'}:{offset}" for utterance, offset in writer.offsets.items()}
    dataclasses.replace(features.data, extra=features.data.extra | {"vad.scp": locations}).write(step.staged(name))
    if features.analysis:
        models.save(step.staged(name) / ANALYSIS, dataclasses.replace(features.analysis, vad=None))


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--vad", default=SILERO, help="silero, a vad.scp, or a segments file")
    add_job_options(parser)
    parser.add_argument("data", type=Path, help="the data directory that the features were made from")
    parser.add_argument("features", type=Path, nargs="+", help="each window's feature directory")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    windows = [FeatureDir.read(path.resolve()) for path in args.features]
    if len({features.path.name for features in windows}) < len(windows):
        raise LidkitError("the feature directories need different names, such as w10 and w20.")
    data = DataDir.read(args.data, needs=["wav.scp"] * (args.vad == SILERO)).subset(originals(windows[0].data))
    inputs = [*table_files(args.data), *(path for features in windows for path in features.files())]
    source, table = Path(args.vad), {} if args.vad == SILERO else read_table(args.vad)
    if args.vad != SILERO:
        inputs += [source, *([] if is_segments(table) else archives_of(table.values()))]
    step = Step(args.out, {"audio": args.vad == SILERO and utterances.audio_digest(data)}, inputs, args.cmd, args.nj)
    if step.is_current():
        return

    with step:
        if args.vad == SILERO:
            shares = step.shares(list(data.utt2spk), lambda utterance: data.segment(utterance).recording)
            jobs = step.map("silero", detect, [(data.subset(share),) for share in shares], memory=500e6)
            spoken = {utterance: times for job in jobs for utterance, times in job.items()}
        elif is_segments(table):
            spoken = from_segments(source, table, data)
        else:
            spoken = dict(from_scp(source, table, data, windows[0]))
        if silent := [utterance for utterance, times in spoken.items() if not len(times)]:
            message = f"{args.vad} has no speech in {len(silent)} of the {len(spoken)} utterances of {args.data}"
            if 2 * len(silent) > len(spoken):
                raise LidkitError(f"{message}: {some(silent)}. Give decisions for this data, under these names.")
            log.warning(f"{message}: {some(silent)}")
        for features in windows:
            write_decisions(spoken, features, step)


if __name__ == "__main__":
    script.run(main)
