"""EM as a step's jobs, with checkpoints between them."""

import logging
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from lidkit.io import models
from lidkit.jobs.step import Step

log = logging.getLogger(__name__)
QUIET_SECONDS = 30  # quicker iterations are not announced


def checkpoint(step: Step, iteration: int) -> Path:
    """Where the model lies after so many iterations."""
    return step.checkpoints / f"{iteration}.json"


def iterate(step: Step, iterations: int, improve: Callable[[int, Path], tuple[object, list[float]]]) -> None:
    """Go on from the last checkpoint, which is at least the 0th, and stage the final model.

    `improve(iteration, model)` does one iteration or more, in maps named acc.ITERATION and update.ITERATION. It
    returns the new model, and each E-step's objective.
    """
    done = max(
        iteration for iteration in range(iterations + 1) if iteration == 0 or checkpoint(step, iteration).exists()
    )
    if done:
        log.info(f"{step.out.name}: resuming after iteration {done} of {iterations}")
    while done < iterations:
        began, first = time.monotonic(), done + 1
        model, objectives = improve(first, checkpoint(step, done))
        with (step.out / "log" / "objective.log").open("a" if done else "w") as file:
            file.writelines(f"iteration {n}: {value:.6f} a frame\n" for n, value in enumerate(objectives, first))
        done += len(objectives)
        models.save(checkpoint(step, done), model)
        del model  # or the next forks would inherit it
        if time.monotonic() - began > QUIET_SECONDS:
            log.info(f"{step.out.name}: iteration {done} of {iterations} done")
        for name in ("acc", "update"):
            step.forget(f"{name}.{first}")
        checkpoint(step, first - 1).with_suffix(".npz").unlink(missing_ok=True)
    for source, target in zip(
        models.files(checkpoint(step, iterations)), models.files(step.staged(models.FINAL)), strict=True
    ):
        shutil.copyfile(source, target)
