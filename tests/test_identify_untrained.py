"""A Whisper checkpoint as the model, on a tiny random network."""

import json
import shutil

import numpy as np
import pytest
from tiny_networks import RATE, networks, sound, torch  # noqa: F401

import lidkit
from lidkit.frontends.networks import checkpoint
from lidkit.identify.untrained import names_whisper

# ruff: noqa: F811


def whisper(networks, folder, **tokens):
    shutil.copytree(networks / "whisper", folder)
    languages = {"lang_to_id": {f"<|{code}|>": token for code, token in tokens.items()}}
    (folder / "generation_config.json").write_text(json.dumps(languages))
    return lidkit.load(folder)


def test_whisper_answers_untrained_with_todays_codes(networks, tmp_path):
    recogniser, samples = whisper(networks, tmp_path / "w", jw=6, en=4, iw=5), sound(9) / 32768
    assert recogniser.languages == ["en", "he", "jv"]
    everything = recogniser.identify(samples, RATE, gate=False).posteriors
    assert sum(everything.values()) == pytest.approx(1) and np.ptp(list(everything.values())) > 0.01
    rest = recogniser.identify(samples, RATE, gate=False, languages=["en"], unknown_prior=2 / 3).posteriors
    assert rest == pytest.approx({"en": everything["en"], "unknown": everything["he"] + everything["jv"]})
    answer = recogniser.identify(samples, RATE, gate=False, timeline=True)
    assert answer.timeline == [(0, 9, answer.language)]
    assert recogniser.identify(np.zeros(RATE), RATE).language is None


def test_a_network_that_names_no_languages_is_refused(networks, tmp_path):
    with pytest.raises(lidkit.LidkitError, match="names no languages"):
        whisper(networks, tmp_path / "english")
    with pytest.raises(lidkit.LidkitError, match="--pretrained"):
        lidkit.load(networks / "wav2vec2")


@pytest.mark.parametrize("name", ["exp/modle", "work/whisper", "./openai/whisper-base", "whisper-base", "a/b/c@2"])
def test_a_mistyped_path_downloads_nothing(name, monkeypatch):
    monkeypatch.setattr(checkpoint, "_snapshot", lambda *_: pytest.fail("it went to the hub"))
    with pytest.raises(lidkit.LidkitError, match="there is no model"):
        lidkit.load(name)


def test_names_on_the_hub():
    assert all(map(names_whisper, ["openai/whisper-large-v3-turbo", "openai/whisper-base@e37978b", "anna/tuned@main"]))
