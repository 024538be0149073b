"""EM as a step's jobs, with a checkpoint after every iteration."""

import logging
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from lidkit.io import models
from lidkit.jobs.step import Step

log = logging.getLogger(__name__)
QUIET_SECONDS = 30  # quicker iterations are not announced


def total(parts: Iterable[Any]) -> Any:
    """The sum of the jobs' accumulators, with no more than two in memory."""
    parts = iter(parts)
    result = next(parts)
    for part in parts:
        result += part
        del part
    return result


def checkpoint(step: Step, iteration: int) -> Path:
    """Where the model lies after so many iterations."""
    return step.checkpoints / f"{iteration}.json"


def iterate(step: Step, iterations: int, improve: Callable[[int, Path, Path], float]) -> None:
    """Go on from the last checkpoint, which is at least the 0th, and stage the final model.

    `improve(iteration, model, improved model)` returns the objective of its E-step, a map named acc.ITERATION.
    """
    done = max(
        iteration for iteration in range(iterations + 1) if iteration == 0 or checkpoint(step, iteration).exists()
    )
    if done:
        log.info(f"{step.out.name}: resuming after iteration {done} of {iterations}")
    for iteration in range(done + 1, iterations + 1):
        began = time.monotonic()
        objective = improve(iteration, checkpoint(step, iteration - 1), checkpoint(step, iteration))
        with (step.out / "log" / "objective.log").open("a" if iteration > 1 else "w") as file:
            print(f"iteration {iteration}: {objective:.6f} a frame", file=file)
        if time.monotonic() - began > QUIET_SECONDS:
            log.info(f"{step.out.name}: iteration {iteration} of {iterations} done")
        step.forget(f"acc.{iteration}")
        checkpoint(step, iteration - 1).with_suffix(".npz").unlink(missing_ok=True)
    for source, target in zip(
        models.files(checkpoint(step, iterations)), models.files(step.staged(models.FINAL)), strict=True
    ):
        shutil.copyfile(source, target)
