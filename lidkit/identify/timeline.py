"""Which language when.

A recording goes through the sources once, in short pieces, and each step is scored by its own frames.
The timeline is the path through those scores that is best once its changes of language are paid for.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lidkit.features.speech import Speech
from lidkit.features.vad import FRAME
from lidkit.frontends.statistics import Statistics, extract
from lidkit.identify.answers import Stretch
from lidkit.model import Model

# benchmarks/timeline.py chose these, on development speakers.
PIECE_SECONDS = 4.0  # what goes through together. In longer pieces, one turn colours the frames of the next
STEP_SECONDS = 2.0  # what gets one label
FIRST_COST, CHANGE_COST = 6.0, 1.0  # nats: see `penalty`

LEEWAY, PAUSE_FRAMES = 0.35, 21  # an end may move by this share of a part, to the quietest run of so many frames
TRIED_COSTS = 1.5 ** np.arange(8)  # nats a change, for the paths that compete


def steps(model: Model, samples: np.ndarray) -> Iterator[tuple[tuple[float, float], Statistics]]:
    """Each step's start and end in seconds, with its statistics. Silent pieces have no steps."""
    rate = model.sample_rate
    for start, end in _divide(samples, rate, PIECE_SECONDS):
        piece = samples[round(start * rate) : round(end * rate)]
        times = _divide(piece, rate, STEP_SECONDS)
        found = list(extract(model.front_ends, Speech(piece, rate), steps=times))
        if any(statistics[0] for step in found for statistics in step):
            yield from zip(((start + first, start + last) for first, last in times), found, strict=True)


def _divide(samples: np.ndarray, rate: int, length: float) -> list[tuple[float, float]]:
    """The starts and ends of parts of about `length` seconds. Each ends at a quiet moment, as turns and words do."""
    duration, frame = len(samples) / rate, round(FRAME * rate)
    edges = np.linspace(0, duration, max(round(duration / length), 1) + 1)
    if len(edges) > 2:
        powers = samples[: len(samples) // frame * frame].reshape(-1, frame).var(axis=1)
        loudness, reach = np.convolve(powers, np.hanning(PAUSE_FRAMES), "same"), int(LEEWAY * edges[1] / FRAME)
        nearby = (edges[1:-1, None] * rate / frame).astype(int) + np.arange(-reach, reach)
        edges[1:-1] = (nearby[:, 0] + loudness[nearby].argmin(axis=1) + 0.5) * frame / rate
    return list(pairwise(edges.tolist()))


def best_paths(scores: np.ndarray, priors: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(steps, labels) -> (costs, steps): for each cost of a change, the labels with the highest sum (Viterbi).

    Each stretch also earns its label's log prior, (labels,).
    """
    totals, rows = np.tile(scores[0] + priors, (len(costs), 1)), np.arange(len(costs))
    stays, paths = np.empty((len(scores), *totals.shape), bool), np.empty((len(scores), len(costs)), int)
    for step in range(1, len(scores)):
        paths[step - 1] = totals.argmax(axis=1)
        changed = (totals.max(axis=1) - costs)[:, None] + priors - priors.max()
        stays[step] = totals >= changed
        totals = np.maximum(totals, changed) + scores[step]
    paths[-1] = totals.argmax(axis=1)
    for step in range(len(scores) - 1, 0, -1):
        paths[step - 1] = np.where(stays[step, rows, paths[step]], paths[step], paths[step - 1])
    return paths.T


def penalty(changes: np.ndarray, seconds: float) -> np.ndarray:
    """Most recordings have one language, so the first change is dear. The rest are cheaper where they are common."""
    return FIRST_COST * (changes > 0) + CHANGE_COST * changes * np.log1p(seconds / np.maximum(changes, 1))


def labels(scores: np.ndarray, priors: np.ndarray, seconds: float) -> np.ndarray:
    """(steps, labels) log-likelihoods of that many seconds, and (labels,) log priors -> (steps,)."""
    paths = best_paths(scores, priors, np.append(TRIED_COSTS, np.inf))
    begins = np.diff(paths, prepend=-1) != 0
    worth = (scores[np.arange(len(scores)), paths] + (priors - priors.max())[paths] * begins).sum(axis=1)
    return paths[np.argmax(worth - penalty(begins.sum(axis=1) - 1, seconds))]


def stretches(times: np.ndarray, languages: list[str]) -> list[Stretch]:
    """Steps' starts and ends (steps, 2), and their languages -> stretches, which part at gaps and changes."""
    found: list[Stretch] = []
    for (start, end), language in zip(times.tolist(), languages, strict=True):
        if found and found[-1].language == language and start - found[-1].end < 0.01:
            start = found.pop().start
        found.append(Stretch(round(start, 2), round(end, 2), language))
    return found
