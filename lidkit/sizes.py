"""Model sizes that an amount of data supports, and the memory that they take."""

import math

BATCH = 256  # segments that the extractor takes at a time: enough for its products to run at full rate
MAX_GAUSSIANS, MAX_RANK = 1024, 400
FRAMES_PER_GAUSSIAN = 3000
PROCESS_BYTES = 200e6


def gaussians_for(speech_frames: int) -> int:
    """A power of two."""
    return min(2 ** int(math.log2(max(speech_frames / FRAMES_PER_GAUSSIAN, 8))), MAX_GAUSSIANS)


def piece_frames(total_frames: int) -> int:
    """The longest piece that the extractor is trained on: it needs many pieces more than it needs long ones."""
    return min(max(total_frames // 1500, 2000), 24_000)


def rank_for(utterances: int, supervector: int) -> int:
    """About a third of the number of utterances, as a round number."""
    ranks = [rank for rank in (5, 10, 20, 50, 100, 200, MAX_RANK) if rank <= min(utterances / 2.5, supervector / 2)]
    return max(ranks, default=2)


def extraction_bytes(gaussians: int, dim: int, rank: int) -> float:
    """The peak memory of one extraction job."""
    per_gaussian = rank * (rank + 1) / 2 + dim * rank
    batch = BATCH * (rank * (rank + 1) / 2 + 2 * gaussians * (1 + dim))
    return PROCESS_BYTES + 4 * (gaussians * per_gaussian + batch)


def training_bytes(gaussians: int, dim: int, rank: int) -> float:
    """The peak memory of one extractor-training job: its accumulators are as large as the model's tables."""
    return extraction_bytes(gaussians, dim, rank) + 4 * gaussians * (rank * (rank + 1) / 2 + dim * rank)
