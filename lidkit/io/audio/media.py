"""What libsndfile cannot read and PyAV can: M4A, WebM, and the sound of videos."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import IO

from lidkit.errors import LidkitError
from lidkit.io.audio.sound import BLOCK, Sound, truncated

_EXACT_DURATION = ("matroska", "mov")  # for other formats FFmpeg may only guess it
_MAX_SHORTFALL = 0.5  # seconds


def decode(file: IO[bytes], stack: ExitStack, complaint: str, rate: int | None = None) -> Sound:
    """The first sound track, at its own rate or at `rate`. `complaint` says why libsndfile would not do."""
    try:
        import av
    except ImportError:
        raise LidkitError(
            f"{complaint}. If it is audio, such as M4A or WebM, it needs PyAV: "
            "install lidkit's `media` extra, or run `pip install av`"
        ) from None

    def frames() -> Iterator[av.AudioFrame]:
        stream = stack.enter_context(io.FileIO(os.dup(file.fileno())))
        stream.seek(0)
        # With no protocol allowed, a playlist cannot make FFmpeg open other files or addresses.
        options = {"protocol_whitelist": "none"}
        end = 0.0
        try:
            container = stack.enter_context(av.open(stream, "r", options=options, metadata_errors="ignore"))
            if not container.streams.audio:
                raise LidkitError("no audio: it has no sound track")
            converter = av.AudioResampler(format="fltp", rate=rate, frame_size=BLOCK)
            for frame in container.decode(audio=0):
                end = (frame.time or end) + frame.samples / frame.sample_rate
                yield from converter.resample(frame)
            yield from converter.resample(None)
        except (av.FFmpegError, ValueError) as error:
            raise LidkitError(f"not audio, or damaged ({getattr(error, 'strerror', error)})") from None
        declared = (container.duration or 0) / av.time_base
        exact = len(container.streams) == 1 and container.format.name.startswith(_EXACT_DURATION)
        if exact and end < declared - _MAX_SHORTFALL:
            raise truncated(end / declared)

    decoded = frames()
    if (first := next(decoded, None)) is None:
        raise LidkitError("no audio: it has no samples")
    blocks = (frame.to_ndarray().T for frame in chain([first], decoded))
    return Sound(first.sample_rate, len(first.layout.channels), blocks)
