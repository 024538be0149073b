"""What `lidkit identify` takes as a batch, and the rows that it gives. The stored model stands for any."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import ROOT, call

import lidkit
from lidkit.corpora import read_data

MODEL, RATE = ROOT / "tests/stored/format1", 8000


@pytest.fixture(scope="module")
def recogniser():
    return lidkit.load(MODEL)


@pytest.fixture(autouse=True)
def sides(tmp_path, monkeypatch):
    """a.wav and b.wav, which get different answers, and call.wav, which has one on each channel."""
    monkeypatch.chdir(tmp_path)
    clip, rate = soundfile.read(MODEL / "clip.wav")
    sides = np.column_stack([np.resize(clip, 3 * rate), np.resize(clip[::-1], 3 * rate)])
    for name, samples in (("a", sides[:, 0]), ("b", sides[:, 1]), ("call", sides)):
        soundfile.write(f"{name}.wav", samples, rate)
    return sides, rate


def identify(*arguments, **options):
    return call("lidkit", "identify", MODEL, "--no-gate", *arguments, cwd=Path.cwd(), **options)


def rows(*arguments, **options):
    return list(csv.DictReader(identify("--csv", *arguments, **options).stdout.splitlines()))


def same(answer, other):
    return answer.posteriors == pytest.approx(other.posteriors, rel=1e-2) and bool(answer.posteriors)


def test_a_command_runs_only_through_data():
    Path("stray.scp").write_text("plain a.wav\npiped touch ran; cat b.wav |\n")
    plain, piped = rows("stray.scp", ok=False)
    assert plain["language"] and not piped["language"] and "--data stray.scp" in piped["error"]
    Path("list.txt").write_text("touch ran |\n")
    assert "No such file" in rows("--data", "list.txt", ok=False)[0]["error"] and not Path("ran").exists()
    assert all(row["language"] for row in rows("--data", "stray.scp")) and Path("ran").exists()


def test_every_input_has_a_row_that_a_spreadsheet_takes_as_text(recogniser):
    names = ["=1+1.wav", 'a;=2,"b".wav', "line\nbreak.wav"]
    for name in names:
        shutil.copy("a.wav", name)
    Path("@bad.wav").write_text("not audio")
    Path("empty").mkdir()
    soundfile.write("quiet.wav", np.zeros(RATE), RATE)
    *good, quiet, bad, empty, absent = rows(*names, "quiet.wav", "@bad.wav", "empty", "--data", "absent.txt", ok=False)
    assert [row["file"] for row in good] == ["'=1+1.wav", names[1], r"line\nbreak.wav"]
    answer = recogniser.identify("a.wav", gate=False)
    for row in good:
        assert (row["language"], row["error"]) == (answer.language, "")
        assert float(row["posterior"]) == pytest.approx(answer.posteriors[answer.language], abs=1e-3)
    assert (quiet["language"], quiet["speech_seconds"], quiet["error"]) == ("", "0.0", "")
    assert bad["file"] == "'@bad.wav" and bad["error"].startswith("'@bad.wav: ")
    assert "no audio" in empty["error"] and "No such file" in absent["error"]


def test_the_table_serves_as_a_manifest():
    Path("sorted.csv").write_text(identify("a.wav", "b.wav", "--csv").stdout)
    labels = {row["file"]: row["language"] for row in csv.DictReader(Path("sorted.csv").read_text().splitlines())}
    assert read_data(Path("sorted.csv")).utt2lang == labels and len(labels) == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_each_channel_is_answered_with_mono_files_among_them(recogniser, workers):
    done = identify("call.wav", "b.wav", "--channel", "each", "--json", "--nj", workers)
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [(line["file"], line["channel"]) for line in lines] == [("call.wav", 1), ("call.wav", 2), ("b.wav", 1)]
    for line, file in zip(lines, ["a.wav", "b.wav", "b.wav"], strict=True):
        assert line["posteriors"] == pytest.approx(recogniser.identify(file, gate=False).posteriors, rel=1e-2)
    assert "mixing" not in done.stderr


def test_each_channel_of_an_array_a_segment_or_a_file_at_another_rate(recogniser, sides):
    samples, rate = sides
    soundfile.write("fast.wav", samples.repeat(2, axis=0), 2 * rate)
    Path("call.csv").write_text("path,start,end\ncall.wav,0,3\n")
    options = {"channel": "each", "gate": False}
    apart = [recogniser.identify(name, gate=False) for name in ("a.wav", "b.wav")]
    assert not same(*apart)
    assert all(map(same, recogniser.identify(samples, rate, **options), apart))
    assert [same(one, apart[one.channel - 1]) for _, one in recogniser.identify_data("call.csv", **options)] == [
        True
    ] * 2
    assert same(recogniser.identify("fast.wav", **options)[1], recogniser.identify("fast.wav", channel=2, gate=False))


def test_segments_are_cut_and_a_bad_one_has_its_error(recogniser, sides):
    samples, rate = sides
    soundfile.write("long.wav", samples.T.ravel(), rate)
    Path("data").mkdir()
    Path("data/wav.scp").write_text("long cat long.wav |\nlost lost.wav\n")
    Path("data/segments").write_text("b long 3 6\na long 0 3\nlate long 20 23\nx lost 0 1\n")
    answers = dict(recogniser.identify_data("data", gate=False))
    assert all(same(answers[name], recogniser.identify(f"{name}.wav", gate=False)) for name in "ab")
    assert "lasts 6 s" in str(answers["late"]) and "lost.wav" in str(answers["x"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "../a.wav\nb.wav\nlost.wav"),
        ("list.txt", '\ufeff# calls\r\n"..\\a.wav"\r\n\r\n b.wav \r\nlost.wav\r\n'),
        ("found.txt", "../a.wav\n./audio\nb.wav\nlost.wav"),
        ("one.csv", "File\n../a.wav\n../b.wav\nlost.wav\n"),
        ("labelled.csv", "path;language\n../a.wav;de\n../b.wav;\nlost.wav;fr\n"),
        ("nemo.jsonl", "".join(f'{{"audio_filepath": "../{name}.wav"}}\n' for name in ("a", "b", "lost"))),
    ],
)
def test_lists_and_manifests_need_no_labels(recogniser, name, text):
    Path("lists").mkdir()
    Path("lists", name).write_text(text)
    results = recogniser.identify_data(Path("lists", name), gate=False)
    answers = {name[-5:]: answer for name, answer in results if name.endswith(".wav")}
    assert "No such file" in str(answers.pop("t.wav")) and len(answers) == 2
    assert all(same(answer, recogniser.identify(file, gate=False)) for file, answer in answers.items())


def test_the_prior_of_unknown_multiplies_its_odds(recogniser):
    usual = recogniser.identify("a.wav", open_set=True, gate=False).posteriors["unknown"]
    wary = json.loads(identify("a.wav", "--json", "--unknown-prior", "0.5").stdout)["posteriors"]["unknown"]
    assert wary / (1 - wary) == pytest.approx(4 * usual / (1 - usual), rel=1e-2)
    for prior in (0, 1, 20, np.nan):
        with pytest.raises(lidkit.LidkitError, match="between 0 and 1"):
            recogniser.identify("a.wav", unknown_prior=prior)
