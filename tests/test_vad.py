"""Speech detection that no loud moment blinds, from the rule itself to a recogniser's answers."""

import tracemalloc

import numpy as np
import pytest
from conftest import ROOT

import lidkit
from lidkit.corpora import synthetic
from lidkit.features.gate import speech_spans
from lidkit.features.mfcc import Mfcc
from lidkit.features.vad import EnergyVad, mute_loud_moments
from lidkit.io.audio import read_audio
from lidkit.io.conf import read_conf

RATE, SHIFT = 8000, 80
TIME = np.arange(10 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=30 * RATE)
SOUNDS = {
    "beep": 16384 * np.sin(2 * np.pi * 1000 * TIME[: RATE // 2]),
    "long beep": 16384 * np.sin(2 * np.pi * 1000 * TIME),
    "knock": 10000 * NOISE[:400] * np.exp(-TIME[:400] / 0.02),
    "barks": np.tile(10000 * NOISE[:3200] * np.exp(-TIME[:3200] / 0.08), 2),
}
MFCC = read_conf(ROOT / "conf/mfcc.conf", Mfcc)


def at_level(samples, dbfs):
    return samples[: len(samples) // SHIFT * SHIFT] * 32768 * 10 ** (dbfs / 20) / samples.std()


def kept(*parts, conf="conf/vad.conf"):
    """How many frames of each part are speech, once the parts are joined."""
    speech = read_conf(ROOT / conf, EnergyVad)(MFCC(np.concatenate(parts))[1], MFCC.window_samples)
    return [
        int(part.sum()) for part in np.split(speech, np.cumsum([len(part) // SHIFT for part in parts[:-1]], dtype=int))
    ]


@pytest.fixture(scope="module")
def talkers():
    plan = synthetic.plan_corpus(["german"], 2, 1, (9, 9), 0)
    return [synthetic.synthesise(utterance).astype(np.float32) for utterance in plan[:2]]


@pytest.mark.parametrize("sound", SOUNDS)
@pytest.mark.parametrize("level", [-26, -36, -46])
def test_a_loud_sound_is_dropped_and_the_speech_stays(talkers, sound, level):
    speech = at_level(talkers[0], level)
    (alone,) = kept(speech)
    for cut in (0, 4 * RATE, len(speech)):
        before, during, after = kept(speech[:cut], SOUNDS[sound], speech[cut:])
        assert before + after == pytest.approx(alone, rel=0.1)
        assert during < 10 or (sound, level) == ("barks", -26)  # these are hardly louder than the speech


def test_the_papers_rule_is_the_one_that_a_beep_blinds(talkers):
    speech = at_level(talkers[0], -46)
    assert kept(speech)[0] == pytest.approx(kept(speech, conf="conf/papers/vad.conf")[0], rel=0.05)
    assert kept(SOUNDS["beep"], speech, conf="conf/papers/vad.conf")[1] < kept(speech)[0] / 4


def test_talkers_30_db_apart_both_count(talkers):
    loud, quiet = at_level(talkers[0], -16), at_level(talkers[1], -46)
    turns = [loud[: 4 * RATE], quiet[: 4 * RATE], loud[4 * RATE :], quiet[4 * RATE :]]
    assert kept(*turns) == pytest.approx([kept(turn)[0] for turn in turns], rel=0.25)


@pytest.mark.parametrize("seconds", [0.4, 1, 3, 8])
def test_a_long_noisy_pause_is_not_speech_and_hides_none(talkers, seconds):
    speech, pause = at_level(talkers[0][RATE:][: round(seconds * RATE)], -22), at_level(NOISE, -58)
    before, during, after = kept(pause, speech, pause)
    assert before + after <= 4
    assert during == pytest.approx(kept(speech, conf="conf/papers/vad.conf")[0], rel=0.15)


def test_a_lone_word_is_no_loud_moment_among_faint_clicks(talkers):
    word, clicks = at_level(talkers[0][RATE:][:3200], -20), np.tile(np.pad(60 * NOISE[:160], 1520), 5)
    assert kept(clicks, word, clicks) == pytest.approx([0, kept(word)[0], 0], abs=2)


@pytest.mark.parametrize("count", [0, 1, 2, 19, 20, 21, 100, 1001])
def test_any_energies_get_a_decision_each_and_gain_changes_none(count):
    log_energy = np.repeat(np.random.default_rng(count).normal(16, 2, count), 7)[:count]
    speech = EnergyVad("local")(log_energy, 160)
    assert speech.shape == (count,) and speech.any() == bool(count)
    assert np.array_equal(speech, EnergyVad("local")(log_energy + 5, 160))


def test_an_hour_takes_little_more_memory_than_its_energies():
    log_energy = np.repeat(np.random.default_rng(0).normal(16, 2, 36_000), 10)
    tracemalloc.start()
    EnergyVad("local")(log_energy, 160)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * log_energy.nbytes


@pytest.mark.parametrize("sound", SOUNDS)
def test_an_encoder_hears_the_speech_untouched_and_no_loud_sound(talkers, sound):
    speech = at_level(talkers[0], -40).astype(np.float32)
    untouched, seconds = mute_loud_moments(speech, RATE)
    assert np.array_equal(untouched, speech) and seconds > 6
    heard, beside = mute_loud_moments(np.concatenate([SOUNDS[sound], speech, [0]], dtype=np.float32), RATE)
    assert heard.dtype == np.float32 and np.abs(heard).max() == np.abs(speech).max()
    assert np.array_equal(heard[-8 * RATE : -1], speech[1 - 8 * RATE :])
    assert beside == pytest.approx(seconds, rel=0.1)


def test_the_gate_hears_faint_speech_right_after_loud_noise(shared):
    loud, lost = read_audio(shared / "corpora/noise/chainsaw/1-116765-A.opus", RATE), []
    for file in sorted(shared.glob("corpora/voxlingua107/de/*.opus"))[::5]:
        spans = speech_spans(np.concatenate([at_level(loud, -12), at_level(read_audio(file, RATE), -46)]), RATE)
        lost.append(max(spans[0].start - len(loud), 0) / RATE)
    assert np.mean(lost) < 1.2


@pytest.mark.parametrize("sound", ["beep", "knock"])
def test_a_model_of_format_1_is_not_blinded(sound):
    folder = ROOT / "tests/stored/format1"
    recogniser, speech = lidkit.load(folder), at_level(read_audio(folder / "clip.wav", RATE), -46)
    alone, beside = (recogniser.identify(np.append(first, speech) / 32768, RATE) for first in ([], SOUNDS[sound]))
    assert beside.language == alone.language
    assert beside.speech_seconds == pytest.approx(alone.speech_seconds, rel=0.15)
