"""Whisper on ONNX Runtime, on audio of its own length."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.networks import first, padded

RATE, WINDOW, HOP = 16000, 400, 160
TAIL = 0.5  # seconds of silence: it was trained on audio that ends in some, and its decoder errs more without
SPECTROGRAM = "spectrogram"  # the graph's input


@cache
def mel_filters(bins: int) -> np.ndarray:
    """(frequencies, bins): triangles of equal area on Slaney's scale, which is linear up to 1 kHz, or 15 mels."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, bins + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz, (low, centre, high) = np.fft.rfftfreq(WINDOW, 1 / RATE)[:, None], (edges[:-2], edges[1:-1], edges[2:])
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(min=0)
    return (triangles * 2 / (high - low)).astype(np.float32)


@np.errstate(over="ignore", invalid="ignore")  # the caller drops a piece whose frames are not finite
def log_mel(audio: np.ndarray, bins: int) -> np.ndarray:
    """(samples,) at 16 kHz and within +-1 -> (samples // HOP, bins)."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(audio, WINDOW // 2, "reflect"), WINDOW)[::HOP][:-1]
    window = (WINDOW * np.hanning(WINDOW + 1)[:-1]).astype(np.float32)
    # Unscaled, NumPy would transform in float64, seven times slower.
    spectra = np.fft.rfft(frames * window, norm="forward").astype(np.complex64, copy=False)
    logs = np.log10(np.maximum((spectra.real**2 + spectra.imag**2) @ mel_filters(bins), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


class Whisper:
    rate = RATE

    def __init__(self, graph: Path, device: str) -> None:
        self.session: Any
        if device == devices.CPU:
            self.session = _session(graph)
        else:
            devices.get(device)  # which says so if torch or that GPU is missing
            from lidkit.frontends.networks.torch_session import TorchSession

            self.session = TorchSession(graph, device.removeprefix("torch-"))
        self.bins = self.session.get_inputs()[0].shape[1]
        self.streams = [output.name for output in self.session.get_outputs()]

    def __call__(self, audio: np.ndarray) -> dict[str, np.ndarray]:
        extended = padded(audio, RATE, TAIL)
        outputs = self.session.run(self.streams, {SPECTROGRAM: log_mel(extended, self.bins)})
        return {
            name: first(frames, len(audio) / len(extended)) for name, frames in zip(self.streams, outputs, strict=True)
        }


def _session(graph: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # jobs run side by side instead
    options.enable_mem_pattern = False  # it would keep a plan for every length
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        cause = str(error).strip().partition("\n")[0]
        raise LidkitError(f"{graph.parent} is damaged. Copy it again; or delete it, if a cache. ({cause})") from None
