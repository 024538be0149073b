"""Spoken language recognition with i-vectors.

recogniser = lidkit.load("exp/model")
print(recogniser.identify("call.wav").language)
"""

from os import PathLike, environ
from typing import TYPE_CHECKING

from lidkit.errors import LidkitError

if TYPE_CHECKING:
    from lidkit.identify.recogniser import Recogniser

__all__ = ["LidkitError", "__version__", "load"]
__version__ = "2.0.0.dev0"

environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports its use to its makers


def load(path: str | PathLike[str]) -> "Recogniser":
    """Open the model that a run left in exp/model, or a Whisper such as openai/whisper-base, untrained."""
    from lidkit.identify.recogniser import Recogniser  # not above: the job runners must start without NumPy

    return Recogniser.load(path)
