#!/usr/bin/env python3
"""Gather a fusion, its back ends and their front ends into one folder, which is all that `lidkit identify` needs.

Example:
    steps/make_model.py exp/fusion/final exp/model
"""

from pathlib import Path
from typing import Any

from lidkit import script
from lidkit.backends.trained import Backend
from lidkit.errors import LidkitError
from lidkit.frontends.ivector.extractor import Extractor
from lidkit.io import models
from lidkit.io.files import read_text
from lidkit.jobs.step import Step
from lidkit.model import FinalFusion, Model, System
from lidkit.recipe.vectors import front_end_of


def load_front_end(path: Path) -> Any:
    front_end = models.load(path, object)
    if isinstance(front_end, Extractor) and not (front_end.ubm.analysis and front_end.ubm.analysis.vad):
        raise LidkitError(f"{path} was trained on features or VAD decisions that lidkit cannot make from audio alone.")
    return front_end


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("fusion", type=Path, help="the folder that steps/train_fusion.py wrote")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    final = models.load(args.fusion / models.FINAL, FinalFusion)
    sources = {}  # each back end's folder -> its front end's file
    for table in read_text(args.fusion / "inputs").splitlines():
        folder = Path(table).parent.parent
        if not (front_end := front_end_of(folder)):
            raise LidkitError(f"{table} does not come from a lidkit front end, so audio cannot be scored with it.")
        sources[folder] = front_end[1]
    inputs = [args.fusion / models.FINAL, *(folder / models.FINAL for folder in sources), *sources.values()]
    step = Step(args.out, {}, inputs)
    if step.is_current():
        return

    front_ends = {path.parent.name: path for path in sources.values()}
    if len(front_ends) < len(set(sources.values())):
        raise LidkitError("two front ends lie in folders of the same name. Give each its own.")
    systems = [
        System(folder.name, path.parent.name, models.load(folder / models.FINAL, Backend))
        for folder, path in sources.items()
    ]
    with step:
        model = Model(list(front_ends), [load_front_end(path) for path in front_ends.values()], systems, final)
        models.save(step.staged(models.MODEL), model)


if __name__ == "__main__":
    script.run(main)
