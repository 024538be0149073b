#!/usr/bin/env python3
"""Take one i-vector front end out of a model, to train new back ends on it: for other languages, say.

OUT is then as steps/train_extractor.py would have left it. run.sh does this for --front-ends-from.
OUT/notes says whether the front end was trained on the speakers who are to judge it.

Example:
    steps/import_front_end.py old/exp/model w20 exp/extractor/w20
"""

from collections.abc import Iterator
from pathlib import Path

from lidkit import script
from lidkit.data import speakers
from lidkit.errors import LidkitError, some
from lidkit.frontends.protocol import FrontEnd
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.files import write_text
from lidkit.jobs.step import Step
from lidkit.model import Model


def leaks(front_end: FrontEnd, judges: list[Path]) -> Iterator[str]:
    if front_end.speakers is None:
        yield "The borrowed front ends may have learnt from speakers of the test set, and the figures be too good."
        return
    for folder in judges:
        if known := speakers.among(front_end.speakers, DataDir.read(folder, needs=[])):
            fault = f"The borrowed front ends learnt from speakers of the {folder.name} set"
            yield f"{fault}, so the figures may be too good: {some(known)}."


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--sets", type=Path, help="a folder with the data directories dev and test")
    parser.add_argument("model", type=Path, help="the folder that a run left as exp/model")
    parser.add_argument("name", help="the front end, such as w20 for the 20 ms window")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    file = models.model_file(args.model)
    if file.parent.resolve() == args.out.resolve():
        raise LidkitError(f"{args.out} holds the model. Give another folder for the output.")
    judges = [args.sets / name for name in ("dev", "test") if args.sets]
    # A setting, not an input: the run may go on to replace this very model, which must not make it stale.
    step = Step(
        args.out, {"model": models.identity(file), "name": args.name}, [folder / "utt2spk" for folder in judges]
    )
    if step.is_current():
        return
    model = models.load(file, Model)
    if args.name not in model.front_end_names:
        raise LidkitError(
            f"{args.model} has no front end {args.name}, only {' '.join(sorted(model.front_end_names))}. "
            "Give run.sh the --windows that the model was trained with."
        )
    front_end = model.front_ends[model.front_end_names.index(args.name)]
    with step:
        models.save(step.staged(models.FINAL), front_end)
        write_text(step.staged("notes"), "".join(f"{note}\n" for note in leaks(front_end, judges)))


if __name__ == "__main__":
    script.run(main)
