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
from lidkit.frontends.sources.supplied import Supplied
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

    final, tables = models.load(args.fusion / models.FINAL, FinalFusion), provenance.fused_tables(args.fusion)
    used = [
        (file, found)
        for file in map(provenance.backend_behind, tables)
        if file and (found := front_end_of(file.parent))
    ]
    if len(used) < len(tables):
        raise LidkitError(f"{args.fusion} fuses scores that come from no lidkit front end, so it cannot score audio.")
    synthetic = bool(args.train and (args.train / "synthetic").exists())
    sets = [folder for folder in (args.train, args.dev) if folder and (folder / "utt2spk").exists()]
    inputs = [args.fusion / models.FINAL, *(path for backend, (_, file) in used for path in (backend, file))]
    step = Step(args.out, {"synthetic": synthetic}, inputs + [folder / "utt2spk" for folder in sets])
    if step.is_current():
        return

    front_ends, files, systems = dict[str, FrontEnd](), dict[str, Path](), []
    for backend, (identity, file) in used:
        front_end = models.load(file, FrontEnd)
        name = front_end.source.name if isinstance(front_end.source, Supplied) else file.parent.name
        if identity != models.identity(files.setdefault(name, file)):  # which no stamp shows, once the vectors are gone
            raise LidkitError(
                f"{backend.parent.name} learnt from another front end than {files[name]}, which has been trained "
                "again or has the same name. Extract the vectors, and train the back ends and their fusion, again."
            )
        front_ends[name] = front_end
        systems.append(System(backend.parent.name, name, models.load(backend, Backend)))
    voices = speakers.hashed(*(DataDir.read(folder, needs=[]) for folder in sets)) if sets else None
    with step:
        models.save(
            step.staged(models.MODEL), Model([*front_ends], [*front_ends.values()], systems, final, synthetic, voices)
        )


if __name__ == "__main__":
    script.run(main)
