"""Turning listed segments into vector directories, with any stored front ends."""

import argparse
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.cepstra import Cepstra
from lidkit.frontends.ivector import sizes
from lidkit.frontends.kept import Kept
from lidkit.frontends.protocol import FrontEnd, summarize
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import table_files
from lidkit.jobs.step import Step, together
from lidkit.recipe import utterances
from lidkit.recipe.feature_dirs import FeatureDir
from lidkit.recipe.shards import AudioShare, FeatureShare, choose_segments
from lidkit.recipe.vector_dirs import Written, write_vector_dir


def stored_front_ends(folder: Path) -> dict[str, Path]:
    """The files of the front ends that one training step left: its own, and those in folders of their names."""
    files = [folder / models.FINAL, *sorted(folder.glob(f"[!.]*/{models.FINAL}"))]
    return {file.parent.absolute().name: file for file in files}


def extract(outs: dict[Path, Path], args: argparse.Namespace) -> None:
    """Fill the folder of each front end's file, in one pass over `args.data`. The front ends share a source."""
    front_ends = [models.load(file, FrontEnd) for file in outs]
    source, dim = front_ends[0].source, front_ends[0].pooling.describe().get("Features")
    if any(front_end.source != source for front_end in front_ends):
        raise LidkitError(f"the front ends in {next(iter(outs)).parent} do not share a source. Train them again.")
    memory = sizes.PROCESS_BYTES + source.memory() + sum(front_end.pooling.memory() for front_end in front_ends)
    del front_ends  # or the jobs' forks would inherit them

    features, settings = None, {"conditions": args.conditions}
    inputs = [*table_files(args.cuts or args.data), *filter(None, [args.targets])]
    if isinstance(source, Cepstra) and (source.obstacle or (args.data / "feats.scp").exists()):
        features = FeatureDir.read(args.data)
        features.require_match(source, dim, next(iter(outs)))
        inputs += features.files()
    else:
        data = DataDir.read(args.data, needs=["wav.scp"])
        settings |= {"max_skipped": args.max_skipped, "audio": utterances.audio_digest(data)}
        inputs += table_files(args.data)
    steps = {file: Step(out, settings, [file, *inputs], args.cmd, args.nj) for file, out in outs.items()}
    if not (due := {file: step for file, step in steps.items() if not step.is_current()}):
        return

    segments = choose_segments(args.cuts or args.data, args.targets, args.conditions, copies=bool(features))
    with together(list(due.values())) as lead:
        shares = FeatureShare.divide(lead, features, segments) if features else AudioShare.divide(lead, data, segments)
        names = [f"ivector.{job}.ark" for job in range(1, len(shares) + 1)]
        kept = args.kept_frames and args.kept_frames.resolve()
        tasks = [
            ({file: step.staged(name) for file, step in due.items()}, share, args.device, kept)
            for name, share in zip(names, shares, strict=True)
        ]
        results = list(lead.map("extract", _extract, tasks, memory, devices.is_gpu(args.device), devices.LIBRARIES))
        if not features:
            reasons = {utterance: reason for _, unreadable in results for utterance, reason in unreadable.items()}
            with lead.retrying("extract"):
                utterances.report_skipped(data, reasons, lead.out / "skipped", args.max_skipped)
        for file, step in due.items():
            archives = [(step.out / name, written[file]) for name, (written, _) in zip(names, results, strict=True)]
            write_vector_dir(step.staged(), segments, archives, (models.identity(file), file))


def _extract(
    archives: dict[Path, Path], share: Any, device: str, kept: Path | None
) -> tuple[dict[Path, Written], dict[str, str]]:
    """Write one share's archive for each front end. Returns what they hold, and why any utterance was unreadable."""
    front_ends, size = [models.load(file, FrontEnd) for file in archives], sizes.batch_for(len(share.cuts))
    batches = [np.empty((size, 1 + front_end.pooling.size), np.float32) for front_end in front_ends]
    source = Kept(front_ends[0].source, kept) if kept else front_ends[0].source
    heard, speech = share.hear(source, device), [dict[str, float]() for _ in front_ends]
    with ExitStack() as stack:
        writers = [stack.enter_context(ArchiveWriter(archive)) for archive in archives.values()]
        for _ in range(0, len(share.cuts), size):
            names: list[str] = []
            for name, pieces in islice(heard, size):
                for batch, summary in zip(batches, summarize(front_ends, pieces, device), strict=True):
                    batch[len(names)] = summary
                names.append(name)
            for front_end, batch, writer, seconds in zip(front_ends, batches, writers, speech, strict=True):
                for name, vector, length in zip(names, *front_end.vectors(batch[: len(names)], device), strict=True):
                    writer.write(name, vector)
                    seconds[name] = float(length)
    written = {file: (writer.offsets, seconds) for file, writer, seconds in zip(archives, writers, speech, strict=True)}
    return written, share.unreadable
