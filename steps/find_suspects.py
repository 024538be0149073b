#!/usr/bin/env python3
"""List the utterances of all three sets with the most doubtful labels first, and mark those with the same audio.

Each is scored by classifiers that learnt from other speakers of the training and development sets. Nothing is
dropped or relabelled. EXP/suspects.tsv gets the list.

Example:
    steps/find_suspects.py data/sets exp
"""

from pathlib import Path

from lidkit import script
from lidkit.data.sets import SETS
from lidkit.evaluation.scoring import write_rows
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import table_files
from lidkit.io.tables import read_list
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import suspects, systems, vector_dirs


def find(sets: Path, folders: list[Path], out: Path) -> None:
    data = {name: DataDir.read(sets / name, needs=["utt2lang"]) for name in SETS}
    if rows := suspects.table(data, folders, sorted(read_list(sets / "targets"))):
        write_rows(out, rows)


def main() -> None:
    parser = script.parser(__doc__)
    add_job_options(parser, split=False)
    parser.add_argument("sets", type=Path, help="a folder with train, dev, test and the list of targets")
    parser.add_argument("exp", type=Path, help="a run's folder, with systems.tsv and vectors/")
    args = parser.parse_args()

    folders = [folder.resolve() for folder in suspects.vector_folders(args.exp / systems.TABLE)]
    files = [[path for name in SETS for path in vector_dirs.vector_files(folder / name)] for folder in folders]
    inputs = [args.sets / "targets", *(path for name in SETS for path in table_files(args.sets / name))]
    inputs += [path for paths in files for path in paths]
    step = Step(args.exp / "suspects", {}, inputs, args.cmd, exports=[args.exp / suspects.TABLE])
    if not step.is_current():
        size = max((sum(path.stat().st_size for path in paths if path.suffix == ".ark") for paths in files), default=0)
        with step:
            step.run("find", find, args.sets.resolve(), folders, step.staged(suspects.TABLE), memory=1e9 + 2 * size)


if __name__ == "__main__":
    script.run(main)
