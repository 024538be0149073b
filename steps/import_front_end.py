#!/usr/bin/env python3
"""Take one i-vector front end out of a model, to train new back ends on it: for other languages, say.

OUT is then as steps/train_extractor.py would have left it. run.sh does this for --front-ends-from.

Example:
    steps/import_front_end.py old/exp/model w20 exp/extractor/w20
"""

from pathlib import Path

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.identify.recogniser import model_file
from lidkit.io import models
from lidkit.jobs.step import Step
from lidkit.model import Model


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("model", type=Path, help="the folder that a run left as exp/model")
    parser.add_argument("name", help="the front end, such as w20 for the 20 ms window")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    file = model_file(args.model)
    if file.parent.resolve() == args.out.resolve():
        raise LidkitError(f"{args.out} holds the model. Give another folder for the output.")
    # A setting, not an input: the run may go on to replace this very model, which must not make it stale.
    step = Step(args.out, {"model": models.identity(file), "name": args.name})
    if step.is_current():
        return
    model = models.load(file, Model)
    if args.name not in model.front_end_names:
        raise LidkitError(
            f"{args.model} has no front end {args.name}, only {' '.join(model.front_end_names)}. "
            "Give run.sh the --windows that the model was trained with."
        )
    with step:
        models.save(step.staged(models.FINAL), model.front_ends[model.front_end_names.index(args.name)])


if __name__ == "__main__":
    script.run(main)
