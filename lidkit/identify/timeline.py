"""Which language when: short windows are scored, and the best path that seldom changes language is taken."""

from itertools import pairwise

import numpy as np

from lidkit.identify.answers import Stretch

STEP_SECONDS = 1.0  # the timeline's resolution
WINDOW_SECONDS = 3.0  # what is heard to label one step
SWITCH_COST = 12.0  # in nats of the steps' log posteriors


def steps(length: int, rate: int) -> list[tuple[slice, slice]]:
    """Divides that many samples into even steps. Gives each, with the window around it."""
    edges = np.linspace(0, length, max(round(length / rate / STEP_SECONDS), 1) + 1).round().astype(int).tolist()
    width = min(round(WINDOW_SECONDS * rate), length)
    firsts = (min(max((start + end - width) // 2, 0), length - width) for start, end in pairwise(edges))
    return [(slice(*step), slice(first, first + width)) for step, first in zip(pairwise(edges), firsts, strict=True)]


def best_path(scores: np.ndarray, switch_cost: float) -> np.ndarray:
    """(steps, labels) -> the (steps,) labels with the highest sum, less the cost of each change (Viterbi)."""
    totals = scores.astype(np.float64)
    for step in range(1, len(totals)):
        totals[step] += np.maximum(totals[step - 1], totals[step - 1].max() - switch_cost)
    path = totals.argmax(axis=1)
    for step in range(len(totals) - 2, -1, -1):
        if totals[step, path[step + 1]] >= totals[step].max() - switch_cost:
            path[step] = path[step + 1]
    return path


def stretches(times: np.ndarray, log_posteriors: np.ndarray, names: list[str]) -> list[Stretch]:
    """Steps' starts and ends (steps, 2) and scores (steps, names) -> stretches, which part at gaps and changes."""
    found: list[Stretch] = []
    for (start, end), label in zip(times.round(2).tolist(), best_path(log_posteriors, SWITCH_COST), strict=True):
        if found and found[-1].end == start and found[-1].language == names[label]:
            start = found.pop().start
        found.append(Stretch(start, end, names[label]))
    return found
