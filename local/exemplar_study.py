#!/usr/bin/env python3
"""Repeat the exemplar paper's experiments on one front end's vectors.

Every encoder, the cosine baseline and the SVM alone learn from cuts of 30, 10 and 3 s, with and without LDA and
WCCN, and are judged by the pooled EER of their raw scores. OUT gets table1.tsv, figure2.tsv (the cosine encoder
against the number of exemplars), gains.tsv, and notes on what the corpus could not supply.

Example:
    local/exemplar_study.py --targets data/sets/targets --nj 4 exp/vectors/w20 exp/experiments/exemplars
"""

from pathlib import Path

from lidkit import script
from lidkit.experiments import study
from lidkit.jobs.step import Step


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--exemplars", type=script.size, default="auto", help="for each language; auto is up to 8")
    parser.add_argument("--seed", type=int, default=0, help="for k-means")
    study.add_options(parser)
    parser.add_argument("vectors", type=Path, help="a folder with the vectors of train and test")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    folder, languages = args.vectors.resolve(), study.read_languages(args.targets, args.vectors)
    options = {"languages": languages, "exemplars": args.exemplars, "seed": args.seed}
    step = Step(args.out, options, study.vector_files([folder], ["train", "test"]), args.cmd, args.nj)
    if not step.is_current():
        from lidkit.experiments import exemplar_study

        with step:
            exemplar_study.run(step, folder, languages, args.exemplars, args.seed)


if __name__ == "__main__":
    script.run(main)
