"""Synthetic telephone speech: random words of a language, a synthesiser's voice, noise and a channel."""

import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import babel
import numpy as np
import soundfile
import soxr
from scipy import fft

from lidkit.corpora import espeak
from lidkit.errors import LidkitError, some
from lidkit.io import files

RATE = 8000

# The targets of LRE07: the locale that gives the words, and the eSpeak voice that says them.
LANGUAGES = {
    "arabic": ("ar", "ar"),
    "bengali": ("bn", "bn"),
    "chinese": ("zh", "cmn-Latn-pinyin"),
    "english": ("en", "en-us"),
    "farsi": ("fa", "fa"),
    "german": ("de", "de"),
    "hindustani": ("hi", "hi"),
    "japanese": ("ja", "ja"),
    "korean": ("ko", "ko"),
    "russian": ("ru", "ru"),
    "spanish": ("es", "es"),
    "tamil": ("ta", "ta"),
    "thai": ("th", "th"),
    "vietnamese": ("vi", "vi"),
}


class Utterance(NamedTuple):
    """An utterance to synthesise: all that its audio depends on."""

    name: str
    language: str
    voice: str
    part: str  # train or test: they share no word
    seconds: tuple[float, float]  # the shortest and the longest that it may be
    seed: int

    @property
    def file(self) -> str:
        return f"{self.language}/{self.name}.wav"


def plan_corpus(
    languages: Sequence[str], voices: int, utterances: int, seconds: tuple[float, float], seed: int
) -> list[Utterance]:
    """The utterances of the corpus. Every voice speaks every language, and one voice in four is for the test."""
    if unknown := [language for language in languages if language not in LANGUAGES]:
        raise LidkitError(f"the demo has no language {some(unknown)}. It has {' '.join(LANGUAGES)}.")
    known = espeak.variants()
    if not 2 <= voices <= len(known):
        raise LidkitError(f"choose 2 to {len(known)} voices, not {voices}; for more speech, add utterances")
    chosen = np.random.default_rng(seed).permutation(known)[:voices].tolist()
    return [
        Utterance(f"{voice}-{language}-{take:04}", language, voice, "test" if n % 4 == 1 else "train", seconds, seed)
        for language in languages
        for n, voice in enumerate(chosen)
        for take in range(utterances)
    ]


@cache
def vocabulary(language: str) -> dict[str, list[str]]:
    """Words for each part: numbers, and the names of places, languages, currencies, months and days."""
    code, voice = LANGUAGES[language]
    locale = babel.Locale.parse(code)
    tables = [locale.territories, locale.languages, locale.scripts, locale.currencies]
    tables += [locale.months["format"]["wide"], locale.days["format"]["wide"]]
    names = {word for table in tables for name in table.values() for word in name.split() if _is_word(word)}
    with espeak.Speaker(voice) as speaker:
        # Drop what the voice would say in English or spell out. In Chinese, spaces only part the syllables.
        faults = set("(" if language == "chinese" else "( ")
        words = [word for word in sorted(names) if faults.isdisjoint(speaker.phonemes(word))]
    words += map(str, range(len(words) // 4))
    return {
        part: [word for word in words if zlib.crc32(word.encode()) % 2 == parity]
        for parity, part in enumerate(("train", "test"))
    }


def _is_word(text: str) -> bool:
    """Whether a text has two or more letters, and is no abbreviation."""
    letters = all(unicodedata.category(character)[0] in "LM" for character in text)
    return letters and len(text) > 1 and text[1:] == text[1:].lower()


def synthesise(utterance: Utterance) -> np.ndarray:
    """An utterance's audio, as int16 (samples,) at RATE."""
    random = np.random.default_rng([utterance.seed, *utterance.name.encode()])
    return _telephone(_speech(utterance, random), random)


def write_audio(utterances: Iterable[Utterance], folder: Path) -> None:
    for utterance in utterances:
        with files.atomic(folder / utterance.file) as temporary:
            soundfile.write(temporary, synthesise(utterance), RATE)


def _speech(utterance: Utterance, random: np.random.Generator) -> np.ndarray:
    """Sentences and pauses, float32 (samples,). Pace and pitch vary a little between sentences."""
    words = vocabulary(utterance.language)[utterance.part]
    seconds = random.uniform(*utterance.seconds)
    manner = random.integers([150, 30, 35], [210, 70, 80])  # words per minute, pitch, pitch range
    pieces: list[np.ndarray] = []
    with espeak.Speaker(f"{LANGUAGES[utterance.language][1]}+{utterance.voice}") as speaker:
        length = round(seconds * speaker.sample_rate)
        while sum(map(len, pieces)) < length:
            sentence = " ".join(words[n] for n in random.integers(len(words), size=random.integers(2, 7)))
            pieces.append(np.zeros(int(random.uniform(0.1, 0.6) * speaker.sample_rate), np.int16))
            ending = random.choice(list("..,?!"))
            pieces.append(speaker.say(sentence + ending, *(manner + random.integers(-8, 9, 3)).tolist()))
    return soxr.resample(np.concatenate(pieces)[:length].astype(np.float32), speaker.sample_rate, RATE)


def _telephone(speech: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random handset and line, then noise, then rounding to 8-bit mu-law. int16 (samples,)."""
    size = fft.next_fast_len(len(speech), real=True)
    hertz = np.maximum(fft.rfftfreq(size, 1 / RATE), 1)
    band = (1 + (random.uniform(150, 350) / hertz) ** 8 + (hertz / random.uniform(3200, 3700)) ** 32) ** -0.5
    tilt = random.uniform(-2, 4) * np.log2(hertz / 1000)  # dB
    ripple = np.interp(hertz, np.linspace(0, RATE / 2, 9), random.normal(0, 2, 9))  # dB

    def shaped(signal: np.ndarray, gain: np.ndarray) -> np.ndarray:
        filtered = fft.irfft(fft.rfft(signal, size) * (band * gain).astype(np.float32), size)[: len(speech)]
        return np.asarray(filtered / filtered.std())

    noise = shaped(random.standard_normal(size, np.float32), hertz ** -random.uniform(0, 1))  # white to brown
    mixed = shaped(speech, 10 ** ((tilt + ripple) / 20)) + noise * 10 ** (-random.uniform(15, 35) / 20)
    mixed *= random.uniform(0.2, 0.9) / np.abs(mixed).max()
    steps = np.round(127 * np.log1p(255 * np.abs(mixed)) / np.log(256))
    return np.asarray(np.sign(mixed) * (256 ** (steps / 127) - 1) / 255 * 32767).astype(np.int16)
