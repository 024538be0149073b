#!/usr/bin/env python3
"""Gather a fusion, its back ends and their front ends into one folder, which is all that `lidkit identify` needs.

Example:
    steps/make_model.py exp/fusion/final exp/model
"""

from pathlib import Path

from lidkit import script
from lidkit.backends.trained import Backend
from lidkit.data import speakers
from lidkit.errors import LidkitError
from lidkit.frontends.protocol import FrontEnd
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.jobs.step import Step
from lidkit.model import FinalFusion, Model, System
from lidkit.recipe import provenance


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--train", type=Path, help="the training set: is it synthetic, and who speaks in it?")
    parser.add_argument("--dev", type=Path, help="the development set, likewise")
    parser.add_argument("--features", type=Path, help="those that timed the cuts, with any other windows' beside them")
    parser.add_argument("fusion", type=Path, help="the folder that steps/train_fusion.py wrote")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    final, lineages = models.load(args.fusion / models.FINAL, FinalFusion), provenance.of_fusion(args.fusion)
    parts = [(backend, front_end) for backend, front_end in lineages if backend and front_end]
    if len(parts) < len(lineages):
        raise LidkitError(f"{args.fusion} fuses scores that come from no lidkit front end, so it cannot score audio.")
    front_ends = {front_end.name: front_end for _, front_end in parts}
    if any(front_ends[front_end.name].identity != front_end.identity for _, front_end in parts):
        raise LidkitError(
            "two different front ends have the same name. Train all their back ends on one, or rename it."
        )
    synthetic = bool(args.train and (args.train / "synthetic").exists())
    sets = [folder for folder in (args.train, args.dev) if folder and (folder / "utt2spk").exists()]
    inputs = [args.fusion / models.FINAL, *(Path(part.file) for pair in parts for part in pair)]
    inputs += [folder / "utt2spk" for folder in sets]
    step = Step(args.out, {"systems": parts, "synthetic": synthetic}, inputs)
    if not step.is_current():
        systems = [System(backend.name, front_end.name, backend.load(Backend)) for backend, front_end in parts]
        heard = speakers.hashed(*(DataDir.read(folder, needs=[]) for folder in sets)) if sets else None
        loaded = [part.load(FrontEnd) for part in front_ends.values()]
        model = Model(list(front_ends), loaded, systems, final, synthetic, heard)
        with step:
            models.save(step.staged(models.MODEL), model)


if __name__ == "__main__":
    script.run(main)
