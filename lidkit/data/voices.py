"""How many voices there are among recordings whose speakers nobody noted.

A recording's long-term spectrum says much about its voice and microphone, and little about its language. It is too
rough to tell who speaks in one recording. But voices average out, so it sets a language apart only if they are few.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.features.mfcc import Mfcc
from lidkit.features.vad import EnergyVad
from lidkit.io.audio import stream_audio
from lidkit.io.audio.cutting import Cutter
from lidkit.io.datadir import DataDir

SPECTRUM = Mfcc(frame_length=40, num_mel_bins=40, num_ceps=40, cepstral_lifter=0, use_energy=False)
MIN_FRAMES = 50
# benchmarks/confidence.py measures what the next two achieve.
OWED_TO_VOICE = 0.55  # the share of the variance of spectra that lies between voices; the rest is what was said
KINSHIP = 0.5  # beyond chance, the share of recordings most like another of their language, once voices recur


def long_term_spectrum(samples: np.ndarray) -> np.ndarray | None:
    """(samples,) at 8 kHz -> (39,) mean cepstra without the level; None for too little speech."""
    cepstra, log_energy = SPECTRUM(samples)
    speech = cepstra[EnergyVad("local")(log_energy, SPECTRUM.window_samples), 1:]
    if len(speech) < MIN_FRAMES or not np.isfinite(speech).all():
        return None
    return speech.mean(axis=0, dtype=np.float64) * np.sqrt(np.arange(1, SPECTRUM.num_ceps))  # high ones vary less


def count_voices(spectra: list[np.ndarray]) -> np.ndarray:
    """Several (recordings, D) spectra, one for each language -> the voices of each; infinite where they are many."""
    sizes, means = np.array([len(own) for own in spectra]), np.array([own.mean(axis=0) for own in spectra])
    languages, labels, joined = len(sizes), np.repeat(np.arange(len(sizes)), sizes), np.vstack(spectra)
    within = np.square(joined - means[labels]).sum() / (len(joined) - languages)
    apart = np.square(means - means.mean(axis=0)).sum(axis=1) * languages / (languages - 1) - within / sizes
    apart = (apart + apart.mean()) / 2  # a lone voice may lie near the middle by chance

    nearest = np.array([np.square(joined - one).sum(axis=1).argsort()[1] for one in joined])  # the first is itself
    chance = (sizes - 1) / (len(joined) - 1)
    kinship = (np.bincount(labels, labels[nearest] == labels) / sizes - chance) / (1 - chance)
    few = (np.maximum(kinship, kinship.mean()) > KINSHIP) & (apart > 0)  # the mean is the surer figure
    return np.where(few, np.round(OWED_TO_VOICE * (1 + within / np.where(few, apart, 1))), np.inf)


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
