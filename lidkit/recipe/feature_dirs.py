"""Feature directories: data directories with feats.scp and vad.scp, whether lidkit or Kaldi made them."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.long import STEP, Long, OnDisk, blocks_of
from lidkit.features.sdc import MIN_SPEECH_FRAMES
from lidkit.frontends.cepstra import Analysis, Cepstra, frame_rate
from lidkit.io import models
from lidkit.io.archive import height_of, read_matrix, read_vector
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import archives_of

ANALYSIS = "analysis.json"


def analyse_all(analyses: Collection[Analysis], samples: Long) -> list[tuple[Long, np.ndarray]] | str:
    """An utterance's cepstra and speech decisions by each analysis, or the reason why it is of no use to any."""
    found = [analysis(samples) for analysis in analyses]
    if min(len(cepstra) for cepstra, _ in found) < MIN_SPEECH_FRAMES:
        return f"too short: {1000 * len(samples) / next(iter(analyses)).mfcc.sample_frequency:.0f} ms"
    if min(speech.sum() for _, speech in found) < MIN_SPEECH_FRAMES:
        return "silent: the VAD found no speech"
    if not all(np.isfinite(block).all() for cepstra, _ in found for block in blocks_of(cepstra)):
        return "its samples are far beyond full scale"
    return found


def analyses_beside(folder: Path) -> list[Analysis]:
    """That of a window's folder, and then those of the windows that were made with it. None, if they are deleted."""
    files = sorted(folder.parent.glob(f"*/{ANALYSIS}"), key=lambda file: (file.parent != folder, file))
    return [models.load(file, Analysis) for file in files]


class StoredFeatures(NamedTuple):
    """Where one utterance's features lie."""

    utterance: str
    cepstra: str
    vad: str

    def speech(self) -> np.ndarray:
        """(frames,) booleans."""
        return read_vector(self.vad) > 0.5

    def open(self) -> tuple[Long, np.ndarray]:
        """Cepstra (frames, N), which stay on disk if they are long, and speech (frames,)."""
        speech = self.speech()
        height = height_of(self.cepstra) if len(speech) > STEP else None
        cepstra = OnDisk(self._rows, range(height)) if height else self._rows(None)
        if len(cepstra) != len(speech):
            raise LidkitError(
                f"{self.utterance} has {len(cepstra)} frames in feats.scp and {len(speech)} in vad.scp. Remake both."
            )
        return cepstra, speech

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        cepstra, speech = self.open()
        return np.asarray(cepstra), speech

    def _rows(self, rows: range | None) -> np.ndarray:
        cepstra = read_matrix(self.cepstra if rows is None else f"{self.cepstra}[{rows.start}:{rows.stop - 1}]")
        if not np.isfinite(cepstra).all():
            raise LidkitError(f"{self.utterance}: its features, {self.cepstra}, are not all finite. Remove it.")
        return cepstra.astype(np.float32, copy=False)


@dataclass(frozen=True)
class FeatureDir:
    path: Path
    data: DataDir
    analysis: Analysis | None  # None where another program made the features

    @classmethod
    def read(cls, path: Path) -> "FeatureDir":
        for name in ("feats.scp", "vad.scp"):
            if not ((path / name).is_file() and (path / name).stat().st_size):
                raise LidkitError(f"{path / name} is missing or empty. Run steps/make_mfcc.py to make it.")
        analysis = models.load(path / ANALYSIS, Analysis) if (path / ANALYSIS).exists() else None
        return cls(path, DataDir.read(path, needs=("feats.scp", "vad.scp")), analysis)

    def __getitem__(self, utterance: str) -> StoredFeatures:
        return StoredFeatures(utterance, self.data.extra["feats.scp"][utterance], self.data.extra["vad.scp"][utterance])

    def __contains__(self, utterance: str) -> bool:
        return utterance in self.data.utt2spk

    def get(self, utterance: str) -> StoredFeatures | None:
        return self[utterance] if utterance in self.data.utt2spk else None

    @property
    def frames_per_second(self) -> float:
        return frame_rate(self.analysis)

    def width(self) -> int:
        """N, the number of cepstra."""
        return np.asarray(self[next(iter(self.data.utt2spk))].open()[0][:1]).shape[1]

    def files(self) -> list[Path]:
        """All that the features depend on, as a step's inputs."""
        archives = archives_of([*self.data.extra["feats.scp"].values(), *self.data.extra["vad.scp"].values()])
        return [self.path / "feats.scp", self.path / "vad.scp", self.path / ANALYSIS, *archives]

    def require_match(self, source: Cepstra, dim: int | None, model: Path) -> None:
        """Refuse a model whose frames of `dim` values came from other features, even of the same shape."""
        width = self.width()
        expected = dim // (source.sdc.num_blocks + 1) if dim else width
        faults = [f"{width} cepstra against {expected}"] * (width != expected)
        if self.analysis and source.analysis:
            ours, theirs = _options(self.analysis), _options(source.analysis)
            faults += [
                f"--{name.replace('_', '-')} {ours.get(name)} against {theirs.get(name)}"
                for name in ours | theirs
                if ours.get(name) != theirs.get(name)
            ]
        if faults:
            raise LidkitError(
                f"{self.path / 'feats.scp'} does not fit {model}: {'; '.join(faults[:3])}. "
                "Make the features with the model's settings, or train the model again."
            )


def _options(analysis: Analysis) -> dict[str, object]:
    return dataclasses.asdict(analysis.mfcc) | (dataclasses.asdict(analysis.vad) if analysis.vad else {})
