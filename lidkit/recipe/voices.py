"""Counting a corpus's voices, since confidence rests on how many there are and not on how much they say."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.features.voices import SPECTRUM, count_voices, long_term_spectrum
from lidkit.io.audio import stream_audio
from lidkit.io.audio.cutting import Cutter
from lidkit.io.datadir import DataDir

FEWEST, MOST = 5, 40  # recordings of a language that are listened to
SECONDS = 10  # of each


def join_recurring_voices(data: DataDir, targets: Collection[str]) -> dict[str, int]:
    """Leave a language whose recordings only stand in for speakers with no more speakers than it has voices.

    Neighbours by name are joined, as they are the likeliest to share a voice. Returns the count of each that changed.
    """
    first = dict(zip(reversed(data.utt2spk.values()), reversed(data.utt2spk), strict=True))  # of each speaker
    speakers = defaultdict(list)
    for speaker in sorted(first):
        speakers[data.utt2lang[first[speaker]]].append(speaker)
    heard = {}
    for language in targets:
        chosen = np.random.default_rng(0).permutation(speakers[language])[:MOST]
        if len(spectra := list(_spectra(data, [first[speaker] for speaker in chosen]))) >= FEWEST:
            heard[language] = np.array(spectra)
    if len(heard) < 2:
        return {}
    counts = zip(heard, count_voices(list(heard.values())), strict=True)
    few = {language: int(count) for language, count in counts if count <= len(speakers[language]) / 2}
    runs = [run.tolist() for language, count in few.items() for run in np.array_split(speakers[language], count)]
    joined = {speaker: run[0] for run in runs for speaker in run}
    data.utt2spk = {utterance: joined.get(speaker, speaker) for utterance, speaker in data.utt2spk.items()}
    return few


def _spectra(data: DataDir, utterances: list[str]) -> Iterator[np.ndarray]:
    rate = SPECTRUM.sample_frequency
    for recording, start, end in map(data.segment, utterances):
        with suppress(LidkitError):  # the feature step reports what cannot be read
            samples = Cutter(stream_audio(data.wav[recording], rate), rate).cut(
                start, min(end or np.inf, start + SECONDS)
            )
            if (spectrum := long_term_spectrum(np.asarray(samples))) is not None:
                yield spectrum


def require_voices(parts: Collection[DataDir], targets: Collection[str], estimated: Collection[str]) -> None:
    """Refuse data from which a model could only learn who is speaking."""
    speakers = defaultdict(set)
    for data in parts:
        for utterance, speaker in data.utt2spk.items():
            speakers[data.utt2lang[utterance]].add(speaker)
    lonely = [language for language in targets if len(speakers[language]) == 1]
    if 2 * len(lonely) > len(targets):
        have = (
            "each sound like one voice or one microphone" if set(lonely) & set(estimated) else "each have one speaker"
        )
        raise LidkitError(
            f"the recordings of {some(lonely)} {have}, so a model would learn the voices and not the languages. Add "
            "speakers: three in each language at the least, and better twenty. If there are more already, name them, "
            "as in <language>/<speaker>/<file>, a manifest's speaker column or utt2spk."
        )
