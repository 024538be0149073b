#!/usr/bin/env python3
"""Compute MFCC and speech decisions for one or more window lengths, from one decoding of the audio.

Each window gets a data directory with feats.scp and vad.scp: OUT/w20, OUT/w25 and so on. Utterances that
cannot be read, or hold no speech, are left out and listed in OUT/skipped.

Example:
    steps/make_mfcc.py --mfcc-config conf/mfcc.conf --vad-config conf/vad.conf --windows "20 25" \\
        data/train exp/mfcc/train
"""

import dataclasses
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.features.vad import EnergyVad
from lidkit.frontends.cepstra import Analysis
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.io.audio import AudioError
from lidkit.io.conf import read_conf, read_mfcc
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import labels_only, table_files
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import utterances
from lidkit.recipe.feature_dirs import ANALYSIS, analyse_all

TABLES = {"feats.scp": "mfcc", "vad.scp": "vad"}


def analyse(
    data: DataDir, analyses: dict[str, Analysis], folder: Path, job: int
) -> tuple[dict[str, dict[str, int]], dict[str, str]]:
    """Write one share's archives. Returns each archive's offsets, and the reasons for what was skipped."""
    rate, skipped = next(iter(analyses.values())).mfcc.sample_frequency, {}
    names = [f"{window}/{kind}.{job}.ark" for window in analyses for kind in TABLES.values()]
    with ExitStack() as stack:
        writers = [stack.enter_context(ArchiveWriter(folder / name)) for name in names]
        for utterance, samples in utterances.read_perturbed(data, rate):
            found = str(samples) if isinstance(samples, AudioError) else analyse_all(analyses.values(), samples)
            if isinstance(found, str):
                skipped[utterance] = found
                continue
            for writer, array in zip(writers, chain(*found), strict=True):
                writer.write(utterance, array)
    return {name: writer.offsets for name, writer in zip(names, writers, strict=True)}, skipped


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--mfcc-config", type=Path, help="options of compute-mfcc-feats (default: Kaldi's)")
    parser.add_argument("--vad-config", type=Path, help="options of the energy VAD (default: Kaldi's)")
    parser.add_argument("--windows", default="", help="window lengths in ms (default: the configured one)")
    parser.add_argument(
        "--sample-rate", type=script.size, help="in Hz; audio is resampled to it (default: auto, the file's)"
    )
    parser.add_argument("--max-skipped", type=float, default=utterances.MAX_SKIPPED_SHARE, help="a share")
    add_job_options(parser)
    parser.add_argument("data", type=Path, help="a data directory with wav.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    mfcc = read_mfcc(args.mfcc_config, args.sample_rate)
    vad = read_conf(args.vad_config, EnergyVad)
    windows = args.windows.replace(",", " ").split()
    if bad := [word for word in windows if not word.replace(".", "", 1).isdecimal()]:
        raise LidkitError(f'--windows takes lengths in ms, such as "10 20 30", not {bad[0]!r}.')
    analyses = {
        f"w{window}": Analysis(dataclasses.replace(mfcc, frame_length=float(window)), vad)
        for window in windows or [f"{mfcc.frame_length:g}"]
    }
    data = DataDir.read(args.data, needs=["wav.scp"])
    settings = {"analyses": analyses, "max_skipped": args.max_skipped, "audio": utterances.audio_digest(data)}
    step = Step(args.out, settings, table_files(args.data), args.cmd, args.nj)
    if step.is_current():
        return

    with step:
        shares = step.shards(list(data.utt2spk), lambda utterance: data.segment(utterance).recording)
        tasks = [(data.subset(share), analyses, step.staged(), job) for job, share in enumerate(shares, 1)]
        locations: dict[tuple[str, str], dict[str, str]] = {}
        skipped: dict[str, str] = {}
        for archives, reasons in step.map("mfcc", analyse, tasks, memory=500e6):
            skipped |= reasons
            for name, offsets in archives.items():
                table = locations.setdefault((Path(name).parent.name, Path(name).name.split(".")[0]), {})
                table |= {utterance: f"{step.out / name}:{offset}" for utterance, offset in offsets.items()}
        with step.retrying("mfcc"):
            utterances.report_skipped(data, skipped, step.out / "skipped", args.max_skipped)

        kept = labels_only(data, data.utt2spk.keys() - skipped.keys())
        for window, analysis in analyses.items():
            kept.extra |= {table: locations[window, kind] for table, kind in TABLES.items()}
            kept.write(step.staged(window))
            models.save(step.staged(window) / ANALYSIS, analysis)


if __name__ == "__main__":
    script.run(main)
