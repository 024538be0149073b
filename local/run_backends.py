#!/usr/bin/env python3
"""Train several back ends on one front end's vectors, and score its test set with each.

It does what steps/train_backend.py, local/train_exemplars.py and steps/apply_backend.py do for one back end, but
reads the vectors and starts scikit-learn once. With VECTORS named w20, the back end `cosine` goes to
EXP/backends/w20_cosine, and its scores to EXP/scores/w20_cosine.

Example:
    local/run_backends.py --backends "gaussian cosine exemplar_soft" exp/vectors/w20 exp
"""

from pathlib import Path

from lidkit import script
from lidkit.backends.encoding import ENCODERS
from lidkit.backends.training import TRAIN_ON
from lidkit.errors import LidkitError
from lidkit.recipe import backends as backend
from lidkit.recipe.backends import Plan


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--backends", default="gaussian", help="such as gaussian, or exemplar_ and an encoder")
    parser.add_argument("--exemplars", type=script.size, default="auto", help="for each language; auto is up to 8")
    parser.add_argument("--exemplars-train-on", choices=TRAIN_ON, default="all", help="matched keeps durations apart")
    parser.add_argument("--seed", type=int, default=0, help="for k-means")
    backend.add_options(parser)
    parser.add_argument("vectors", type=Path, help="a folder with the vector folders train, dev and test")
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    known = {kind: Plan.classic(kind, "all") for kind in backend.CLASSIC}
    for encoder in (*ENCODERS, "none"):
        known[f"exemplar_{encoder}"] = Plan.exemplar(
            encoder, args.exemplars_train_on, exemplars=args.exemplars, random_state=args.seed
        )
    if unknown := [name for name in args.backends.split() if name not in known]:
        raise LidkitError(f"there is no back end {unknown[0]!r}. Choose from {', '.join(known)}.")
    systems = {f"{args.vectors.absolute().name}_{name}": known[name] for name in args.backends.split()}
    plans = {args.exp / "backends" / system: plan for system, plan in systems.items()}
    backend.train(plans, args.vectors / "train", args.vectors / "dev", args)
    backend.apply({trained: args.exp / "scores" / trained.name for trained in plans}, args.vectors / "test")


if __name__ == "__main__":
    script.run(main)
