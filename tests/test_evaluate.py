"""`lidkit evaluate`: a saved model on any labelled set."""

import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from conftest import ROOT, call

from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.report.typesetting import read_frame


def manual_commands(start):
    return list(map(shlex.split, re.findall(rf"^{start} .*", (ROOT / "docs/after-training.md").read_text(), re.M)))


def lay_out(data, folder, count, renamed=None):
    """So many clips of each language, as <language>/<speaker>/<file>."""
    for language in set(data.utt2lang.values()):
        for number, key in enumerate([key for key in data.utt2spk if data.utt2lang[key] == language][:count]):
            speaker = folder / (renamed or {}).get(language, language) / data.utt2spk[key]
            speaker.mkdir(parents=True, exist_ok=True)
            soundfile.write(speaker / f"{number}.wav", read_audio(data.wav[key], 8000) / 32768, 8000)


def assert_same_scores(ours, theirs):
    ours, theirs = ScoreTable.read(ours), ScoreTable.read(theirs)
    assert ours.segments == theirs.segments and np.ptp(ours.values) > 1
    assert ours.values == pytest.approx(theirs.values, abs=1e-3)
    assert ours.out == pytest.approx(theirs.out, abs=1e-3)


def test_the_runs_own_test_set_gives_the_runs_figures(recipe, tmp_path):
    command = "lidkit", "evaluate", recipe / "exp/model", recipe / "data/sets/test", "out"
    printed = call(*command, "--nj", "2", "--cmd", f"env {ROOT}/utils/run.py", cwd=tmp_path).stdout
    out = tmp_path / "out"
    assert_same_scores(out / "open_set.tsv", recipe / "exp/scores/final/open_set.tsv")
    assert (out / "utt2cut").read_text() == (recipe / "exp/cuts/test/utt2cut").read_text()
    expected = read_frame(recipe / "exp/results.tsv").query("system == 'final'").reset_index(drop=True)
    assert len(expected) > 1 and "learnt from speakers" not in printed
    pd.testing.assert_frame_equal(read_frame(out / "results.tsv"), expected, atol=1e-3, check_dtype=False)
    assert "do equally well" in call("lidkit", "compare", recipe / "exp", "out", cwd=tmp_path).stdout

    written = (out / "report.html").stat().st_mtime_ns
    assert call(*command, cwd=tmp_path).stdout == printed and (out / "report.html").stat().st_mtime_ns == written


def test_the_manuals_commands_on_other_languages_broken_files_and_known_speakers(recipe, tmp_path):
    shutil.copytree(recipe / "exp/model", tmp_path / "exp/model")
    lay_out(DataDir.read(recipe / "data/demo/train"), tmp_path / "calls", 4, {"german": "deu", "thai": "=lao"})
    broken, silent = sorted((tmp_path / "calls/english").glob("*/*"))[:2]
    broken.write_text("not audio")
    soundfile.write(silent, np.zeros(40_000), 8000)
    (tmp_path / "names.txt").write_text("deu german\n")
    (out := tmp_path / "on-calls").mkdir()
    (out / "plan.txt").write_text("mine")

    first, mapped = manual_commands("lidkit evaluate exp/model")
    done = call(*first, cwd=tmp_path)
    assert "=lao, deu are out of set" in done.stdout and "With one test language" in done.stdout
    assert "Warning" not in done.stderr
    printed = call(*mapped, cwd=tmp_path).stdout
    assert "in =lao are out of set" in printed and "learnt from speakers of these names" in printed
    assert "2 test segments are unreadable or silent" in printed and (out / "plan.txt").read_text() == "mine"
    counts = read_frame(out / "results.tsv").query("condition == 'all'").set_index("system")["n"]
    assert dict(counts) == {"final": 8, "final_open_set": 12} and len((out / "skipped").read_text().splitlines()) == 2

    (out / "results.tsv").write_text("edited")
    assert "will not replace it" in call(*first, cwd=tmp_path, ok=False).stderr
    assert (out / "results.tsv").read_text() == "edited"


def test_what_would_spoil_other_work_or_mean_nothing_is_refused(recipe, tmp_path):
    def refusal(*arguments):
        return call("lidkit", "evaluate", recipe / "exp/model", recipe / "data/sets/test", *arguments, ok=False).stderr

    for folder in ("exp", "data/sets/train", "exp/cuts/test"):
        assert "holds data, or what another command wrote" in refusal(recipe / folder)
    assert "holds this command's input" in refusal(recipe / "data/sets/test")
    (tmp_path / "map").write_text("english en\ngerman de\nthai th\n")
    assert "knows none of these" in refusal(tmp_path / "out", "--language-map", tmp_path / "map")


@pytest.mark.slow
def test_front_ends_that_hear_their_cuts_from_audio_agree_too(recipe, tmp_path):
    sets = [f"--{name}={recipe}/data/demo/{name}" for name in ("train", "test")]
    options = ["--windows", "", "--front-ends", "mfcc:moments", "--augment", "false", "--stop-stage", "7"]
    call("./run.sh", "--work", tmp_path, *sets, *options, "--final-backends", "gaussian")
    call("lidkit", "evaluate", "exp/model", "data/sets/test", "out", cwd=tmp_path)
    assert_same_scores(tmp_path / "out/open_set.tsv", tmp_path / "exp/scores/final/open_set.tsv")
