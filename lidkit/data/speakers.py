"""What is known of a corpus's speakers: hashes of their names, and an estimate of their number where none is named.

A recording's long-term spectrum says much about its voice and microphone, and little about its language. It is too
rough to tell who speaks in one recording. But voices average out, so it sets a language apart only if they are few.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.mfcc import Mfcc
from lidkit.features.vad import EnergyVad
from lidkit.io.audio import Cutter, stream_audio
from lidkit.io.datadir import DataDir

SPECTRUM = Mfcc(frame_length=40, num_mel_bins=40, num_ceps=40, cepstral_lifter=0, use_energy=False)
FEWEST, MOST = 5, 40  # recordings of a language that an estimate rests on
SECONDS, MIN_FRAMES = 10, 50  # the audio that is read of each, and the speech that it must hold
# benchmarks/confidence.py measures what the next two achieve.
OWED_TO_VOICE = 0.55  # the share of the variance of spectra that lies between voices; the rest is what was said
KINSHIP = 0.5  # beyond chance, the share of recordings most like another of their language, once voices recur


def _hash(speaker: str) -> int:
    return int.from_bytes(hashlib.sha256(speaker.casefold().encode()).digest()[:7], "big")


def hashed(*sets: DataDir) -> np.ndarray:
    """Return the sorted (speakers,) hashes of the speakers' names, whatever their case. A model keeps no names."""
    return np.unique([_hash(speaker) for data in sets for speaker in set(data.utt2spk.values())])


def among(hashes: np.ndarray, data: DataDir) -> list[str]:
    """List the data's speakers whose names have one of these hashes."""
    known = set(hashes.tolist())
    return sorted(speaker for speaker in set(data.utt2spk.values()) if _hash(speaker) in known)


def join_recurring_voices(data: DataDir, targets: Collection[str]) -> dict[str, int]:
    """Where recordings stand in for speakers, join them in `data` until a language has as many speakers as voices.

    Neighbours by name are joined, as they are the likeliest to share a voice. Returns the count of each that changed.
    """
    first = dict(zip(reversed(data.utt2spk.values()), reversed(data.utt2spk), strict=True))  # each speaker's utterance
    speakers = defaultdict(list)
    for speaker in sorted(first):
        speakers[data.utt2lang[first[speaker]]].append(speaker)
    spectra = {}
    for language in targets:
        chosen = np.random.default_rng(0).permutation(speakers[language])[:MOST]
        if len(found := list(_spectra(data, [first[speaker] for speaker in chosen]))) >= FEWEST:
            spectra[language] = np.array(found)
    if len(spectra) < 2:
        return {}
    counts = zip(spectra, estimate_voices(list(spectra.values())), strict=True)
    few = {language: int(count) for language, count in counts if count <= len(speakers[language]) / 2}
    runs = [run.tolist() for language, count in few.items() for run in np.array_split(speakers[language], count)]
    joined = {speaker: run[0] for run in runs for speaker in run}
    data.utt2spk = {utterance: joined.get(speaker, speaker) for utterance, speaker in data.utt2spk.items()}
    return few


def _spectra(data: DataDir, utterances: list[str]) -> Iterator[np.ndarray]:
    """Yield the long-term spectrum of each utterance with enough speech: (39,) mean cepstra, without the level."""
    rate, lifter = SPECTRUM.sample_frequency, np.sqrt(np.arange(1, SPECTRUM.num_ceps))  # high cepstra vary less
    for recording, start, end in map(data.segment, utterances):
        with suppress(LidkitError):  # the feature step reports what cannot be read
            audio = Cutter(stream_audio(data.wav[recording], rate), rate)
            cepstra, log_energy = SPECTRUM(np.asarray(audio.cut(start, min(end or np.inf, start + SECONDS))))
            speech = cepstra[EnergyVad("local")(log_energy, SPECTRUM.window_samples), 1:]
            if len(speech) >= MIN_FRAMES and np.isfinite(speech).all():
                yield speech.mean(axis=0, dtype=np.float64) * lifter


def estimate_voices(spectra: list[np.ndarray]) -> np.ndarray:
    """Estimate the (languages,) numbers of voices from each language's (recordings, D) spectra. Many are infinite."""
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
