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
from lidkit.recipe.vector_dirs import front_end_of


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--train", type=Path, help="the training set: is it synthetic, and who speaks in it?")
    parser.add_argument("--dev", type=Path, help="the development set, likewise")
    parser.add_argument("fusion", type=Path, help="the folder that steps/train_fusion.py wrote")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    final, fused = models.load(args.fusion / models.FINAL, FinalFusion), provenance.of_fusion(args.fusion)
    parts = [(backend, front_end) for backend, front_end in fused if backend and front_end]
    if len(parts) < len(fused):
        raise LidkitError(f"{args.fusion} fuses scores that come from no lidkit front end, so it cannot score audio.")
    synthetic = bool(args.train and (args.train / "synthetic").exists())
    sets = [folder for folder in (args.train, args.dev) if folder and (folder / "utt2spk").exists()]
    inputs = [args.fusion / models.FINAL, *(part.file for pair in parts for part in pair)]
    inputs += [folder / "utt2spk" for folder in sets]
    step = Step(args.out, {"systems": parts, "synthetic": synthetic}, inputs)
    if step.is_current():
        return
    files = {front_end.name: front_end.file for _, front_end in parts}
    front_ends = [models.load(file, FrontEnd) for file in files.values()]
    for backend, front_end in parts:  # the stamps cannot tell, if the vectors between the two have been deleted
        if (used := front_end_of(backend.file.parent)) and used[0] != models.identity(files[front_end.name]):
            raise LidkitError(
                f"{backend.name} learnt from another front end than {files[front_end.name]}, which has been trained "
                "again or has the same name. Extract the vectors, and train the back ends and their fusion, again."
            )
    systems = [System(backend.name, front_end.name, models.load(backend.file, Backend)) for backend, front_end in parts]
    voices = speakers.hashed(*(DataDir.read(folder, needs=[]) for folder in sets)) if sets else None
    model = Model(list(files), front_ends, systems, final, synthetic=synthetic, speakers=voices)
    with step:
        models.save(step.staged(models.MODEL), model)


if __name__ == "__main__":
    script.run(main)
