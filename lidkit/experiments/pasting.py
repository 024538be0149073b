"""Several windows' cepstra as one set of features: side by side, then reduced by PCA."""

import dataclasses
from pathlib import Path

import numpy as np

from lidkit.backends.layers import Affine
from lidkit.errors import LidkitError, some
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.jobs.step import Step
from lidkit.recipe.feature_dirs import ANALYSIS, FeatureDir, StoredFeatures

TOLERANCE = 10  # frames by which the windows' lengths may differ, as they do with --snip-edges
PCA_UTTERANCES = 2000


def paste(windows: list[StoredFeatures]) -> tuple[np.ndarray, np.ndarray]:
    """Cepstra (frames, sum of N) and speech (frames,), with every window centred on the first one's frames."""
    first, *others = (np.asarray(stored.open().cepstra) for stored in windows)
    columns = [first]
    for cepstra in others:
        if abs(spare := len(cepstra) - len(first)) > TOLERANCE or cepstra.shape[1] != first.shape[1]:
            raise LidkitError(
                f"{windows[0].utterance} has the shape {first.shape} in one directory and {cepstra.shape} in another. "
                "Make all the features from the same audio, with one frame shift and number of cepstra."
            )
        columns.append(cepstra.take(np.arange(len(first)) + spare // 2, axis=0, mode="clip"))
    return np.hstack(columns), windows[0].speech()


def fit_pca(sample: list[list[StoredFeatures]], dim: int | None) -> Affine:
    """The main axes of the standardised frames. Each utterance loses its mean first, as it will in training."""
    scatter: np.ndarray = sum(
        np.cov(frames[speech].T, bias=True) * speech.sum() for frames, speech in map(paste, sample) if speech.sum() > 1
    )  # type: ignore[assignment]
    if not np.any(scatter):
        raise LidkitError("the first feature directory's vad.scp marks no speech. Run steps/make_mfcc.py again.")
    if dim and dim > len(scatter):
        raise LidkitError(f"--dim {dim} is more than the {len(scatter)} values that lie side by side.")
    scales = np.sqrt(np.maximum(np.diag(scatter) / np.diag(scatter).mean(), 1e-12))
    width = len(scatter) // len(sample[0])
    # Each axis combines the windows' versions of one cepstrum. Mixing cepstra would spoil them for diagonal Gaussians.
    cepstrum = np.arange(len(scatter)) % width
    axes = np.linalg.eigh(scatter / np.outer(scales, scales) * (cepstrum[:, None] == cepstrum))[1][:, ::-1]
    axes = axes[:, : dim or width]
    return Affine((axes / scales[:, None]).astype(np.float32), np.zeros(axes.shape[1], np.float32))


def project(pca: Affine, shard: list[list[StoredFeatures]], archive: Path) -> dict[str, int]:
    with ArchiveWriter(archive) as writer:
        for windows in shard:
            frames = paste(windows)[0]
            if pca.weights is not None and frames.shape[1] != len(pca.weights):
                raise LidkitError(f"--transform takes {len(pca.weights)} values a frame, not {frames.shape[1]}.")
            writer.write(windows[0].utterance, pca(frames))
    return writer.offsets


def run(step: Step, windows: list[FeatureDir], pca: Affine | None, dim: int | None) -> None:
    """Write the fused feature directory. Without a `pca`, one is fitted and saved there."""
    first = windows[0]
    for features in windows:
        if missing := [utterance for utterance in first.data.utt2spk if utterance not in features]:
            raise LidkitError(f"{features.path} has no features for {some(missing)}. Give the same set's.")
    stored = {utterance: [features[utterance] for features in windows] for utterance in first.data.utt2spk}
    if pca is None:
        pca = step.run("pca", fit_pca, list(stored.values())[:: len(stored) // PCA_UTTERANCES + 1], dim)
        models.save(step.staged(models.FINAL), pca)
    shards = {f"feats.{job}.ark": shard for job, shard in enumerate(step.shards(list(stored)), 1)}
    tasks = [(pca, [stored[utterance] for utterance in shard], step.staged(name)) for name, shard in shards.items()]
    locations = {
        utterance: f"{step.out / name}:{offset}"
        for name, offsets in zip(shards, step.map("paste", project, tasks, memory=400e6), strict=True)
        for utterance, offset in offsets.items()
    }
    dataclasses.replace(first.data, extra=first.data.extra | {"feats.scp": locations}).write(step.staged())
    if first.analysis:  # for the frame rate; with no VAD it never claims to make these features from audio
        models.save(step.staged(ANALYSIS), dataclasses.replace(first.analysis, vad=None))
