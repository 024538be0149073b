#!/usr/bin/env python3
"""Fuse score tables. lidkit's own are matched by system; give any others in the order of the fusion's training.

OUT/scores.tsv holds the closed-set log-likelihoods. With three languages or more, OUT/open_set.tsv holds the
same with the column `out`, for any other language.

Example:
    steps/apply_fusion.py exp/fusion/final exp/scores/w{10,20,30}_gaussian/scores.tsv exp/scores/final
"""

from pathlib import Path

from lidkit import script
from lidkit.io import models
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.model import FinalFusion
from lidkit.recipe import provenance, systems
from lidkit.recipe.score_dirs import read_aligned, read_others, score_files, write_scores


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--table", type=Path, help="a run's table of systems, in place of SCORES")
    parser.add_argument("fusion", type=Path, help="the folder that steps/train_fusion.py wrote")
    parser.add_argument("scores", type=Path, nargs="*", help="each system's score table")
    parser.add_argument("out", type=Path)
    args = parser.parse_intermixed_args()

    model = args.fusion / models.FINAL
    final = models.load(model, FinalFusion)
    tables = [row.scores(args.table.parent) for row in systems.fused(args.table)] if args.table else args.scores
    tables = provenance.in_order(tables, args.fusion)
    step = Step(args.out, {"order": [table.resolve() for table in tables]}, [model, *score_files(tables)])
    if step.is_current():
        return
    # Among a run's systems, those on the user's own vectors may have no scores for the cuts.
    first, scores, seconds = read_aligned(tables, final.languages, common=bool(args.table))
    fused, out = final(scores, seconds, read_others(tables, first.segments))
    with step:
        write_scores(step.staged(), ScoreTable(first.segments, final.languages, fused, out), seconds.mean(axis=0))


if __name__ == "__main__":
    script.run(main)
