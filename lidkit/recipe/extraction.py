"""Turning listed segments into vector directories, with any stored front ends.

A front end's training has already gathered the statistics of some segments. It leaves their vectors beside the front
end, under the fingerprint of the data, and extraction from the same data takes them from there.
"""

import argparse
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from lidkit.data.cuts import Cuts
from lidkit.errors import LidkitError
from lidkit.frontends import devices, statistics
from lidkit.frontends.protocol import FrontEnd
from lidkit.frontends.sources.cepstra import Cepstra
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter, read_archive
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import Cut, cuts_of, table_files
from lidkit.jobs import freshness
from lidkit.jobs.step import Step, together
from lidkit.recipe import utterances
from lidkit.recipe.feature_dirs import FeatureDir
from lidkit.recipe.shards import Shard, choose_segments
from lidkit.recipe.vector_dirs import Written, write_vector_dir


def fingerprint(data: DataDir | FeatureDir, gate: bool = True) -> str:
    """A digest of all that decides the speech of these utterances."""
    if isinstance(data, FeatureDir):
        return freshness.digest(sorted(map(freshness.content, data.files())))
    return freshness.digest([utterances.audio_digest(data), data.tables(), gate])


def _key(cut: Cut) -> str:
    return str(cut).replace(" ", ":")


def leave_vectors(folder: Path, data: str, job: int, rows: Iterable[tuple[Cut, np.ndarray, float]]) -> None:
    """For training: write segments of the data with that fingerprint, each with its vector and seconds of speech."""
    with ArchiveWriter(folder / f"vectors.{data}.{job}.ark") as writer:
        for cut, vector, seconds in rows:
            writer.write(_key(cut), np.append(np.float32(seconds), vector))


def _take_vectors(folder: Path, data: str, cuts: Cuts, archive: Path) -> Written:
    """Copy the vectors that training left of these segments."""
    names, seconds = {_key(cut): name for name, cut in cuts.items()}, {}
    with ArchiveWriter(archive) as writer:
        for key, row in (
            entry for file in sorted(folder.glob(f"vectors.{data}.*.ark")) for entry in read_archive(file)
        ):
            if name := names.pop(key, None):
                writer.write(name, row[1:])
                seconds[name] = float(row[0])
    return writer.offsets, seconds


def stored_front_ends(folder: Path) -> dict[str, Path]:
    """The files of the front ends that one training step left: its own, and those in folders of their names."""
    files = [folder / models.FINAL, *sorted(folder.glob(f"[!.]*/{models.FINAL}"))]
    return {file.parent.absolute().name: file for file in files}


def run(outs: dict[Path, Path], args: argparse.Namespace) -> None:
    """Fill the folder of each front end's file, in one pass over `args.data`."""
    front_ends = [models.load(file, FrontEnd) for file in outs]
    source, memory = front_ends[0].source, statistics.memory(front_ends)
    inputs = [*table_files(args.cuts or args.data), *filter(None, [args.targets])]
    data: DataDir | FeatureDir
    if isinstance(source, Cepstra) and (source.obstacle or (args.data / "feats.scp").exists()):
        data = FeatureDir.read(args.data)
        data.require_match(source, front_ends[0].pooling.describe().get("Features"), next(iter(outs)))
        inputs += data.files()
    else:
        data = DataDir.read(args.data, needs=["wav.scp"])
        inputs += table_files(args.data)
    del front_ends  # or the jobs' forks would inherit them
    settings = {"conditions": args.conditions, "max_skipped": args.max_skipped, "data": fingerprint(data, args.gate)}
    steps = {file: Step(out, settings, [file, *inputs], args.cmd, args.nj) for file, out in outs.items()}
    if not (due := {file: step for file, step in steps.items() if not step.is_current()}):
        return

    segments = choose_segments(args.cuts or args.data, args.targets, args.conditions, isinstance(data, FeatureDir))
    cuts = cuts_of(segments)
    if isinstance(data, FeatureDir) and not any(cut.utterance in data for cut in cuts.values()):
        raise LidkitError(f"{data.path} has none of the utterances that {segments.path} cuts. Give the same set's.")
    with together(list(due.values())) as lead:
        taken = [
            _take_vectors(file.parent, settings["data"], cuts, step.staged(_archive(0))) for file, step in due.items()
        ]
        rest = {name: cut for name, cut in cuts.items() if not all(name in offsets for offsets, _ in taken)}
        tasks = [
            ({file: step.staged(_archive(job)) for file, step in due.items()}, shard, args.device)
            for job, shard in enumerate(Shard.divide(lead, data, rest, args.gate), 1)
        ]
        results = list(lead.map("extract", _extract, tasks, memory, devices.is_gpu(args.device), devices.LIBRARIES))
        if isinstance(data, DataDir):
            reasons = {utterance: reason for _, skipped in results for utterance, reason in skipped.items()}
            with lead.retrying("extract"):
                utterances.report_skipped(data, reasons, lead.out / "skipped", args.max_skipped)
        for (file, step), *written in zip(due.items(), taken, *(parts for parts, _ in results), strict=True):
            archives = [(step.out / _archive(job), part) for job, part in enumerate(written)]
            write_vector_dir(step.staged(), segments, archives, (models.identity(file), file))


def _archive(job: int) -> str:
    return f"ivector.{job}.ark"


def _extract(archives: dict[Path, Path], shard: Shard, device: str) -> tuple[list[Written], dict[str, str]]:
    """Write one shard's archive for each front end. Returns what they hold, and why any utterance was unreadable."""
    front_ends = [models.load(file, FrontEnd) for file in archives]
    with ExitStack() as stack:
        outputs = [(stack.enter_context(ArchiveWriter(archive)), dict[str, float]()) for archive in archives.values()]
        for names, batch in shard.vectors(front_ends, device):
            for (writer, speech), (vectors, seconds) in zip(outputs, batch, strict=True):
                speech |= zip(names, seconds.tolist(), strict=True)
                for name, vector in zip(names, vectors, strict=True):
                    writer.write(name, vector)
    return [(writer.offsets, speech) for writer, speech in outputs], shard.skipped
