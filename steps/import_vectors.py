#!/usr/bin/env python3
"""Make a vector directory of your own vectors, such as x-vectors, for the segments of a set.

FILE is a Kaldi archive or scp, keyed by utterance. Cuts and perturbed copies are used if it has them too, under
their names in SEGMENTS. An utterance that it lacks counts as one without speech. run.sh does this for --vectors.

Example:
    steps/import_vectors.py xvector exp/xvectors/xvector.scp exp/cuts/test exp/vectors/xvector/test
"""

from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.errors import LidkitError, some
from lidkit.frontends.poolings.moments import Moments
from lidkit.frontends.protocol import FrontEnd
from lidkit.frontends.sources.supplied import Supplied
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import cuts_of, originals, table_files
from lidkit.jobs.step import Step
from lidkit.recipe import utterances, vector_dirs

ARCHIVE = "ivector.ark"


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--max-skipped", type=float, default=utterances.MAX_SKIPPED_SHARE, help="a share")
    parser.add_argument("name", help="of the front end")
    parser.add_argument("file", type=Path)
    parser.add_argument("segments", type=Path, help="a data directory, or what steps/make_cuts.py wrote")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    inputs = [*vector_dirs.archive_files(args.file), *table_files(args.segments)]
    step = Step(args.out, {"name": args.name, "max_skipped": args.max_skipped}, inputs)
    if step.is_current():
        return
    data, seconds = DataDir.read(args.segments, needs=[]), dict[str, float]()
    cuts = cuts_of(data)
    whole = data.subset(name for name in originals(data) if cuts[name].is_whole)
    with step:
        with ArchiveWriter(step.staged(ARCHIVE)) as writer:
            for name, vector in vector_dirs.read_checked(args.file):
                if name in data.utt2spk:
                    writer.write(name, vector.astype(np.float32))
                    seconds[name] = vector_dirs.ASSUMED_SECONDS
            if not seconds:
                raise LidkitError(f"{args.file} has no utterance of {args.segments}. Use its ids: {some(cuts, 2)}.")
            missing = {name: f"{args.file} has no vector for it" for name in whole.utt2spk if name not in seconds}
            utterances.report_skipped(whole, missing, step.out / "skipped", args.max_skipped)
            for name in missing:
                writer.write(name, np.zeros(len(vector), np.float32))
                seconds[name] = 0
        models.save(file := step.staged(models.FINAL), FrontEnd(Supplied(args.name), Moments.raw(len(vector))))
        archives = [(step.out / ARCHIVE, (writer.offsets, seconds))]
        vector_dirs.write_vector_dir(
            step.staged(), data.subset(seconds), archives, (models.identity(file), step.out / file.name)
        )


if __name__ == "__main__":
    script.run(main)
