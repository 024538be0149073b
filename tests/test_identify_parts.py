"""The gate, the pieces and the timeline's search, without a model."""

from itertools import product

import numpy as np
import pytest

from lidkit.corpora import synthetic
from lidkit.features import pieces
from lidkit.features.resample import resample
from lidkit.identify import timeline
from lidkit.identify.answers import Identification, Stretch
from lidkit.identify.gate import speech_spans
from lidkit.identify.output import Rttm
from lidkit.io.audio import read_audio

RATE = 8000


@pytest.fixture(scope="module")
def speech():
    return synthetic.synthesise(synthetic.plan_corpus(["german"], 2, 1, (9, 9), 0)[0]).astype(np.float32)


@pytest.mark.parametrize("rate", [8000, 11025, 44100])
def test_the_gate_keeps_pauses_and_drops_long_gaps(speech, rate):
    def spans(gap):
        samples = resample(np.concatenate([speech, np.zeros(gap * RATE), speech]), RATE, rate)
        return [time / rate for span in speech_spans(samples, rate) for time in (span.start, span.stop)]

    length = len(speech) / RATE
    assert spans(2) == pytest.approx([0, 2 * length + 2], abs=1e-3)
    assert spans(6) == pytest.approx([0, length, length + 6, 2 * length + 6], abs=0.7)


def test_the_gate_finds_a_second_of_speech_wherever_it_lies(speech):
    generator = np.random.default_rng(0)
    for start in generator.integers(5 * RATE, 20 * RATE, 8):
        samples = generator.normal(0, 20, 26 * RATE)
        samples[start : start + RATE] += speech[RATE : 2 * RATE]
        (span,) = speech_spans(samples, RATE)
        assert (span.start, span.stop) == pytest.approx((start, start + RATE), abs=0.45 * RATE)


def test_the_gate_keeps_real_speech_even_faint_or_noisy(shared):
    generator = np.random.default_rng(0)
    files = sorted(shared.glob("corpora/voxlingua107/de/*.opus"))[::8]
    assert files
    for file in files:
        samples = read_audio(file, RATE)
        noisy = samples + generator.normal(0, samples.std() / 3, len(samples))
        for version in (samples, np.round(samples / 100), noisy):
            assert sum(span.stop - span.start for span in speech_spans(version, RATE)) > len(samples) / 2, file


@pytest.mark.parametrize("clip", ["-oharr6PPaQ__U__S294", "_5pWUphmekU__U__S327"])
def test_the_gate_keeps_speech_that_the_network_misses(shared, clip):
    (file,) = shared.glob(f"corpora/voxlingua107/ar/{clip}*")
    samples = read_audio(file, RATE)
    assert speech_spans(samples, RATE) == [slice(0, len(samples))]


@pytest.mark.parametrize("seconds", [1, 300, 301, 540, 541, 1234])
def test_pieces_cover_the_recording_whatever_the_blocks(seconds):
    samples = np.arange(seconds)
    cuts = np.sort(np.random.default_rng(seconds).integers(0, seconds, 9))
    found = list(pieces.pieces(np.split(samples, cuts), 1))
    assert np.array_equal(np.concatenate([piece for _, piece in found]), samples)
    assert [start for start, _ in found] == [piece[0] for _, piece in found] == list(range(0, 240 * len(found), 240))
    assert [len(piece) for _, piece in found] == list(map(len, pieces.split(samples, 1)))
    assert min(seconds, 61) <= len(found[-1][1]) <= 300


@pytest.mark.parametrize("seed", range(20))
def test_the_best_path_is_that_of_a_full_search(seed):
    scores, cost = np.random.default_rng(seed).normal(size=(6, 3)), seed / 8

    def worth(path):
        return scores[np.arange(6), path].sum() - cost * np.count_nonzero(np.diff(path))

    assert tuple(timeline.best_path(scores, cost)) == max(product(range(3), repeat=6), key=worth)


def test_rttm_ids_tell_files_of_one_name_apart():
    names, answer = ["de/a.wav", "en/a.wav"], Identification("de", {"de": 1}, 1, [Stretch(1, 3, "de")])
    assert Rttm(names, names).lines(names[1], answer) == ["SPEAKER en/a.wav 1 1.00 2.00 <NA> <NA> de <NA> <NA>"]
