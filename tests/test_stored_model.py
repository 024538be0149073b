"""Models of every format so far still open and score alike. tests/make_stored_model.py says how they are made."""

import json
import re
import shutil

import numpy as np
import pytest
from conftest import ROOT, call

import lidkit
from lidkit.frontends.pretrained.front_end import Pretrained
from lidkit.io import models

FOLDERS = [ROOT / "tests/stored" / f"format{number}" for number in range(1, models.FORMAT + 1)]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_gives_its_stored_answer(folder):
    expected = json.loads((folder / "expected.json").read_text())
    answer = lidkit.load(folder).identify(folder / "clip.wav", open_set=True, gate=False)
    assert answer.posteriors == pytest.approx(expected["posteriors"], abs=1e-3)
    assert answer.speech_seconds == pytest.approx(expected["speech_seconds"], abs=0.02)

    vectors, seconds = models.load(folder / "pretrained.json", Pretrained).vectors(np.array([[2.0, 6, 20, 0, 0]]))
    assert (vectors.tolist(), seconds.tolist()) == ([[1, 2]], [2])


def test_the_newest_holds_every_class():
    text = "".join(path.read_text() for path in FOLDERS[-1].glob("*.json"))
    assert set(re.findall(r'"class": "(\w+)"', text)) == set(models.CLASSES)


def flip(data):
    return data[:900] + bytes([data[900] ^ 1]) + data[901:]


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("model.json", lambda data: data.replace(b'"format": 1', b'"format": 99'), "format 99"),
        ("model.json", lambda data: data.replace(b"german", b"french"), "damaged"),
        ("model.json", lambda data: data[:500], "damaged"),
        ("model.npz", lambda data: data[:-500], "damaged"),
        ("model.npz", flip, "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, name, change, complaint):
    file = shutil.copytree(FOLDERS[0], tmp_path / "model") / name
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(lidkit.LidkitError, match=complaint):
        lidkit.load(file.parent)


def test_a_forgotten_model_is_named():
    clip = FOLDERS[0] / "clip.wav"
    assert f"{clip} is not a model" in call("lidkit", "identify", clip, clip, ok=False).stderr
