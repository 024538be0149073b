#!/usr/bin/env python3
"""Train a fusion of several systems' calibrated scores on development data. One system is only recalibrated.

Rows and columns are matched by name. Weights depend on the seconds of speech where a table has utt2speech
beside it. The fusion also learns an out-of-set score, and how far its voices warrant confidence.

Example:
    steps/train_fusion.py exp/cuts/dev exp/backends/w{10,20,30}_gaussian/dev/scores.tsv exp/fusion/final
"""

from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.backends.trained import Backend
from lidkit.errors import LidkitError, some
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import table_files
from lidkit.jobs.step import Step, add_job_options
from lidkit.model import FinalFusion
from lidkit.recipe import provenance, systems
from lidkit.recipe.score_dirs import read_aligned, read_others, score_files


def train(folder: Path, tables: list[Path], backends: list[Path | None], out: Path) -> None:
    data = DataDir.read(folder, needs=["utt2lang"])
    first, scores, seconds = read_aligned(tables, common=True)  # front ends may differ on what is silent
    if unknown := [segment for segment in first.segments if segment not in data.utt2lang]:
        raise LidkitError(f"{folder / 'utt2lang'} has no language for {some(unknown)}. Give the data that was scored.")
    number = {language: place for place, language in enumerate(first.languages)}
    labels = np.array([number.get(data.utt2lang[segment], -1) for segment in first.segments])
    speakers, duration = np.array([data.utt2spk[segment] for segment in first.segments]), seconds.mean(axis=0)
    used = (labels >= 0) & (duration > 0)
    if len(set(labels[used])) < 2:
        raise LidkitError(f"{folder} needs scored segments in at least two of the tables' languages.")

    others = read_others(tables, first.segments)[:, used]
    shares = np.zeros(len(tables))
    for place, file in enumerate(backends):
        if file and file.exists() and np.isfinite(others[place]).all() and (known := models.load(file, Backend).others):
            shares[place] = known.share
    final = FinalFusion.fit(
        first.languages, scores[:, used], labels[used], duration[used], speakers[used], others, shares
    )
    models.save(out / models.FINAL, final)


def main() -> None:
    parser = script.parser(__doc__)
    add_job_options(parser, split=False)
    parser.add_argument("--table", type=Path, help="a run's table of systems, in place of SCORES")
    parser.add_argument("data", type=Path, help="a folder with the utt2lang and utt2spk of the scored segments")
    parser.add_argument("scores", type=Path, nargs="*", help="each system's score table")
    parser.add_argument("out", type=Path)
    args = parser.parse_intermixed_args()

    rows = systems.fused(args.table) if args.table else []
    if not (tables := [row.dev_scores(args.table.parent) for row in rows] or args.scores):
        parser.error("give score tables, or --table")
    settings, backends = {"order": [table.resolve() for table in tables]}, list(map(provenance.backend_behind, tables))
    step = Step(args.out, settings, [*table_files(args.data), *score_files(tables), *filter(None, backends)], args.cmd)
    if not step.is_current():
        with step:
            step.run("train", train, args.data, tables, backends, step.staged(), memory=1e9)


if __name__ == "__main__":
    script.run(main)
