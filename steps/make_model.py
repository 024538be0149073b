#!/usr/bin/env python3
"""Gather a fusion, its back ends and their front ends into one folder, which is all that `lidkit identify` needs.

Example:
    steps/make_model.py exp/fusion/final exp/model
"""

from pathlib import Path

from lidkit import script
from lidkit.backends.trained import Backend
from lidkit.errors import LidkitError
from lidkit.frontends.protocol import FrontEnd
from lidkit.io import models
from lidkit.jobs.step import Step
from lidkit.model import FinalFusion, Model, System
from lidkit.recipe import lineage


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--train", type=Path, help="the training set, to mark a model of synthetic speech")
    parser.add_argument("fusion", type=Path, help="the folder that steps/train_fusion.py wrote")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    final, lineages = models.load(args.fusion / models.FINAL, FinalFusion), lineage.of_fusion(args.fusion)
    parts = [(backend, front_end) for backend, front_end in lineages if backend and front_end]
    if len(parts) < len(lineages):
        raise LidkitError(f"{args.fusion} fuses scores that come from no lidkit front end, so it cannot score audio.")
    front_ends = {front_end.name: front_end for _, front_end in parts}
    if any(front_ends[front_end.name].identity != front_end.identity for _, front_end in parts):
        raise LidkitError(
            "two different front ends have the same name. Train all their back ends on one, or rename it."
        )
    synthetic = bool(args.train and (args.train / "synthetic").exists())
    inputs = [args.fusion / models.FINAL, *(Path(part.file) for pair in parts for part in pair)]
    step = Step(args.out, {"systems": parts, "synthetic": synthetic}, inputs)
    if not step.is_current():
        systems = [System(backend.name, front_end.name, backend.load(Backend)) for backend, front_end in parts]
        model = Model(
            list(front_ends), [part.load(FrontEnd) for part in front_ends.values()], systems, final, synthetic
        )
        with step:
            models.save(step.staged(models.MODEL), model)


if __name__ == "__main__":
    script.run(main)
