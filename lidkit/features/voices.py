"""How many voices there are among recordings whose speakers nobody noted.

A recording's long-term spectrum says much about its voice and microphone, and little about its language. It is too
rough to tell who speaks in one recording. But voices average out, so it sets a language apart only if they are few.
"""

import numpy as np

from lidkit.features.mfcc import Mfcc
from lidkit.features.vad import EnergyVad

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
