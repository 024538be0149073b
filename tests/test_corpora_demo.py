"""The synthetic demo corpus."""

import numpy as np
import pytest
import soundfile
from conftest import call

from lidkit.corpora import espeak, synthetic
from lidkit.io.datadir import DataDir


def test_an_utterance_does_not_depend_on_those_before_it():
    plans = [synthetic.Utterance("u", "german", voice, "train", (1, 1), 0) for voice in espeak.variants()]
    forward = [synthetic.synthesise(plan).tobytes() for plan in plans]
    assert [synthetic.synthesise(plan).tobytes() for plan in reversed(plans)] == forward[::-1]
    assert len(set(forward)) == len(plans)  # no variant is another's double, or falls back to the plain voice


@pytest.mark.parametrize("language", synthetic.LANGUAGES)
def test_each_language_is_spoken_as_itself(language):
    train, test = (set(synthetic.vocabulary(language)[part]) for part in ("train", "test"))
    assert min(len(train), len(test)) > 200 and not train & test
    with espeak.Speaker("en-us") as speaker:
        english = speaker.phonemes("27")
    with espeak.Speaker(f"{synthetic.LANGUAGES[language][1]}+f3") as speaker:
        assert (speaker.phonemes("27") == english) == (language == "english")
        assert not [word for word in train | test if "(" in speaker.phonemes(word)]


def test_the_channel_is_a_telephones():
    samples = synthetic.synthesise(synthetic.Utterance("u", "spanish", "m1", "train", (4, 4), 0))
    power = np.abs(np.fft.rfft(samples)) ** 2
    hertz = np.fft.rfftfreq(len(samples), 1 / synthetic.RATE)
    assert len(samples) == 32000 and len(np.unique(samples)) <= 255
    assert power[(hertz < 80) | (hertz > 3900)].sum() < 1e-3 * power.sum()


def test_the_corpus_is_the_same_for_any_number_of_jobs(tmp_path):
    def prepare(out, *options):
        small = ["--languages", "thai english", "--voices", 4, "--seconds", 1, 2]
        call("local/prepare_demo.py", *small, *options, tmp_path / out)
        return {path.name: path.read_bytes() for path in (tmp_path / out).rglob("*.wav")}

    first = prepare("one")
    assert len(first) == 8 and prepare("three", "--nj", 3) == first
    train, test = (DataDir.read(tmp_path / "one" / part) for part in ("train", "test"))
    assert (len(train.utt2spk), len(test.utt2spk)) == (6, 2)
    assert not set(train.utt2spk.values()) & set(test.utt2spk.values())
    assert (tmp_path / "one/train/synthetic").exists() and (tmp_path / "one/test/synthetic").exists()
    assert all(1 <= soundfile.info(path).duration <= 2 for path in train.wav.values())

    dates = {path: path.stat().st_mtime_ns for path in (tmp_path / "one").rglob("*") if path.is_file()}
    prepare("one", "--nj", 2)
    assert dates == {path: path.stat().st_mtime_ns for path in dates}
    reseeded = prepare("one", "--seed", 1)
    assert len(reseeded) == 8 and not set(reseeded.values()) & set(first.values())
