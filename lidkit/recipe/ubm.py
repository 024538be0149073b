"""Training the universal background model: stepwise on a sample in one job, or by passes that jobs share."""

import logging
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.sdc import Sdc
from lidkit.frontends import devices
from lidkit.frontends.ivector import gmm, sizes
from lidkit.frontends.poolings.mixture import Ubm
from lidkit.frontends.protocol import MAIN
from lidkit.frontends.sources.cepstra import Cepstra
from lidkit.io import models
from lidkit.io.datadir.origins import originals
from lidkit.jobs import em
from lidkit.jobs.step import Step
from lidkit.recipe.feature_dirs import FeatureDir, StoredFeatures

log = logging.getLogger(__name__)
# Frames for each Gaussian: in the sample of stepwise EM, in that which starts full EM, and in a pass of full EM.
STEPWISE_FRAMES, START_FRAMES, PASS_FRAMES = 1000, 200, 2000
LEAST_EACH = 200  # frames that make a piece of an utterance worth reading


@dataclass(frozen=True)
class UbmTraining:
    sdc: Sdc
    num_gauss: int | None  # None suits the amount of speech
    num_iters: int | None  # passes of full EM; None is stepwise EM
    seed: int

    def run(self, step: Step, features: FeatureDir, device: str) -> None:
        source, gpu = Cepstra(features.analysis, self.sdc), devices.is_gpu(device)
        size, frames = self._sizes(features)
        wanted = min(max(size * (START_FRAMES if self.num_iters else STEPWISE_FRAMES), 20_000), frames)
        memory = sizes.PROCESS_BYTES + 12 * wanted * features.width() * (self.sdc.num_blocks + 1)
        stored = [features[utterance] for utterance in features.data.utt2spk]

        def improve(objectives: list[float], model: Path) -> tuple[Ubm, list[float]]:
            stride, shards = max(frames // (PASS_FRAMES * size), 1), step.shards(list(features.data.utt2spk))
            tasks = [(model, [features[utterance] for utterance in shard], stride, device) for shard in shards]
            statistics = reduce(operator.iadd, step.map(f"acc.{len(objectives) + 1}", _accumulate, tasks, 400e6, gpu))
            return Ubm(source, models.load(model, Ubm).gmm.update(statistics)), [*objectives, statistics.objective]

        with step:
            if not (first := em.checkpoint(step, 0)).exists():
                task = self, source, stored, size, wanted, frames, device
                mixture = step.run("grow", _grow, *task, memory=memory, gpu=gpu, libraries=["scipy.sparse"])
                models.save(first, Ubm(source, mixture))
            em.iterate(step, lambda objectives: len(objectives) >= (self.num_iters or 0), improve)

    def _sizes(self, features: FeatureDir) -> tuple[int, int]:
        """The Gaussians, and the frames of speech."""
        counts = {utterance: int(features[utterance].speech().sum()) for utterance in features.data.utt2spk}
        distinct, frames = sum(counts[utterance] for utterance in originals(features.data)), sum(counts.values())
        if not (size := self.num_gauss):
            size = sizes.gaussians_for(distinct)
            log.info(f"chose {size} Gaussians for {distinct / features.frames_per_second / 60:.0f} minutes of speech")
        if frames < gmm.MIN_COUNT * size:
            raise _too_few(frames, size, features.path / "vad.scp")
        return size, frames


def _too_few(frames: int, size: int, table: object) -> LidkitError:
    remedy = "Lower --num-gauss, or add data." if frames else "Check the VAD settings; run steps/make_mfcc.py again."
    return LidkitError(f"{table} marks {frames} frames as speech: too few for {size} Gaussians. {remedy}")


def _pieces(source: Cepstra, stored: StoredFeatures) -> Iterator[np.ndarray]:
    return (source.forward(piece)[MAIN].values for piece in source.split(stored.open()))


def sample(source: Cepstra, stored: list[StoredFeatures], wanted: int, total: int, seed: int) -> np.ndarray:
    """Up to (wanted, D) of the `total` frames, from many utterances, for many voices."""
    generator, parts, gathered = np.random.default_rng(seed), [], 0
    for frames in (piece for place in generator.permutation(len(stored)) for piece in _pieces(source, stored[place])):
        count = min(max(math.ceil(len(frames) * wanted / total), LEAST_EACH), wanted - gathered)
        parts.append(frames[generator.permutation(len(frames))[:count]])
        if (gathered := gathered + len(parts[-1])) == wanted:
            break
    return np.vstack(parts)


def _grow(
    training: UbmTraining,
    source: Cepstra,
    stored: list[StoredFeatures],
    size: int,
    wanted: int,
    total: int,
    device: str,
) -> gmm.Gmm:
    if len(frames := sample(source, stored, wanted, total, training.seed)) < gmm.MIN_COUNT * size:
        raise _too_few(len(frames), size, "vad.scp")  # scraps of speech give no frames
    if training.num_iters:
        return gmm.initialize(frames, size, training.seed)
    return gmm.fit_stepwise(frames, size, training.seed, device)


def _accumulate(model: Path, shard: list[StoredFeatures], stride: int, device: str) -> gmm.GmmStatistics:
    ubm = models.load(model, Ubm)
    frames = (piece[::stride] for stored in shard for piece in _pieces(ubm.source, stored))
    return ubm.gmm.accumulate(frames, device=device)
