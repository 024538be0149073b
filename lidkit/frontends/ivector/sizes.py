"""Model sizes that an amount of data supports, and the memory that they take."""

import math

BATCH = 480  # segments that the extractor takes at a time: enough for its products to run at full rate
START = 2000  # segments whose principal components start the extractor
PROCESS_BYTES = 200e6
# Both rules follow cross-validation on 5, 25 and 100 minutes of real speech, and end at the papers' sizes.
GAUSSIANS = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
RANKS = (2, 5, 10, 20, 50, 100, 200, 400)


def _largest(choices: tuple[int, ...], *limits: float) -> int:
    return max((choice for choice in choices if choice <= min(limits)), default=choices[0])


def gaussians_for(speech_frames: int) -> int:
    return _largest(GAUSSIANS, 0.35 * math.sqrt(speech_frames), speech_frames / 500)


def piece_frames(total_frames: int) -> int:
    """The longest piece that the extractor is trained on: it needs many pieces more than it needs long ones."""
    return min(max(total_frames // 1500, 2000), 24_000)


def rank_for(utterances: int, copies: float, supervector: int) -> int:
    """`copies` is how often each utterance occurs, itself and its perturbed copies."""
    return _largest(RANKS, 8.5 * math.sqrt(utterances), utterances * copies / 2, supervector / 2)


def batch_for(segments: int) -> int:
    """The size of equal batches: each pays for a pass over the model's tables, so a small last one is dear."""
    return math.ceil(segments / math.ceil(segments / BATCH)) if segments else 1


def extraction_bytes(gaussians: int, dim: int, rank: int) -> float:
    """The peak memory of extraction, beyond that of the process itself."""
    per_gaussian = rank * (rank + 1) / 2 + dim * rank
    batch = BATCH * (rank * (rank + 1) / 2 + 2 * gaussians * (1 + dim))
    return 4 * (gaussians * per_gaussian + batch)


def training_bytes(gaussians: int, dim: int, rank: int) -> float:
    """The peak memory of one extractor-training job: its accumulators are as large as the model's tables."""
    iteration = extraction_bytes(gaussians, dim, rank) + 4 * gaussians * (rank * (rank + 1) / 2 + dim * rank)
    return PROCESS_BYTES + max(iteration, 4 * gaussians * dim * (START + BATCH + rank))
