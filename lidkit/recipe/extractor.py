"""The extractor's training as jobs, which share the E-step by utterance and the M-step by Gaussian."""

import argparse
import itertools
import logging
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lidkit.data.speakers import hashed
from lidkit.errors import LidkitError
from lidkit.features.speech import Speech
from lidkit.frontends import devices
from lidkit.frontends.ivector import sizes, variability
from lidkit.frontends.ivector.trainer import Trainer
from lidkit.frontends.ivector.variability import Accumulators, TotalVariability
from lidkit.frontends.poolings.mixture import IVector, Mixture, Ubm
from lidkit.frontends.protocol import FrontEnd
from lidkit.frontends.statistics import extract
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import Cut, originals
from lidkit.io.files import atomic
from lidkit.jobs import em
from lidkit.jobs.runners.machine import memory_limit, parse_size
from lidkit.jobs.step import Step
from lidkit.recipe import extraction
from lidkit.recipe.feature_dirs import FeatureDir, StoredFeatures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredStatistics:
    """What every iteration reads of one shard's utterances: from disk as far as they fit, and then made afresh."""

    front_end: FrontEnd  # whose pooling is the UBM's
    longest: int  # frames in a piece
    file: Path
    stored: list[Cut]  # the pieces in the file
    rest: list[StoredFeatures]  # the utterances that did not fit

    def pieces(self, utterances: Iterable[StoredFeatures], device: str) -> Iterator[tuple[Cut, np.ndarray]]:
        """Each piece that has speech, with its (1 + S,). An utterance is divided evenly, if it is too long."""
        for utterance in utterances:
            features, rate = utterance.open(), self.front_end.source.row_rate
            count = math.ceil(len(features) / self.longest)
            edges = [len(features) * number // count / rate for number in range(count + 1)] if count > 1 else [0, -1]
            cuts = [Cut(utterance.utterance, *ends) for ends in itertools.pairwise(edges)]
            found = extract([self.front_end], Speech.stored(features), cuts, device)
            yield from ((cut, row) for cut, (row,) in zip(cuts, found, strict=True) if row[0])

    def rows(self, device: str) -> Iterator[np.ndarray]:
        """The statistics in (n, 1 + S) batches, each in the memory of the one before."""
        buffer = np.empty(
            (sizes.batch_for(len(self.stored) + len(self.rest)), 1 + self.front_end.pooling.size), np.float32
        )
        fresh = self.pieces(self.rest, device)
        with self.file.open("rb") as file:
            while True:
                filled = file.readinto(buffer.data) // buffer[0].nbytes
                for _, row in itertools.islice(fresh, len(buffer) - filled):
                    buffer[filled] = row
                    filled += 1
                if not filled:
                    return
                yield buffer[:filled]

    def batches(self, gaussians: int, device: str) -> Iterator[np.ndarray]:
        """The statistics in (n, C, 1 + D) batches, as the trainer takes them."""
        return (rows[:, 1:].reshape(len(rows), gaussians, -1) for rows in self.rows(device))


def train(step: Step, ubm: Ubm, features: FeatureDir, data: DataDir, args: argparse.Namespace) -> None:
    """Train on the utterances of `data`, with the options of steps/train_extractor.py."""
    (trainer, longest), device, speakers = _sized(ubm, features, data, args), args.device, hashed(features.data)
    memory = _require_memory(trainer, parse_size(args.max_memory) if args.max_memory else memory_limit())
    gpu = devices.is_gpu(device)

    def front_end(model: TotalVariability) -> FrontEnd:
        return FrontEnd(ubm.source, IVector(ubm.gmm, model), speakers=speakers)

    def improve(objectives: list[float], model: Path) -> tuple[FrontEnd, list[float]]:
        name = f"acc.{(iteration := len(objectives) + 1)}"
        if len(shards) == 1:  # with nobody to pass accumulators to, it does whole iterations until a checkpoint is due
            task = trainer, model, shards[0], objectives, device
            improved, objectives = step.run(name, _iterate, *task, memory=memory, gpu=gpu)
            return front_end(improved), objectives
        parts = step.map(name, _accumulate, [(model, shard, device) for shard in shards], memory, gpu)
        edges = np.linspace(0, trainer.shape[0], len(shards) + 1).astype(int)
        tasks = [(trainer, parts, range(*ends), device) for ends in itertools.pairwise(edges)]
        pieces, (objective, *_) = zip(*step.map(f"update.{iteration}", _update, tasks, memory, gpu), strict=True)
        return front_end(TotalVariability(np.concatenate(pieces), trainer.posterior_scale)), [*objectives, objective]

    with step:
        # In any number of shards, the first utterances are then the same fair sample.
        divided = step.shards(random.Random(trainer.seed).sample(list(data.utt2spk), len(data.utt2spk)))
        mixture, room = FrontEnd(ubm.source, Mixture(ubm.gmm)), parse_size(args.max_disk) / len(divided)
        empty = [
            StoredStatistics(mixture, longest, step.scratch / f"statistics.{job}", [], [features[key] for key in keys])
            for job, keys in enumerate(divided)
        ]
        step.shared.append((step.scratch, "statistics.*"))
        shards = list(
            step.map("statistics", _store, [(one, room, device) for one in empty], 4e8, gpu, devices.LIBRARIES)
        )
        if not any(shard.stored for shard in shards):
            raise LidkitError(f"{features.path / 'vad.scp'} marks no speech. Run steps/make_mfcc.py again.")
        if not (first := em.checkpoint(step, 0)).exists():
            models.save(first, front_end(step.run("start", _start, trainer, shards, device, memory=memory, gpu=gpu)))
        em.iterate(step, trainer.ended, improve)
        final, fingerprint = step.staged(models.FINAL), extraction.fingerprint(features)
        tasks = [(final, shard, fingerprint, job, device) for job, shard in enumerate(shards, 1)]
        step.map("vectors", _leave_vectors, tasks, memory, gpu)


def _sized(ubm: Ubm, features: FeatureDir, data: DataDir, args: argparse.Namespace) -> tuple[Trainer, int]:
    """The trainer for this amount of speech, and the frames in the longest piece of an utterance."""
    decisions = (features[utterance].speech() for utterance in originals(data))
    lengths, spoken = zip(*((len(speech), int(speech.sum())) for speech in decisions), strict=True)
    longest, rank = sizes.piece_frames(sum(lengths)), args.ivector_dim
    if rank is None:
        count = sum(math.ceil(length / longest) for length in lengths)
        rank = sizes.rank_for(count, len(data.utt2spk) / len(lengths), ubm.gmm.means.size)
        log.info(f"chose {rank} dimensions for {count} utterances")
    options = args.num_iters, args.posterior_scale, args.ridge, args.seed
    return Trainer((*ubm.gmm.means.shape, rank), sum(spoken), *options), longest


def _store(shard: StoredStatistics, room: float, device: str) -> StoredStatistics:
    """Write the statistics of one utterance after another, until they pass `room` bytes."""
    waiting, stored = iter(shard.rest), []
    with atomic(shard.file) as temporary, temporary.open("wb") as file:
        while file.tell() <= room and (utterance := next(waiting, None)):
            for cut, row in shard.pieces([utterance], device):
                file.write(row.data)
                stored.append(cut)
    return replace(shard, stored=stored, rest=list(waiting))


def _load(model: Path) -> TotalVariability:
    pooling = models.load(model, FrontEnd).pooling
    assert isinstance(pooling, IVector)
    return pooling.variability


def _start(trainer: Trainer, shards: list[StoredStatistics], device: str) -> TotalVariability:
    return trainer.start(
        piece for shard in shards for batch in shard.batches(trainer.shape[0], device) for piece in batch
    )


def _accumulate(file: Path, shard: StoredStatistics, device: str) -> Accumulators:
    model = _load(file)
    return model.accumulate(shard.batches(len(model.loadings), device), device)


def _update(trainer: Trainer, jobs: Iterable[Accumulators], gaussians: range, device: str) -> tuple[np.ndarray, float]:
    """Some Gaussians' new loadings, and the objective. Only their part of each job's accumulators is read."""
    parts = list(jobs)
    return trainer.update(parts, gaussians, device), variability.objective(parts)


def _iterate(
    trainer: Trainer, file: Path, shard: StoredStatistics, objectives: list[float], device: str
) -> tuple[TotalVariability, list[float]]:
    return trainer.iterate(
        _load(file), lambda: shard.batches(trainer.shape[0], device), objectives, device, em.QUIET_SECONDS
    )


def _leave_vectors(file: Path, shard: StoredStatistics, data: str, job: int, device: str) -> None:
    """Extract the i-vectors of the whole utterances whose statistics are on disk."""
    front_end, cuts = models.load(file, FrontEnd), iter(shard.stored)

    def rows() -> Iterator[tuple[Cut, np.ndarray, float]]:
        for batch in replace(shard, rest=[]).rows(device):
            pieces = list(itertools.islice(cuts, len(batch)))
            if whole := [cut for cut in pieces if cut.is_whole]:
                chosen = batch if whole == pieces else batch[[cut.is_whole for cut in pieces]]
                yield from zip(whole, *front_end.vectors(chosen, device), strict=True)

    extraction.leave_vectors(file.parent, data, job, rows())


def _require_memory(trainer: Trainer, limit: float) -> float:
    """The bytes that a job needs. Refuses now, and not hours in, if that is over the limit."""
    gaussians, dim, rank = trainer.shape
    needed = sizes.training_bytes(gaussians, dim, rank)
    if needed > limit:
        fitting = [r for r in range(10, rank, 10) if sizes.training_bytes(gaussians, dim, r) <= limit]
        remedy = f"--ivector-dim {fitting[-1]} would fit" if fitting else "Use fewer Gaussians"
        raise LidkitError(
            f"{gaussians} Gaussians and {rank} dimensions need about {needed / 2**30:.1f} GB of memory a job, and "
            f"the limit is {limit / 2**30:.1f} GB. {remedy}; or raise --max-memory if jobs may have more."
        )
    return needed
