#!/usr/bin/env python3
"""How close the hot loops come to this machine's float32 matrix-multiply rate, and how exact the i-vectors are.

Example, on the folder that benchmarks/vs_kaldi.py left:
    benchmarks/hot_loops.py /tmp/bench/extractor /tmp/bench/mfcc/w20
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measure import hardware
from threadpoolctl import threadpool_limits

from lidkit import script
from lidkit.frontends.ivector import sizes
from lidkit.frontends.ivector.variability import maximize
from lidkit.frontends.poolings.mixture import IVector
from lidkit.frontends.protocol import MAIN, FrontEnd
from lidkit.frontends.sources.cepstra import Cepstra
from lidkit.io import models
from lidkit.recipe.feature_dirs import FeatureDir


def rate(operations: float, work: Callable[[], object]) -> float:
    """GFLOP/s, at the best of three tries."""
    times = []
    for _ in range(3):
        began = time.thread_time()
        work()
        times.append(time.thread_time() - began)
    return operations / min(times) / 1e9


def least_cosine(extractor: IVector, statistics: np.ndarray) -> float:
    """Between our i-vectors and the float64 solution from the same statistics."""
    loadings = extractor.variability.loadings.astype(np.float64)
    flat, cosines = loadings.reshape(-1, loadings.shape[2]), []
    for segment, ours in zip(statistics, extractor.variability.extract(statistics), strict=True):
        scaled = segment.astype(np.float64) * extractor.variability.posterior_scale
        weighted = flat * np.sqrt(np.repeat(scaled[:, 0], loadings.shape[1]))[:, None]
        exact = np.linalg.solve(np.eye(len(ours)) + weighted.T @ weighted, scaled[:, 1:].ravel() @ flat)
        cosines.append(exact @ ours / np.linalg.norm(exact) / np.linalg.norm(ours.astype(np.float64)))
    return min(cosines)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("extractor", type=Path)
    parser.add_argument("features", type=Path)
    args = parser.parse_args()

    front_end, features = models.load(args.extractor / models.FINAL, FrontEnd), FeatureDir.read(args.features)
    source, extractor = front_end.source, front_end.pooling
    assert isinstance(source, Cepstra) and source.analysis and isinstance(extractor, IVector)
    model = extractor.variability
    stored = [features[utterance].open() for utterance in list(features.data.utt2spk)[: sizes.BATCH]]
    utterances = [source.forward(piece)[MAIN].values for piece in stored]
    statistics = np.array([extractor.gmm.statistics(values) for values in utterances])
    (c, d, r), n, frames = model.loadings.shape, len(stored), sum(map(len, utterances))
    square, mfcc = np.ones((2048, 2048), np.float32), source.analysis.mfcc
    audio = np.random.default_rng(0).normal(0, 1000, 10 * mfcc.sample_frequency).astype(np.float32)
    products, total = n * (c * r * r + 2 * c * d * r), model.accumulate([statistics])

    threadpool_limits(1)
    peak = rate(2 * 2048**3, lambda: square @ square)
    print(f"{hardware()}; matrix multiply at {peak:.0f} GFLOP/s\n\n| Loop | GFLOP/s | Share |\n|---|--:|--:|")
    for title, operations, work in [
        (
            "MFCC",
            100 * len(mfcc(audio)[0]) * 2 * sum(matrix.size for matrix in mfcc._matrices),
            lambda: [mfcc(audio) for _ in range(100)],
        ),
        ("UBM E-step", frames * 2 * c * (1 + 2 * d), lambda: extractor.gmm.accumulate(utterances)),
        (
            "Posteriors and statistics",
            frames * 2 * c * (1 + 2 * d),
            lambda: list(map(extractor.gmm.first_order, utterances)),
        ),
        ("Extraction", products + n * r**3 / 3, lambda: model.extract(statistics)),
        ("Extractor E-step", 4 * (2 * products + n * r**3), lambda: model.accumulate([statistics] * 4)),
        ("Extractor M-step", c * (r**3 / 3 + 4 * d * r * r), lambda: maximize([total], range(c))),
    ]:
        speed = rate(operations, work)
        print(f"| {title} | {speed:.0f} | {speed / peak:.0%} |", flush=True)
    print(f"\nLeast cosine with the float64 solution, of 16 segments: {least_cosine(extractor, statistics[:16]):.9f}")


if __name__ == "__main__":
    script.run(main)
