"""When EM has done enough. benchmarks/ivector_training.py measures what these rules give up."""

from collections.abc import Sequence
from dataclasses import dataclass

MOST_ITERATIONS = 10
TOLERANCE = 0.01


@dataclass(frozen=True)
class Schedule:
    most: int  # iterations
    tolerance: float | None = None  # it ends sooner once the objective rises by less than this share of itself

    @classmethod
    def for_extractor(cls, speech_frames: int, loadings: int) -> "Schedule":
        """After a start from principal components.

        With under one frame of distinct speech for each number in the matrix, a second iteration only fits noise.
        """
        return cls(MOST_ITERATIONS, TOLERANCE) if speech_frames >= loadings else cls(1)

    def ended(self, objectives: Sequence[float]) -> bool:
        """Given each E-step's objective so far."""
        if self.tolerance is not None and len(objectives) > 1:
            *_, before, last = objectives
            if last - before < self.tolerance * abs(last):
                return True
        return len(objectives) >= self.most
