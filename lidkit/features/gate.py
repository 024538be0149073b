"""Drops long stretches without speech: silence, tones, music and noise, which an energy VAD would let through.

Pauses stay, so that ordinary speech reaches the model unchanged. To show that there is no
long gap it is enough to hear speech every few seconds, so most of a spoken recording is never listened to.
Nothing is dropped unheard.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lidkit.features.neural_vad import CHUNK, RATE, speech_probabilities
from lidkit.features.resample import resample

# Lengths are in chunks of 32 ms.
GAP = 125  # 4 s: the shortest stretch that is dropped
PROBE = 12  # what is listened to at a time while the speech goes on
SCAN = 250  # and while it does not
LEAD = 16  # heard before a scan, for the network to settle
PROBE_RUN, PROBE_THRESHOLD = 4, 0.8  # a probe has little to go on, so it must be sure
SCAN_RUN, SCAN_THRESHOLD = 5, 0.5
SURE_RUN = 8
HANGOVER = 3  # the network reports speech for this long after it has ended
PEAK = 6000  # all that it hears is brought to this level: it misses faint speech, most of all after a loud sound
SILENT = 4  # a peak no higher than this is rounding noise
# For the harmonicity.
FRAME, SHIFT = 512, 128  # samples at 8 kHz
BAND = slice(12, 140)  # bins: 190 to 2200 Hz
SMOOTHING = 13  # bins: about the distance between harmonics
MOMENT, SYLLABLE = 2, 8  # frames: 32 and 128 ms
CELL = 32_000  # samples judged together


def speech_spans(samples: np.ndarray, rate: int) -> list[slice]:
    """The parts of (samples,) to keep, in order. There are none if it holds no speech."""
    audio = resample(samples, rate, RATE)
    gaps = [(start, end) for start, end in _gaps(audio) if not has_harmonicity(audio[start:end])]
    edges = [0, *(edge for gap in gaps for edge in gap), len(audio)]
    places = [len(samples) if edge == len(audio) else round(edge * rate / RATE) for edge in edges]
    return [slice(start, end) for start, end in zip(places[::2], places[1::2], strict=True) if start < end]


def _gaps(audio: np.ndarray) -> list[tuple[int, int]]:
    """The first and last samples of the long stretches in which the network hears no speech; or of all of it."""
    chunks = _listen(audio)
    islands = np.split(chunks, np.flatnonzero(np.diff(chunks) > GAP) + 1)
    islands = [island for island in islands if len(island) and _is_speech(audio, island)]
    if not islands:
        return [(0, len(audio))]
    starts = [0, *((island[-1] + 1 - HANGOVER) * CHUNK for island in islands)]
    ends = [*(island[0] * CHUNK for island in islands), len(audio)]
    opens, closes = islands[0][0] < GAP, len(audio) // CHUNK - islands[-1][-1] <= GAP
    return list(zip(starts, ends, strict=True))[int(opens) : len(starts) - int(closes)]


def _is_speech(audio: np.ndarray, island: np.ndarray) -> bool:
    """Whether these chunks are speech. Music may sound like a syllable, so a short run is judged again in context."""
    if (island[SURE_RUN - 1 :] - island[: 1 - SURE_RUN] < SURE_RUN).any():
        return True
    return len(_speech(audio, max(island[0] - GAP, 0), island[-1] + GAP, SCAN_RUN, PROBE_THRESHOLD)) > 0


def _listen(audio: np.ndarray) -> np.ndarray:
    """Ascending chunks that hold speech: enough of them that any longer step than GAP is a true gap."""
    count = len(audio) // CHUNK
    chunks = [np.empty(0, int)]
    done, last = 0, -1  # the first chunk that is still in doubt, and the last one of speech
    while done < count and (last < 0 or count - last > GAP):
        if done == last + 1 and len(found := _probe(audio, done, min(last + GAP, count))):
            done = found[-1] + 1
        else:
            found = _speech(audio, max(done - LEAD, 0), done + SCAN, SCAN_RUN, SCAN_THRESHOLD)
            found, done = found[found > last], done + SCAN
        chunks.append(found)
        last = found[-1] if len(found) else last
    return np.concatenate(chunks)


def _probe(audio: np.ndarray, start: int, end: int) -> np.ndarray:
    """The speech in the last probe between these chunks that has any."""
    for first in range(end - PROBE, start - 1, -2 * PROBE):
        if len(found := _speech(audio, first, first + PROBE, PROBE_RUN, PROBE_THRESHOLD)):
            return found
    return np.empty(0, int)


def _speech(audio: np.ndarray, start: int, end: int, run: int, threshold: float) -> np.ndarray:
    """The chunks from `start` to `end` that lie in a run of at least `run` above the threshold."""
    part = audio[start * CHUNK : end * CHUNK]
    if np.ptp(part) <= 2 * SILENT or len(part) < run * CHUNK:
        return np.empty(0, int)
    above = speech_probabilities(_levelled(part), RATE) > threshold
    run_starts = np.convolve(above, np.ones(run), "valid") == run
    return start + np.flatnonzero(np.convolve(run_starts, np.ones(run)))


def _levelled(audio: np.ndarray) -> np.ndarray:
    """Each chunk is scaled by the peak within a probe's length of it, so a loud moment leaves the rest audible."""
    chunks = np.pad(audio, (0, -len(audio) % CHUNK), mode="edge").reshape(-1, CHUNK)
    chunks = chunks - chunks.mean(axis=1, keepdims=True)
    peaks = sliding_window_view(np.pad(np.abs(chunks).max(axis=1), PROBE), 2 * PROBE + 1).max(axis=1)
    return (chunks * (PEAK / np.maximum(peaks, SILENT))[:, None]).ravel()


def has_harmonicity(audio: np.ndarray) -> bool:
    """Whether most of these (samples,) at 8 kHz have the harmonicity of a voice. It takes a second to tell.

    This is a second opinion, since the network misses some speech that is distant or echoes. A voice has harmonics
    that last a moment and then move. Notes and tones have harmonics that stay put, and noise has none.
    """
    if len(audio) < CELL // 4:
        return False
    measures = np.array([_harmonicity(cell) for cell in np.array_split(audio, max(len(audio) // CELL, 1))])
    briefly, for_long, change = measures.T
    return bool(np.mean((briefly > 0.12) & (briefly < 0.5) & (for_long < 0.2) & (change > 0.9)) > 0.5)


def _harmonicity(audio: np.ndarray) -> tuple[float, float, float]:
    """How alike the harmonics are a moment apart and further apart, and how far the envelope moves in a syllable."""
    spectra = np.fft.rfft(sliding_window_view(audio, FRAME)[::SHIFT] * np.hanning(FRAME))[:, BAND]
    powers = np.abs(spectra) ** 2 + 1
    logs, energies = np.log(powers), powers.sum(axis=1)
    envelopes = sliding_window_view(logs, SMOOTHING, axis=1).mean(axis=2)
    ripples = logs[:, SMOOTHING // 2 : -(SMOOTHING // 2)] - envelopes
    ripples /= np.linalg.norm(ripples, axis=1, keepdims=True) + 1e-9
    loud = energies >= np.median(energies)

    def likeness(lag: int) -> float:
        """The mean correlation of frames this far apart."""
        return float((ripples[lag:] * ripples[:-lag]).sum(axis=1)[loud[lag:]].mean())

    throughout = float(np.square(ripples[loud].mean(axis=0)).sum())  # of any two frames: high for a beep that repeats
    steps = envelopes[SYLLABLE:] - envelopes[:-SYLLABLE]
    change = float(np.median(np.sqrt(np.square(steps).mean(axis=1))))
    return likeness(MOMENT), max(likeness(SYLLABLE), throughout), change
