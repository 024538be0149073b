#!/usr/bin/env python3
"""Train the back ends of one front end's systems, and score its test set with each.

They share a job, which reads the vectors once. With VECTORS named w20, the back end `cosine` goes to
EXP/backends/w20_cosine, and its scores to EXP/scores/w20_cosine.

Example:
    local/run_backends.py --table exp/systems.tsv exp/vectors/w20 exp
    local/run_backends.py --backends "gaussian cosine exemplar_soft" exp/vectors/w20 exp
"""

from pathlib import Path

from lidkit import script
from lidkit.recipe import backend_steps, systems


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--table", type=Path, help="a run's table of systems")
    parser.add_argument("--backends", default="gaussian", help="their names, where there is no table")
    backend_steps.add_options(parser)
    parser.add_argument("vectors", type=Path, help="a folder with the vector folders train, dev and test")
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    front_end = args.vectors.absolute().name
    rows = systems.read(args.table) if args.table else systems.pairs([front_end], args.backends.split())
    ours = [row for row in rows if row.front_end == front_end]
    specs = {row.trained(args.exp): backend_steps.BackendSpec.of(row.backend, args) for row in ours}
    backend_steps.train(specs, args.vectors / "train", args.vectors / "dev", args)
    backend_steps.apply({row.trained(args.exp): row.scores(args.exp).parent for row in ours}, args.vectors / "test")


if __name__ == "__main__":
    script.run(main)
