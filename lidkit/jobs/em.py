"""Running the iterations of EM as a step's jobs, with checkpoints from which an interrupted run resumes."""

import json
import logging
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from lidkit.io import models
from lidkit.io.files import read_text, write_text
from lidkit.jobs.step import Step

log = logging.getLogger(__name__)
QUIET_SECONDS = 30  # quicker iterations are not announced


def checkpoint(step: Step, iteration: int) -> Path:
    """The file that holds the model after this number of iterations."""
    return step.checkpoints / f"{iteration}.json"


def iterate(
    step: Step, ended: Callable[[list[float]], bool], improve: Callable[[list[float], Path], tuple[object, list[float]]]
) -> None:
    """Go on from the last checkpoint, which is at least the 0th, and stage the final model.

    Both functions get each E-step's objective so far. `improve(objectives, model)` does one iteration or more, in maps
    named acc.N and update.N after the first of them. It returns the new model, and the objectives with its own added.
    """
    record = step.checkpoints / "objectives"
    objectives: list[float] = json.loads(read_text(record)) if record.exists() else []
    if objectives:
        log.info(f"{step.out.name}: resuming after iteration {len(objectives)}")
    while not ended(objectives):
        began, done = time.monotonic(), len(objectives)
        model, objectives = improve(objectives, checkpoint(step, done))
        models.save(checkpoint(step, len(objectives)), model)
        del model  # or the next forks would inherit it
        write_text(record, json.dumps(objectives))
        lines = (f"iteration {n}: {value:.6f} a frame\n" for n, value in enumerate(objectives, 1))
        write_text(step.out / "log" / "objective.log", "".join(lines))
        if time.monotonic() - began > QUIET_SECONDS:
            log.info(f"{step.out.name}: iteration {len(objectives)} done")
        for name in ("acc", "update"):
            step.forget(f"{name}.{done + 1}")
        checkpoint(step, done).with_suffix(".npz").unlink(missing_ok=True)
    last, final = checkpoint(step, len(objectives)), step.staged(models.FINAL)
    for source, target in zip(models.files(last), models.files(final), strict=True):
        shutil.copyfile(source, target)
