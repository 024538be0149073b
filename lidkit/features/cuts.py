"""Short stretches of an utterance, as (first frame, frame after the last)."""

import numpy as np


def by_speech(speech: np.ndarray, length: int) -> list[tuple[int, int]]:
    """Consecutive cuts that hold `length` speech frames each, and the pauses between them."""
    frames = np.flatnonzero(speech)
    spare = len(frames) % length
    frames = frames[spare // 2 :][: len(frames) - spare]
    return [(int(cut[0]), int(cut[-1]) + 1) for cut in frames.reshape(-1, length)]


def middle(count: int, length: int) -> tuple[int, int]:
    """The middle `length` of `count` frames, pauses included; all of them if they are fewer."""
    start = max(count - length, 0) // 2
    return start, min(start + length, count)
