"""Gaussian mixtures with diagonal covariances, and their training by EM."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lidkit.frontends import devices
from lidkit.frontends.devices import Array

ITERATIONS = 4  # of EM over all the data
# Stepwise EM: the frames for each Gaussian in a batch, and the batches at each smaller size and at the last.
STEP_FRAMES, GROWING_STEPS, STEPS = 40, 6, 30
BEAM = 7.0  # Gaussians this far below a frame's best, in nats, hold under 0.1 % of it each and are dropped
TRAINING_BEAM = 5.0  # leaves about 12 of 1024 Gaussians, where Kaldi trains with 15
VARIANCE_FLOOR = 0.01  # as a share of the variance of all frames
MIN_COUNT = 10  # a Gaussian with fewer frames keeps its mean and variance


def expand(frames: np.ndarray) -> np.ndarray:
    """(frames, D) -> (frames, 1 + 2D) rows [1, x, x²], in which log-likelihoods and statistics are linear."""
    dim = frames.shape[1]
    rows = np.empty((len(frames), 1 + 2 * dim), np.float32)
    rows[:, 0], rows[:, 1 : 1 + dim], rows[:, 1 + dim :] = 1, frames, np.square(frames)
    return rows


@dataclass
class GmmStatistics:
    moments: np.ndarray  # (C, 1 + 2D): the sums of [1, x, x²], weighted by each Gaussian's posterior
    log_likelihood: float

    def __iadd__(self, other: "GmmStatistics") -> "GmmStatistics":
        self.moments += other.moments
        self.log_likelihood += other.log_likelihood
        return self

    @property
    def objective(self) -> float:
        """Log-likelihood per frame."""
        return self.log_likelihood / self.moments[:, 0].sum()


@dataclass(frozen=True, eq=False)
class Gmm:
    weights: np.ndarray  # (C,)
    means: np.ndarray  # (C, D)
    variances: np.ndarray  # (C, D)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """(C, 1 + 2D): this times an expanded frame is each Gaussian's weighted log-likelihood."""
        means, precisions = self.means.astype(np.float64), 1 / self.variances.astype(np.float64)
        constant = np.log(self.weights) + (np.log(precisions / (2 * np.pi)) - means**2 * precisions).sum(axis=1) / 2
        return np.column_stack([constant, means * precisions, -precisions / 2]).astype(np.float32)

    def _block_sums(self, frames: np.ndarray, width: int, beam: float, on: str) -> Iterator[tuple[Array, Array]]:
        """For each block of frames: the first `width` moments, (C, width), and the log-likelihood."""
        device, size = devices.get(on), len(self.weights)
        xp, coefficients = device.xp, device.array(self._coefficients)
        step = max(device.block_cells // size, 256)
        for start in range(0, len(frames), step):
            rows = device.array(expand(frames[start : start + step]))
            scores = coefficients @ rows.T  # (C, frames): a maximum down the columns runs in vector registers
            best = xp.amax(scores, 0)
            places = device.true_places(scores >= best - beam)
            gaussian = places // len(rows)
            frame = places - gaussian * len(rows)
            likelihoods = xp.exp(scores.take(places) - best.take(frame))
            totals = xp.asarray(xp.bincount(frame, likelihoods), dtype=xp.float32)
            moments = device.sparse_product(likelihoods, gaussian, frame, rows[:, :width] / totals[:, None], size)
            yield moments, (best + xp.log(totals)).sum()

    def first_order(self, frames: np.ndarray, beam: float = BEAM, device: str = devices.CPU) -> np.ndarray:
        """(frames, D) -> (C, 1 + D): each Gaussian's count and sum of frames."""
        sums = np.zeros((len(self.weights), 1 + frames.shape[1]), np.float32)
        for moments, _ in self._block_sums(frames, sums.shape[1], beam, device):
            sums += devices.get(device).numpy(moments)
        return sums

    def statistics(self, frames: np.ndarray, device: str = devices.CPU) -> np.ndarray:
        """(frames, D) -> (C, 1 + D): each Gaussian's count, and its sum of frames centred and scaled by it."""
        statistics = self.first_order(frames, device=device)
        centres, scales = self._standardization
        statistics -= statistics[:, :1] * centres
        statistics *= scales
        return statistics

    @cached_property
    def _standardization(self) -> tuple[np.ndarray, np.ndarray]:
        """(C, 1 + D) centres and scales, whose first column leaves the counts as they are."""
        return np.insert(self.means, 0, 0, axis=1), np.insert(self.variances**-0.5, 0, 1, axis=1)

    def accumulate(
        self, utterances: Iterable[np.ndarray], beam: float = TRAINING_BEAM, device: str = devices.CPU
    ) -> GmmStatistics:
        """The E-step. Utterances are summed in float64, so their division among jobs does not matter."""
        total = GmmStatistics(np.zeros(self._coefficients.shape), 0.0)
        for frames in utterances:
            for moments, log_likelihood in self._block_sums(frames, total.moments.shape[1], beam, device):
                total += GmmStatistics(devices.get(device).numpy(moments), float(log_likelihood))
        return total

    def update(self, statistics: GmmStatistics) -> "Gmm":
        """The M-step: the mixture that best fits these statistics."""
        counts = statistics.moments[:, :1]
        means, squares = np.hsplit(statistics.moments[:, 1:] / np.maximum(counts, 1e-10), 2)
        overall_mean, overall_square = np.split(statistics.moments[:, 1:].sum(axis=0) / counts.sum(), 2)
        floor = VARIANCE_FLOOR * np.maximum(overall_square - overall_mean**2, 1e-6)
        weights = np.maximum(counts[:, 0], 1)
        return Gmm(
            (weights / weights.sum()).astype(np.float32),
            np.where(counts >= MIN_COUNT, means, self.means).astype(np.float32),
            np.maximum(np.where(counts >= MIN_COUNT, squares - means**2, self.variances), floor).astype(np.float32),
        )

    def split(self, size: int, generator: np.random.Generator) -> "Gmm":
        """Grow to `size` Gaussians, at most twice as many, by splitting the heaviest."""
        heavy = np.argsort(-self.weights, kind="stable")[: size - len(self.weights)]
        source = np.concatenate([np.arange(len(self.weights)), heavy])
        weights, means = self.weights[source], self.means[source]
        nudge = 0.2 * np.sqrt(self.variances[heavy]) * generator.standard_normal(means[heavy].shape)
        for half, sign in ((heavy, -1), (np.arange(len(self.weights), size), 1)):
            weights[half] /= 2
            means[half] += sign * nudge
        return Gmm(weights, means, self.variances[source])


def _single(frames: np.ndarray) -> Gmm:
    return Gmm(np.ones(1, np.float32), frames.mean(axis=0)[None], np.maximum(frames.var(axis=0), 1e-6)[None])


def initialize(frames: np.ndarray, size: int, seed: int, frames_per_gaussian: int = 200, passes: int = 3) -> Gmm:
    """A start for full EM. It grows by splitting and EM, on as many of the (frames, D) as each size needs."""
    generator = np.random.default_rng(seed)
    frames = frames[generator.permutation(len(frames))]
    gmm = _single(frames)
    while len(gmm.weights) < size:
        gmm = gmm.split(min(2 * len(gmm.weights), size), generator)
        for _ in range(passes):
            gmm = gmm.update(gmm.accumulate([frames[: max(frames_per_gaussian * len(gmm.weights), 10_000)]]))
    return gmm


def fit_stepwise(frames: np.ndarray, size: int, seed: int, device: str = devices.CPU) -> Gmm:
    """A finished mixture, from an update after each small batch of the (frames, D)."""
    generator = np.random.default_rng(seed)
    order, used = generator.permutation(len(frames)), 0
    gmm = _single(frames[order[:10_000]])
    while len(gmm.weights) < size:
        gmm = gmm.split(min(2 * len(gmm.weights), size), generator)
        batch, moments = min(max(STEP_FRAMES * len(gmm.weights), 1000), len(frames)), np.zeros(1)
        for step in range(1, 1 + (STEPS if len(gmm.weights) == size else GROWING_STEPS)):
            rows, used = order.take(np.arange(used, used + batch), mode="wrap"), used + batch
            # Earlier batches fade ever more slowly: at first the mixture must move, and in the end settle.
            moments = moments * (1 - step**-0.5) + gmm.accumulate([frames[rows]], device=device).moments
            gmm = gmm.update(GmmStatistics(moments, 0.0))
    return gmm
