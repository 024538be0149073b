"""Frames kept on disk, so that audio which a slow source has heard for training need not be heard again."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lidkit.features.pieces import Rows
from lidkit.frontends.devices import CPU
from lidkit.frontends.protocol import Frames, Source, Streams
from lidkit.io.files import atomic

LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Kept(Source):
    """Another source, which looks in `folder` first. A piece's file is named after that source and the samples."""

    source: Source
    folder: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "sample_rate", self.source.sample_rate)

    def split(self, samples: Rows) -> list[Rows]:
        return self.source.split(samples)

    def hear(self, pieces: Iterable[np.ndarray], device: str = CPU) -> Iterator[Streams]:
        for piece in pieces:
            yield read(file) if (file := self._file(piece)).exists() else next(self.source.hear([piece], device))

    def keep(self, piece: np.ndarray, device: str = CPU) -> Path | None:
        """The file of this piece's streams, in float16, unless it has no speech."""
        if not (file := self._file(piece)).exists():
            streams = next(self.source.hear([piece], device))
            if not (seconds := max(frames.seconds for frames in streams.values())):
                return None
            arrays = {
                name: frames.values.clip(-LARGEST, LARGEST).astype(np.float16) for name, frames in streams.items()
            }
            with atomic(file) as temporary:
                np.savez(temporary, **arrays, seconds=seconds)  # type: ignore[arg-type]
        return file

    def _file(self, piece: np.ndarray) -> Path:
        return self.folder / f"{hashlib.sha256(repr(self.source).encode() + piece.tobytes()).hexdigest()[:32]}.npz"


def read(file: Path) -> Streams:
    with np.load(file) as arrays:
        seconds = float(arrays["seconds"])
        return {name: Frames(arrays[name].astype(np.float32), seconds) for name in arrays if name != "seconds"}
