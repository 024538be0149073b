"""The eSpeak NG synthesiser, through its C interface."""

import _ctypes
import ctypes
import re
from pathlib import Path

import espeakng_loader
import numpy as np

from lidkit.errors import LidkitError

# Values from speak_lib.h.
_SYNCHRONOUS, _DONT_EXIT, _UTF8, _IPA, _BY_CHARACTER = 2, 0x8000, 1, 2, 1
_RATE, _PITCH, _RANGE = 1, 3, 4
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)

# Special effects, and the numbered retakes of one voice (steph2), which would be the same speaker twice.
_NOT_A_SPEAKER = re.compile(r"robo|whisper|demonic|croak|fast|tweaky| |\w\w\d$", re.IGNORECASE)


def variants() -> list[str]:
    """The voice variants that pass for different people. Each can speak any language."""
    folder = Path(espeakng_loader.get_data_path(), "voices", "!v")
    return sorted(path.name for path in folder.iterdir() if not _NOT_A_SPEAKER.search(path.name))


class Speaker:
    """One voice, such as 'de+f3', for the length of a `with` block. Only one can be open at a time.

    eSpeak keeps filter and vibrato state in static variables that no call resets. Each block therefore loads
    the library afresh, so that what it says never depends on what was said before.
    """

    def __init__(self, voice: str) -> None:
        self._library = ctypes.CDLL(espeakng_loader.get_library_path())
        self._library.espeak_TextToPhonemes.restype = ctypes.c_char_p
        data = espeakng_loader.get_data_path()
        self.sample_rate: int = self._library.espeak_Initialize(_SYNCHRONOUS, 0, data.encode(), _DONT_EXIT)
        if self.sample_rate <= 0 or self._library.espeak_SetVoiceByName(voice.encode()):
            raise LidkitError(f"eSpeak cannot load the voice {voice} from {data}. Reinstall espeakng-loader.")
        self._library.espeak_ng_SetRandSeed(ctypes.c_long(1))
        ctypes.CDLL(None).srand(1)  # some voices draw their breath noise from the C library
        self._blocks: list[bytes] = []
        self._callback = _Callback(self._collect)
        self._library.espeak_SetSynthCallback(self._callback)

    def __enter__(self) -> "Speaker":
        return self

    def __exit__(self, *_: object) -> None:
        self._library.espeak_Terminate()
        _ctypes.dlclose(self._library._handle)

    def phonemes(self, word: str) -> str:
        """A word in IPA. A switch to another language shows as '(en)', and a word that is spelled out has spaces."""
        text = ctypes.c_char_p(word.encode())
        return str(self._library.espeak_TextToPhonemes(ctypes.byref(text), _UTF8, _IPA), "utf-8").strip()

    def say(self, text: str, words_per_minute: int, pitch: int, pitch_range: int) -> np.ndarray:
        """Synthesise a text as int16 (samples,) at `sample_rate`. Pitch and its range run from 0 to 100."""
        for parameter, value in ((_RATE, words_per_minute), (_PITCH, pitch), (_RANGE, pitch_range)):
            self._library.espeak_SetParameter(parameter, value, 0)
        self._blocks.clear()
        encoded = text.encode()
        size = ctypes.c_size_t(len(encoded) + 1)
        self._library.espeak_Synth(encoded, size, 0, _BY_CHARACTER, 0, _UTF8, None, None)
        return np.frombuffer(b"".join(self._blocks), np.int16)

    def _collect(self, samples: int | None, count: int, _events: int | None) -> int:
        if samples:
            self._blocks.append(ctypes.string_at(samples, 2 * count))
        return 0
