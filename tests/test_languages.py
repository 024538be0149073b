"""A language is added to the shared run's model by training only back ends."""

import shutil

import numpy as np
import pytest
import soundfile
from conftest import call

import lidkit
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable

RATES = (8000, 16000, 44100, 48000)
OPTIONS = ["--windows", "20", "--augment", "false", "--nj", "1"]


@pytest.fixture(scope="module")
def work(recipe, tmp_path_factory):
    """The new run, which takes the model from its own folder. Its test set has a clip at several rates."""
    work = tmp_path_factory.mktemp("languages")
    call("local/prepare_demo.py", "--languages", "russian", "--voices", "16", work / "new")
    for name in ("train", "test"):
        data = DataDir.combine([DataDir.read(folder / name) for folder in (recipe / "data/demo", work / "new")])
        clip = max(name for name, language in data.utt2lang.items() if language == "thai")
        for rate in RATES if name == "test" else ():
            soundfile.write(work / f"{rate}.wav", read_audio(data.wav[clip], rate) / 32768, rate, "FLOAT")
            data.wav[f"at{rate}"], data.utt2lang[f"at{rate}"] = str(work / f"{rate}.wav"), "thai"
            data.utt2spk[f"at{rate}"] = data.utt2spk[clip]
        data.write(work / name)
    shutil.copytree(recipe / "exp/model", work / "exp/model")
    run(work)
    return work


def run(work, *options):
    sets = ["--train", work / "train", "--test", work / "test"]
    call("./run.sh", "--work", work, *sets, "--front-ends-from", work / "exp/model", *OPTIONS, *options)


def test_a_fourth_language_needs_no_new_front_end(recipe, work):
    assert not (work / "exp/ubm").exists()
    old, new = ((folder / "exp/extractor/w20/final.json").read_bytes() for folder in (recipe, work))
    assert new == old
    recogniser = lidkit.load(work / "exp/model")
    assert recogniser.languages == ["english", "german", "russian", "thai"]
    files = [list(DataDir.read(folder / "test").wav.values()) for folder in (work / "new", recipe / "data/demo")]
    russian, others = (np.mean([one.posteriors["russian"] for one in recogniser.identify_files(f)]) for f in files)
    assert russian > 0.5 and others < 0.2


def test_replacing_the_model_leaves_the_vectors_current(work):
    archive = work / "exp/vectors/w20/train/ivector.1.ark"
    stamp = archive.with_name("step.json").stat().st_ino, archive.stat().st_mtime_ns
    run(work, "--stage", "3", "--stop-stage", "4")
    assert stamp == (archive.with_name("step.json").stat().st_ino, archive.stat().st_mtime_ns)


def test_every_rate_gets_one_decision_from_the_recipe_and_from_identify(work):
    table = ScoreTable.read(work / "exp/scores/final/scores.tsv").select([f"at{rate}" for rate in RATES])
    answers = list(lidkit.load(work / "exp/model").identify_files([work / f"{rate}.wav" for rate in RATES]))
    decisions = [table.languages[best] for best in table.values.argmax(axis=1)]
    assert decisions == [answer.language for answer in answers] == ["thai"] * 4
    for answer in answers:
        assert answer.posteriors == pytest.approx(answers[0].posteriors, abs=0.05)


def test_a_window_that_the_model_lacks_is_named(recipe, tmp_path):
    done = call("steps/import_front_end.py", recipe / "exp/model", "w25", tmp_path / "out", ok=False)
    assert "no front end w25, only w10 w20" in done.stderr
    assert not (tmp_path / "out").exists()
