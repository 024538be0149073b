"""Stage 1: finding the speech in a data directory's audio, and computing its features."""

import argparse
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from lidkit.frontends.sources.cepstra import Analysis
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import GAPS, labels_only, table_files
from lidkit.jobs.step import Step
from lidkit.recipe import utterances
from lidkit.recipe.feature_dirs import ANALYSIS


def _analyse(
    data: DataDir, analyses: dict[str, Analysis], rate: int, gate: bool | None, folder: Path, job: int
) -> tuple[dict[str, dict[str, int]], dict[str, str], dict[str, str]]:
    """Write one shard's archives. Returns their offsets, each utterance's gaps, and the reasons for what is skipped."""
    gaps, skipped = dict[str, str](), dict[str, str]()
    with ExitStack() as stack:
        names = [f"{window}/{kind}.{job}.ark" for window in analyses for kind in ("mfcc", "vad")]
        names += [] if gate is None else [f"vad.{job}.ark"]
        writers = {name: stack.enter_context(ArchiveWriter(folder / name)) for name in names}
        for utterance, speech in utterances.read_speech(data, rate, bool(gate), skipped):
            found = {window: analysis(speech.samples) for window, analysis in analyses.items()}
            if gate is not None:
                writers[f"vad.{job}.ark"].write(utterance, speech.decisions)
            gaps[utterance] = str(speech.gaps)
            if reason := utterances.lack_of_speech(
                speech, [one.speech for one in found.values()] or [speech.decisions]
            ):
                skipped.setdefault(utterance, reason)
                continue
            for window, features in found.items():
                writers[f"{window}/mfcc.{job}.ark"].write(utterance, features.cepstra)
                writers[f"{window}/vad.{job}.ark"].write(utterance, features.speech)
    return {name: writer.offsets for name, writer in writers.items()}, gaps, skipped


def make(args: argparse.Namespace, analyses: dict[str, Analysis], rate: int, gate: bool | None) -> None:
    """From one decoding of `args.data`, make a feature directory below `args.out` for each of the analyses.

    Unless `gate` is None, speech is detected first, and `args.out` itself is the data with utt2gaps and vad.scp.
    """
    data = DataDir.read(args.data, needs=["wav.scp"])
    data.extra = {
        name: table for name, table in data.extra.items() if name in ("utt2perturbation", "utt2condition", GAPS)
    }
    settings = {"analyses": analyses, "rate": rate, "gate": gate, "max_skipped": args.max_skipped}
    step = Step(
        args.out, settings | {"audio": utterances.audio_digest(data)}, table_files(args.data), args.cmd, args.nj
    )
    if step.is_current():
        return
    with step:
        shards = step.shards(list(data.utt2spk), lambda utterance: data.segment(utterance).recording)
        tasks = [(data.subset(shard), analyses, rate, gate, step.staged(), job) for job, shard in enumerate(shards, 1)]
        tables, skipped = defaultdict[str, dict[str, str]](dict), dict[str, str]()
        for archives, gaps, reasons in step.map("mfcc", _analyse, tasks, memory=500e6):
            tables[GAPS] |= gaps
            skipped |= reasons
            for name, offsets in archives.items():
                tables[name.rsplit(".", 2)[0]] |= {key: f"{step.out / name}:{at}" for key, at in offsets.items()}
        with step.retrying("mfcc"):
            utterances.report_skipped(data, skipped, step.out / "skipped", args.max_skipped)

        for window, analysis in analyses.items():
            kept = labels_only(data)
            kept.extra |= {
                "feats.scp": tables[f"{window}/mfcc"],
                "vad.scp": tables[f"{window}/vad"],
                GAPS: tables[GAPS],
            }
            kept.subset(data.utt2spk.keys() - skipped.keys()).write(step.staged(window))
            models.save(step.staged(window) / ANALYSIS, analysis)
        if gate is not None:
            data.extra |= {"vad.scp": tables["vad"], GAPS: tables[GAPS]}
            data.write(step.staged())
