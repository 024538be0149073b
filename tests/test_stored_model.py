"""Models of every format so far still open and score alike. tests/make_stored_model.py says how they are made."""

import dataclasses
import importlib.util
import json
import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, call, require

import lidkit
from lidkit.backends.layers import Chain
from lidkit.features import vad
from lidkit.frontends.protocol import MAIN, Frames, FrontEnd, sufficient_statistics
from lidkit.io import models
from lidkit.model import Model

STORED = ROOT / "tests/stored"
FOLDERS = [STORED / f"format{number}" for number in range(1, models.FORMAT + 1)]
KINDS = ("", "-adapted", "-whisper", "-wav2vec2")
NAMES = [f"{folder.name}{kind}" for folder in FOLDERS[1:] for kind in KINDS]


@pytest.mark.parametrize("name", ["format1", pytest.param("format1-whisper", marks=pytest.mark.slow), *NAMES])
def test_a_stored_model_gives_its_stored_answer(name):
    require(not name.endswith("wav2vec2") or importlib.util.find_spec("transformers"), "needs the torch extra")
    expected = json.loads((STORED / name / "expected.json").read_text())
    clip = STORED / ("format1" if name == "format1" else "format2") / "clip.wav"
    answer = lidkit.load(STORED / name).identify(clip, open_set=True, gate=False)
    exact = name != "format1"  # its answer was stored under the speech detector that one loud moment blinds
    rounded = name.endswith("whisper")  # processors round its 8-bit products differently
    assert list(answer.posteriors) == list(expected["posteriors"])
    assert answer.posteriors == pytest.approx(
        expected["posteriors"], abs=(0.01 if rounded else 1e-3) if exact else 0.05
    )
    assert answer.speech_seconds == pytest.approx(expected["speech_seconds"], abs=0.02 if exact else 0.2)


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda folder: folder.name)
def test_a_stored_model_on_supplied_vectors_gives_its_stored_scores(folder):
    model = models.load(folder := Path(f"{folder}-vectors") / "model.json", Model)
    expected = json.loads(folder.with_name("expected.json").read_text())["scores"]
    assert model.score_vectors({"x": (np.eye(4)[:1], np.full(1, 10.0))})[0][0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("folder", FOLDERS[:2], ids=lambda folder: folder.name)
def test_a_stored_front_end_opens_alone(folder):
    front_end = models.load(folder / "pretrained.json", FrontEnd)
    frames = Frames(np.array([[2.0], [4.0]]), 2, layers=1)  # mean 3; one feature, so no deviation
    vectors, seconds = front_end.vectors(sufficient_statistics(front_end.pooling, frames)[None])
    assert (front_end.stream, vectors.tolist(), seconds.tolist()) == (MAIN, [[1, -0.5]], [2])


def test_lidkits_own_classes_are_stored_without_their_modules_and_are_where_the_table_says():
    for folder in STORED.glob(f"format{models.FORMAT}*"):
        assert "lidkit." not in (folder / "model.json").read_text()
    for name, path in models._PATHS.items():
        assert f"{pkgutil.resolve_name(path).__module__}:{name}" == path


def test_format_1_scores_exactly_as_it_did_with_its_own_speech_detector(monkeypatch):
    monkeypatch.setattr(vad, "_follow_speech", lambda levels, _: vad._follow_loudest(levels))
    answer = lidkit.load(FOLDERS[0]).identify(FOLDERS[0] / "clip.wav", open_set=True, gate=False)
    expected = json.loads((FOLDERS[0] / "expected.json").read_text())
    assert answer.posteriors == pytest.approx(expected["posteriors"], abs=1e-3)


def test_format_1_follows_the_level_of_the_speech():
    assert {end.source.analysis.vad.vad_type for end in lidkit.load(FOLDERS[0]).model.front_ends} == {"local"}


@dataclasses.dataclass
class Outsider:
    pass


@pytest.mark.parametrize("part", [lambda vectors: vectors, {"a": 1}, Outsider(), np.array([None])])
def test_what_could_not_be_loaded_is_not_saved(part, tmp_path):
    with pytest.raises(lidkit.LidkitError, match="a model cannot hold"):
        models.save(tmp_path / "final.json", Chain([part]))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("os:system", "no part of a model"), ("lidkit.model:np.load", "no part"), ("lidkit.backends.mine:Mine", "lacks")],
)
def test_a_model_can_name_only_lidkits_own_parts(name, complaint, tmp_path):
    tree = {"class": name}
    document = {"format": models.FORMAT, "arrays": [], "checksum": models._checksum(tree), "content": tree}
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(lidkit.LidkitError, match=complaint):
        lidkit.load(tmp_path)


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
