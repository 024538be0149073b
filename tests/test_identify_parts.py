"""The gate, the pieces and the timeline's search, without a model."""

import os
import sys
from itertools import groupby, pairwise, product

import numpy as np
import pytest
from conftest import call

from lidkit.corpora import synthetic
from lidkit.features import long
from lidkit.features.gate import speech_spans
from lidkit.features.resample import resample
from lidkit.frontends.protocol import Frames
from lidkit.identify import timeline
from lidkit.identify.answers import Identification, Stretch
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
def test_pieces_cover_the_recording(seconds):
    found = long.split(samples := np.arange(seconds), 1)
    assert np.array_equal(np.concatenate(found), samples)
    assert [piece[0] for piece in found] == list(range(0, 240 * len(found), 240))
    assert min(seconds, 61) <= len(found[-1]) <= 300


@pytest.mark.parametrize("seed", range(10))
def test_the_best_paths_are_those_of_a_full_search(seed):
    generator, costs = np.random.default_rng(seed), np.array([0.1, 0.7, 2])
    scores, priors = generator.normal(size=(5, 3)), np.log([1, 0.3, 0.6])
    for cost, found in zip(costs, timeline.best_paths(scores, priors, costs), strict=True):
        worth = {
            path: scores[np.arange(5), path].sum() + sum(priors[label] - cost for label, _ in groupby(path))
            for path in product(range(3), repeat=5)
        }
        assert tuple(found) == max(worth, key=worth.get)


def test_a_short_turn_counts_among_many_but_not_alone_in_an_hour():
    turns = np.arange(60) // 3 % 2
    assert np.array_equal(timeline.labels(3 * np.eye(2)[turns], np.zeros(2), 60), turns)
    hour = np.append(turns[:6], np.zeros(3594, int))
    assert not timeline.labels(3 * np.eye(2)[hour], np.zeros(2), 3600).any()


@pytest.mark.parametrize("times", [None, np.sort(np.random.default_rng(0).uniform(0, 2, 101))])
def test_the_parts_of_a_pieces_frames_add_up_to_it(times):
    whole = Frames(np.arange(101), 2.5, times)
    parts = [whole.between(start, end, 4) for start, end in pairwise([0, 0.7, 1.3, 3, 4])]
    assert np.array_equal(np.concatenate([part.values for part in parts]), whole.values)
    assert sum(part.seconds for part in parts) == pytest.approx(2.5)
    assert all(part.values[0] == part.first for part in parts if part.seconds)
    assert (parts[-1].seconds == 0) == (times is not None)


def test_one_frame_for_a_whole_piece_is_shared_out():
    part = Frames(np.array([7]), 2).between(3, 4, 4)
    assert (part.values.tolist(), part.seconds) == ([7], 0.5)


def test_rttm_ids_tell_files_of_one_name_apart():
    names, answer = ["de/a.wav", "en/a.wav"], Identification("de", {"de": 1}, 1, [Stretch(1, 3, "de")])
    assert Rttm(names, names).lines(names[1], answer) == ["SPEAKER en/a.wav 1 1.00 2.00 <NA> <NA> de <NA> <NA>"]


def test_listening_takes_one_blas_thread_and_gives_the_setting_back():
    program = """if True:
        import numpy, scipy.linalg, threadpoolctl, lidkit
        from lidkit.identify import options
        from lidkit.model import Model

        def threads():
            return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

        def watched(method):
            return lambda *arguments: print(threads()) or method(*arguments)

        threadpoolctl.threadpool_limits(3)
        options.extract, Model.score = watched(options.extract), watched(Model.score)
        lidkit.load("tests/stored/format1").identify(numpy.random.default_rng(0).normal(0, 0.1, 8000), 8000, gate=False)
        print(threads())"""
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    assert call(sys.executable, "-c", program, env=environment).stdout.split() == ["{1}", "{1}", "{3}"]
