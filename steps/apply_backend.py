#!/usr/bin/env python3
"""Score vectors with a trained back end. OUT/scores.tsv holds calibrated natural-log likelihoods.

A segment with no speech gets the same score for every language.

Example:
    steps/apply_backend.py exp/backends/w20_gaussian exp/vectors/w20/test exp/scores/w20_gaussian
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.io import models, vectors
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.jobs.step import Step
from lidkit.system import Backend


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("backend", type=Path, help="the folder that the back end's training wrote")
    parser.add_argument("vectors", type=Path, help="a folder with ivector.scp")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    model = args.backend / models.FINAL
    step = Step(args.out, {}, [model, *vectors.vector_files(args.vectors)])
    if step.is_current():
        return
    vectors.require_same_front_end(args.backend, args.vectors)
    backend, data = models.load(model, Backend), DataDir.read(args.vectors, needs=[])
    values, seconds = vectors.read_vectors(args.vectors, data)
    try:
        scores = backend(values, seconds)
    except ValueError:
        raise LidkitError(f"{args.backend} was not trained on vectors of length {values.shape[1]}.") from None
    with step:
        vectors.write_scores(step.staged(), ScoreTable(list(data.utt2spk), backend.languages, scores), seconds)


if __name__ == "__main__":
    script.run(main)
