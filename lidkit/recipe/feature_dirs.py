"""Feature directories: data directories with feats.scp and vad.scp, whether lidkit or Kaldi made them."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.long import STEP, OnDisk
from lidkit.frontends.sources.cepstra import Analysis, Cepstra, Features, frame_rate
from lidkit.io import models
from lidkit.io.archive import height_of, read_matrix, read_vector
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import GAPS, archives_of

ANALYSIS = "analysis.json"


class StoredFeatures(NamedTuple):
    """Where one utterance's features lie."""

    utterance: str
    cepstra: str
    vad: str

    def speech(self) -> np.ndarray:
        """The speech decisions, as (frames,) booleans."""
        return read_vector(self.vad) > 0.5

    def open(self) -> Features:
        """The features, of which the cepstra stay on disk if they are long."""
        speech = self.speech()
        height = height_of(self.cepstra) if len(speech) > STEP else None
        cepstra = OnDisk(self._rows, range(height)) if height else self._rows(None)
        if len(cepstra) != len(speech):
            raise LidkitError(
                f"{self.utterance} has {len(cepstra)} frames in feats.scp and {len(speech)} in vad.scp. Remake both."
            )
        return Features(cepstra, speech)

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
    def read(cls, path: Path, needs: Collection[str] = ("feats.scp", "vad.scp")) -> "FeatureDir":
        for name in needs:
            if not ((path / name).is_file() and (path / name).stat().st_size):
                raise LidkitError(f"{path / name} is missing or empty. Run steps/make_mfcc.py to make it.")
        analysis = models.load(path / ANALYSIS, Analysis) if (path / ANALYSIS).exists() else None
        return cls(path, DataDir.read(path, needs), analysis)

    def __getitem__(self, utterance: str) -> StoredFeatures:
        tables = self.data.extra
        return StoredFeatures(utterance, tables.get("feats.scp", {}).get(utterance, ""), tables["vad.scp"][utterance])

    def __contains__(self, utterance: str) -> bool:
        return utterance in self.data.utt2spk

    @property
    def frames_per_second(self) -> float:
        return frame_rate(self.analysis)

    def width(self) -> int:
        """N, the number of cepstra."""
        return np.asarray(self[next(iter(self.data.utt2spk))].open().cepstra[:1]).shape[1]

    def files(self) -> list[Path]:
        """All that the features depend on, as a step's inputs."""
        names = "feats.scp", "vad.scp"
        archives = archives_of(location for name in names for location in self.data.extra.get(name, {}).values())
        return [*(self.path / name for name in (*names, ANALYSIS)), *self.path.glob(GAPS), *archives]

    def require_match(self, source: Cepstra, dim: int | None, model: Path) -> None:
        """Refuse a model whose frames of `dim` values came from other features, even of the same shape."""
        width = self.width()
        expected = dim // (source.sdc.num_blocks + 1) if dim else width
        faults = [f"{width} cepstra against {expected}"] if width != expected else []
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
