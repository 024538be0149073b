"""Drops long stretches without speech: silence, tones, music and noise, which an energy VAD would let through.

Pauses stay, so that ordinary speech reaches the model unchanged. To show that there is no
long gap it is enough to hear speech every few seconds, so most of a spoken recording is never listened to.
Nothing is dropped unheard.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lidkit.features.harmonicity import moves_like_speech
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


def speech_spans(samples: np.ndarray, rate: int) -> list[slice]:
    """The parts of (samples,) to keep, in order. There are none if it holds no speech."""
    audio = resample(samples, rate, RATE)
    gaps = [(start, end) for start, end in _gaps(audio) if not moves_like_speech(audio[start:end])]
    edges = [0, *(edge for gap in gaps for edge in gap), len(audio)]
    places = [len(samples) if edge == len(audio) else round(edge * rate / RATE) for edge in edges]
    return [slice(start, end) for start, end in zip(places[::2], places[1::2], strict=True) if start < end]


def _gaps(audio: np.ndarray) -> list[tuple[int, int]]:
    """The first and last samples of the long stretches in which the network hears no speech; or of all of it."""
    heard = _listen(audio)
    islands = np.split(heard, np.flatnonzero(np.diff(heard) > GAP) + 1)
    islands = [island for island in islands if len(island) and _is_speech(audio, island)]
    if not islands:
        return [(0, len(audio))]
    starts = [0, *((island[-1] + 1 - HANGOVER) * CHUNK for island in islands)]
    ends = [*(island[0] * CHUNK for island in islands), len(audio)]
    opens, closes = islands[0][0] < GAP, len(audio) // CHUNK - islands[-1][-1] <= GAP
    return list(zip(starts, ends, strict=True))[int(opens) : len(starts) - int(closes)]


def _is_speech(audio: np.ndarray, island: np.ndarray) -> bool:
    """Music now and then sounds like a syllable. Chunks that are no more than that get a hearing in context."""
    if (island[SURE_RUN - 1 :] - island[: 1 - SURE_RUN] < SURE_RUN).any():
        return True
    return len(_speech(audio, max(island[0] - GAP, 0), island[-1] + GAP, SCAN_RUN, PROBE_THRESHOLD)) > 0


def _listen(audio: np.ndarray) -> np.ndarray:
    """Ascending chunks that hold speech: enough of them that any longer step than GAP is a true gap."""
    count = len(audio) // CHUNK
    heard = [np.empty(0, int)]
    done, last = 0, -1  # the first chunk that is still in doubt, and the last one of speech
    while done < count and (last < 0 or count - last > GAP):
        if done == last + 1 and len(found := _probe(audio, done, min(last + GAP, count))):
            done = found[-1] + 1
        else:
            found = _speech(audio, max(done - LEAD, 0), done + SCAN, SCAN_RUN, SCAN_THRESHOLD)
            found, done = found[found > last], done + SCAN
        heard.append(found)
        last = found[-1] if len(found) else last
    return np.concatenate(heard)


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
