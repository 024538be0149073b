#!/usr/bin/env python3
"""Fuse score tables, given in the order that the fusion was trained with.

OUT/scores.tsv holds the closed-set log-likelihoods. With three languages or more, OUT/open_set.tsv holds the
same with the column `out`, for any other language.

Example:
    steps/apply_fusion.py exp/fusion/final exp/scores/w{10,20,30}_gaussian/scores.tsv exp/scores/final
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io import models
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.model import FinalFusion
from lidkit.recipe import vectors


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("fusion", type=Path, help="the folder that steps/train_fusion.py wrote")
    parser.add_argument("scores", type=Path, nargs="+", help="each system's score table")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    model = args.fusion / models.FINAL
    settings = {"order": [table.resolve() for table in args.scores]}
    step = Step(args.out, settings, [model, *vectors.score_files(args.scores)])
    if step.is_current():
        return
    final = models.load(model, FinalFusion)
    if len(args.scores) != len(final.fusion.weights):
        raise LidkitError(f"{args.fusion} fuses {len(final.fusion.weights)} systems, not {len(args.scores)}.")
    first, scores, seconds = vectors.read_aligned(args.scores, final.languages)
    fused, out = final(scores, seconds)
    with step:
        vectors.write_scores(step.staged(), ScoreTable(first.segments, final.languages, fused), seconds.mean(axis=0))
        if out is not None:
            ScoreTable(first.segments, final.languages, fused, out).write(step.staged("open_set.tsv"))


if __name__ == "__main__":
    script.run(main)
