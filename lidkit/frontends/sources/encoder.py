"""A pretrained network as a source of frames."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from lidkit.features.long import Long, Rows, split_at
from lidkit.features.resample import resample
from lidkit.features.sdc import MIN_SPEECH_FRAMES
from lidkit.features.vad import FRAME, mute_loud_moments
from lidkit.frontends.devices import CPU
from lidkit.frontends.networks import DECODER, GRAPH, TOKENS, Network, layer_stream
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.protocol import MAIN, Frames, Source, Streams

FULL_SCALE = 32768
PIECE = 24  # seconds
EDITION = 1  # of what `export` writes: raise it with any change, so that no older folder is taken from the cache


@dataclass(frozen=True)
class Encoder(Source):
    """Its frames are those of its layers, side by side. A decoder adds two streams of one frame each."""

    checkpoint: Checkpoint
    layers: tuple[int, ...]  # ascending, and counted from 1
    decoder: bool
    sample_rate: int  # audio passes through this rate on its way to the network's, so it has this band
    quantized: bool = True  # whether Whisper's products are in 8 bits
    weights: Path | None = field(default=None, compare=False, repr=False)  # from `export`; None for the cache

    cache_type = np.float16

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))  # a stored one comes back as a list

    def split(self, rows: Rows) -> list[Rows]:
        length = PIECE * self.sample_rate
        return split_at(rows, range(length, len(rows), length))

    def forward(self, piece: Long, device: str = CPU) -> Streams:
        nothing = dict.fromkeys((MAIN, DECODER, TOKENS), Frames(np.empty(0), 0.0))
        samples, seconds = mute_loud_moments(np.asarray(piece), self.sample_rate)
        if seconds < MIN_SPEECH_FRAMES * FRAME:
            return nothing
        network = load(self.weights or self.cached(), device)
        outputs = network(resample(samples, self.sample_rate, network.rate) / FULL_SCALE)
        streams = {name: Frames(outputs[name], seconds) for name in (DECODER, TOKENS) if self.decoder}
        if self.layers:
            values = np.hstack([outputs[layer_stream(layer)] for layer in self.layers])
            streams[MAIN] = Frames(values, seconds, layers=len(self.layers))
        finite = all(np.isfinite(frames.values).all() for frames in streams.values())  # huge samples overflow
        return streams if finite else nothing

    def export(self, folder: Path) -> None:
        """Make the folder that the network runs from."""
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted attempt left
        folder.mkdir(parents=True)
        if self.checkpoint.is_whisper:
            from lidkit.frontends.networks import whisper_graph

            whisper_graph.export(self.checkpoint, self.layers, self.decoder, self.quantized, folder)
        else:
            from lidkit.frontends.networks import wav2vec2

            wav2vec2.export(self.checkpoint, self.layers, folder)

    def cached(self) -> Path:
        """The network's folder in Hugging Face's cache, where it is exported on first use."""
        from huggingface_hub import constants

        outputs = [*map(layer_stream, self.layers), *([DECODER] if self.decoder else [])]
        name = "-".join([f"v{EDITION}", *outputs, "int8" if self.quantized else "float32"])
        folder = Path(constants.HF_ASSETS_CACHE, "lidkit", self.checkpoint.revision, name)
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
                self.export(Path(temporary, name))
                with suppress(OSError):  # another process was quicker
                    Path(temporary, name).rename(folder)
        return folder

    def memory(self) -> float:
        """The weights as read and as laid out for products, and the runtime: torch is the larger."""
        files = list((self.weights or self.checkpoint.folder()).iterdir())
        runtime = 3e8 if any(file.name == GRAPH for file in files) else 1.5e9
        return runtime + 3 * sum(file.stat().st_size for file in files if file.suffix in (".bin", ".safetensors"))


@lru_cache(maxsize=2)
def load(folder: Path, device: str = CPU) -> Network:
    """The network in a folder that `Encoder.export` made."""
    if (folder / GRAPH).exists():
        from lidkit.frontends.networks.whisper import Whisper

        return Whisper(folder / GRAPH, device)
    from lidkit.frontends.networks.wav2vec2 import Wav2Vec2

    return Wav2Vec2(folder, device)
