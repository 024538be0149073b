"""`lidkit identify` and `lidkit.load`, with the model of the shared run."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import call
from scipy.special import softmax

import lidkit
from lidkit.backends.fusion import Fusion
from lidkit.backends.trained import Backend
from lidkit.features import long
from lidkit.features.resample import resample
from lidkit.features.speech import Speech
from lidkit.frontends.sources.cepstra import Cepstra
from lidkit.frontends.statistics import extract
from lidkit.identify import streams
from lidkit.identify.recogniser import Recogniser
from lidkit.io import models
from lidkit.io.archive import read_archive
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_labels, read_table
from lidkit.model import FinalFusion, Model, System

RATE = 8000


def ring(seconds):
    time = np.arange(seconds * RATE) / RATE
    return (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 480 * time)) * (time % 6 < 2) / 4


def music(seconds):
    time = np.arange(seconds * RATE) / RATE
    notes = np.random.default_rng(0).choice([0, 2, 4, 5, 7, 9, 11, 12], 2 * seconds)[(2 * time).astype(int)]
    tones = sum(np.sin(2 * np.pi * k * 220 * 2 ** (notes / 12) * time) / k for k in range(1, 6))
    return tones * np.exp(-3 * (time % 0.5)) / 4


def noise(seconds):
    return np.random.default_rng(0).normal(0, 0.1, seconds * RATE)


def beeps(seconds):
    time = np.arange(seconds * RATE) / RATE
    return np.sin(2 * np.pi * 425 * time) * (time % 0.4 < 0.2) / 4 + noise(seconds) / 20


def silence(seconds):
    return np.zeros(seconds * RATE)


@pytest.fixture(scope="module")
def model(recipe):
    return recipe / "exp/model"


@pytest.fixture(scope="module")
def recogniser(model):
    return lidkit.load(model)


@pytest.fixture(scope="module")
def clips(recipe, recogniser):
    """For each language, the file that the model is surest of: so small a model needs easy ones."""
    files, labels = read_table(recipe / "data/demo/train/wav.scp"), read_labels(recipe / "data/demo/train/utt2lang")
    answers = dict(zip(files, recogniser.identify_files(list(files.values())), strict=True))
    return {
        language: files[max((n for n in files if labels[n] == language), key=lambda n: answers[n].posteriors[language])]
        for language in recogniser.languages
    }


@pytest.fixture(scope="module")
def speech(clips):
    return {language: read_audio(file, RATE) / 32768 for language, file in clips.items()}


def identify(model, *arguments, **options):
    done = call("lidkit", "identify", model, "--json", *arguments, **options)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def test_the_scores_are_the_recipes_own_on_any_number_of_cores(recipe, model):
    table = ScoreTable.read(recipe / "exp/scores/final/open_set.tsv")
    listing = recipe / "data/sets/test/wav.scp"
    closed, _ = identify(model, "--data", listing, "--nj", "1")
    opened, _ = identify(model, listing, "--nj", "2", "--open-set")
    assert [line["file"] for line in closed] == [line["file"] for line in opened] == list(read_table(listing))
    table = table.select(list(read_table(listing)))
    priors = np.log([0.8 / 3] * 3 + [0.2])
    for ours, with_unknown, scores, out in zip(closed, opened, table.values, table.out, strict=True):
        assert ours["posteriors"] == pytest.approx(dict(zip(table.languages, softmax(scores), strict=True)), abs=1e-3)
        expected = dict(zip([*table.languages, "unknown"], softmax(np.append(scores, out) + priors), strict=True))
        assert with_unknown["posteriors"] == pytest.approx(expected, abs=1e-3)
        assert list(ours["posteriors"].values()) == sorted(ours["posteriors"].values(), reverse=True)
        assert ours["language"] == next(iter(ours["posteriors"]))


def test_every_back_end_gives_posteriors_that_sum_to_one(recipe, recogniser, speech):
    front_end = recogniser.model.front_ends[recogniser.model.front_end_names.index("w20")]
    alone = FinalFusion(recogniser.languages, Fusion(np.ones((1, 1)), np.zeros(1), np.zeros(3)), None)
    files = list(recipe.glob("exp/backends/w20_*/final.json"))
    assert len(files) >= 7
    for file in files:
        system = System(file.parent.name, "w20", models.load(file, Backend))
        for language in ("german", "thai"):
            answer = Recogniser(Model(["w20"], [front_end], [system], alone)).identify(speech[language], RATE)
            assert sum(answer.posteriors.values()) == pytest.approx(1)
            assert min(answer.posteriors.values()) >= 0 and answer.language == language
    with pytest.raises(lidkit.LidkitError, match="three or more"):
        Recogniser(Model(["w20"], [front_end], [system], alone)).identify(speech["thai"], RATE, open_set=True)


@pytest.mark.parametrize("filler", [silence, ring, beeps, music, noise])
def test_what_is_not_speech_has_no_say(recogniser, speech, filler):
    nothing = recogniser.identify(filler(40), RATE, timeline=True)
    assert (nothing.language, nothing.posteriors, nothing.timeline) == (None, {}, [])
    for language, samples in speech.items():
        faint = samples[: 10 * RATE] / 20  # so that the energy VAD alone would keep the filler, and not the speech
        answer = recogniser.identify(np.concatenate([filler(40), faint]), RATE)
        assert answer.language == language
        assert answer.speech_seconds == pytest.approx(recogniser.identify(faint, RATE).speech_seconds, abs=0.7)


def test_without_the_gate_a_tone_counts_as_speech(recogniser):
    assert recogniser.identify(ring(6), RATE, gate=False).speech_seconds == pytest.approx(2, abs=0.1)
    assert recogniser.identify(silence(6), RATE, gate=False).language is None


@pytest.mark.parametrize("count", [1, 100, 255, 256, 1100])
def test_a_scrap_is_no_speech(recogniser, count):
    assert recogniser.identify(noise(1)[:count], RATE, timeline=True).language is None


def test_a_lone_clip_gets_the_answer_that_it_gets_in_a_batch(model, recogniser, clips):
    (line,), _ = identify(model, clips["german"])  # its i-vectors are worked out another way
    assert line["posteriors"] == pytest.approx(recogniser.identify(clips["german"]).posteriors, abs=1e-4)


def test_a_model_of_synthetic_speech_says_so(model, clips):
    assert "only synthetic speech" in identify(model, clips["thai"])[1]


def test_a_long_recording_gets_the_same_vector_from_the_recipe(recipe, recogniser, speech, tmp_path):
    samples = np.concatenate([np.resize(speech["german"], 240 * RATE), np.resize(speech["thai"], 160 * RATE) / 10])
    soundfile.write(tmp_path / "long.wav", samples, RATE, "FLOAT")
    DataDir({"long": "long"}, wav={"long": str(tmp_path / "long.wav")}).write(tmp_path / "data")
    configs = ["--mfcc-config", "conf/mfcc.conf", "--vad-config", "conf/vad.conf", "--windows", "20"]
    call("steps/make_mfcc.py", *configs, tmp_path / "data", tmp_path / "mfcc")
    call("steps/extract_vectors.py", recipe / "exp/extractor/w20", tmp_path / "mfcc/w20", tmp_path / "vectors")
    ((_, stored),) = read_archive(tmp_path / "vectors/ivector.scp")
    front_end = recogniser.model.front_ends[recogniser.model.front_end_names.index("w20")]
    pieces = [Speech(piece, RATE) for piece in np.split(32768 * samples, [240 * RATE])]
    statistics = sum(next(extract([front_end], piece))[0] for piece in pieces)
    np.testing.assert_allclose(front_end.vectors(statistics[None])[0][0], stored, atol=0.02)


def test_candidates_renormalise(recogniser, clips):
    full = recogniser.identify(clips["thai"]).posteriors
    pair = {language: full[language] / (full["english"] + full["german"]) for language in ("english", "german")}
    assert recogniser.identify(clips["thai"], languages=["german", "english"]).posteriors == pytest.approx(pair)
    with pytest.raises(lidkit.LidkitError, match="nothing to choose"):
        recogniser.identify(clips["thai"], languages=["thai"])


def test_a_language_that_is_no_candidate_is_unknown(recogniser, clips):
    wide = recogniser.identify(clips["thai"], open_set=True).posteriors
    narrow = recogniser.identify(clips["thai"], languages="english, german", open_set=True)
    assert (next(iter(wide)), narrow.language) == ("thai", "unknown")
    # Likelihoods are posteriors over priors. `unknown` mixes Thai with the languages outside the model.
    unknown = (wide["thai"] + wide["unknown"]) / (0.8 / 3 + 0.2)
    odds = 0.2 * unknown / (0.4 * wide["german"] / (0.8 / 3))
    assert narrow.posteriors["unknown"] / narrow.posteriors["german"] == pytest.approx(odds)


def test_an_unknown_code_lists_the_valid_ones(model, clips):
    _, message = identify(model, clips["thai"], "--languages", "thai,en", ok=False)
    assert "no language en. It has english german thai" in message


def test_two_languages_give_two_stretches_in_the_files_own_time(model, speech, tmp_path):
    first, second = (np.resize(speech[language], 15 * RATE) for language in ("german", "thai"))
    file = tmp_path / "a call.wav"
    soundfile.write(file, resample(np.concatenate([first, silence(5), second]), RATE, 16000), 16000)
    (line,), _ = identify(model, file, "--timeline")
    assert [stretch["language"] for stretch in line["timeline"]] == ["german", "thai"]
    times = [time for stretch in line["timeline"] for time in (stretch["start"], stretch["end"])]
    assert times == pytest.approx([0, 15, 20, 35], abs=0.7)

    rows = [row.split() for row in call("lidkit", "identify", model, file, "--rttm").stdout.splitlines()]
    assert [(len(row), row[1], row[7]) for row in rows] == [(10, "a%20call", "german"), (10, "a%20call", "thai")]
    assert [float(field) for field in rows[1][3:5]] == pytest.approx([times[2], times[3] - times[2]])


def test_the_headline_of_two_languages_gives_their_shares(model, recogniser, speech, tmp_path):
    samples = np.concatenate([np.resize(speech["thai"], 12 * RATE), np.resize(speech["german"], 28 * RATE)])
    answer = recogniser.identify(samples, RATE, timeline=True, open_set=True)
    assert answer.language == "german" and answer.shares == pytest.approx({"german": 0.7, "thai": 0.3}, abs=0.06)
    assert answer.posteriors == answer.shares | {"english": 0, "unknown": 0}
    soundfile.write(tmp_path / "two.wav", samples, RATE)
    headline = call("lidkit", "identify", model, tmp_path / "two.wav", "--timeline").stdout.splitlines()[0]
    assert re.search(r"german \d\d%   thai \d\d% of the time$", headline)


def test_a_timeline_hears_each_sample_once(recogniser, speech, monkeypatch):
    lengths, analyse = [], Cepstra.analyse
    monkeypatch.setattr(Cepstra, "analyse", lambda self, piece: lengths.append(len(piece)) or analyse(self, piece))
    recogniser.identify(speech["thai"], RATE, timeline=True, gate=False)
    assert sum(lengths) == len(speech["thai"]) * len(recogniser.model.front_ends)


def test_a_stream_waits_out_the_ringing_and_then_decides(recogniser, speech, monkeypatch):
    monkeypatch.setattr(streams, "DECISIVE_POSTERIOR", 0.7)  # a model of so few voices is never much surer
    samples = np.concatenate([ring(6), np.resize(speech["german"], 10 * RATE)])
    updates = list(recogniser.stream([samples], RATE))
    assert [(update.language, update.decided) for update in updates[:6]] == [(None, False)] * 6
    assert (updates[-1].language, updates[-1].decided) == ("german", True)
    assert {update.language for update in updates if update.decided} == {"german"}


def test_a_change_of_language_needs_no_pause_and_may_follow_a_piece(recogniser, speech, monkeypatch):
    monkeypatch.setattr(long, "PIECE_SECONDS", 11)
    monkeypatch.setattr(long, "WHOLE_SECONDS", 14)
    samples = np.concatenate([np.resize(speech[language], 20 * RATE) for language in ("thai", "german")])
    first, second = recogniser.identify(samples, RATE, timeline=True).timeline
    assert (first.start, first.language, second.language, second.end) == (0, "thai", "german", 40)
    assert first.end == second.start == pytest.approx(20, abs=2.5)


def test_each_side_of_a_call_has_its_language_and_mixing_is_said(model, recogniser, speech, tmp_path):
    sides = np.column_stack([speech[language][: 12 * RATE] for language in ("german", "thai")])
    soundfile.write(tmp_path / "call.flac", sides, RATE)
    assert "mixing its 2 channels" in identify(model, tmp_path / "call.flac")[1]
    (line,), notices = identify(model, tmp_path / "call.flac", "--channel", "2")
    assert line["language"] == "thai" and "mixing" not in notices
    assert recogniser.identify(tmp_path / "call.flac", channel=1).language == "german"
    assert recogniser.identify(sides, RATE, channel=2).posteriors == pytest.approx(line["posteriors"], abs=1e-3)


def test_arrays_of_every_kind_agree_with_the_file(recogniser, clips, speech):
    expected, floats = recogniser.identify(clips["german"]).posteriors, speech["german"]
    whole = (floats * 32768).astype(np.int16)
    for array in (floats, floats.astype(float), whole, whole.astype(np.int32) << 16, floats[:, None], floats[None]):
        assert recogniser.identify(array, RATE).posteriors == pytest.approx(expected, abs=1e-4)
    for array, rate, complaint in [
        (floats, None, "sample rate"),
        (floats, 8, "in Hz"),
        (floats * 32768, RATE, "full scale"),
        (floats * np.nan, RATE, "finite"),
        (floats[:0], RATE, "not empty"),
    ]:
        with pytest.raises(lidkit.LidkitError, match=complaint):
            recogniser.identify(array, rate)


def test_a_name_is_never_a_command(recogniser, tmp_path):
    with pytest.raises(lidkit.LidkitError, match="No such file"):
        recogniser.identify(f"touch {tmp_path}/ran |")
    assert not (tmp_path / "ran").exists()


def test_bad_files_are_reported_and_the_rest_go_on(model, clips, tmp_path):
    odd = tmp_path / "sub" / os.fsdecode(b"line\nbreak \xff.wav")
    odd.parent.mkdir()
    shutil.copy(clips["thai"], odd)
    (tmp_path / "a.wav").write_text("not audio")
    soundfile.write(tmp_path / "huge.wav", noise(1) * 1e25, RATE, "FLOAT")
    soundfile.write(tmp_path / "quiet.wav", silence(1), RATE)
    (tmp_path / "wav.scp").write_text(f"broken false |\npiped cat {clips['german']} |\n")
    arguments = [tmp_path / "absent.scp", tmp_path, "--data", tmp_path / "wav.scp"]
    lines, errors = identify(model, *arguments, ok=False)
    found = [(line["file"], line["language"]) for line in lines]
    assert found == [(str(tmp_path / "quiet.wav"), None), (str(odd), "thai"), ("piped", "german")]
    assert all(name in errors for name in ("absent.scp", "a.wav", "huge.wav", "recording broken"))

    table = call("lidkit", "identify", model, *arguments, "--top", "1", ok=False).stdout.splitlines()
    assert len(table) == 3 and table[0].endswith("no speech") and table[2].split()[:-1] == ["piped", "german"]


def test_standard_input_beside_files(model, clips):
    with Path(clips["thai"]).open("rb") as stream:
        lines, _ = identify(model, "-", clips["thai"], stdin=stream)
    assert [line["file"] for line in lines] == ["-", clips["thai"]]
    assert lines[0]["posteriors"] == pytest.approx(lines[1]["posteriors"], abs=1e-4)


def test_a_slow_batch_shows_a_bar_on_a_terminal_and_keeps_it_out_of_the_answers(model, clips, tmp_path):
    (tmp_path / "wav.scp").write_text(f"a sleep 2.1; cat {clips['thai']} |\nb {clips['thai']}\n")
    ours, theirs = pty.openpty()
    command = ["lidkit", "identify", model, "--data", tmp_path / "wav.scp", "--json"]
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, check=True, env=environment)
    assert [json.loads(line)["language"] for line in done.stdout.splitlines()] == ["thai", "thai"]
    os.set_blocking(ours, False)
    assert b"1/2" in os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)


def test_memory_does_not_grow_with_the_recording(recogniser, speech, tmp_path, monkeypatch):
    monkeypatch.setattr(long, "PIECE_SECONDS", 20)
    monkeypatch.setattr(long, "WHOLE_SECONDS", 25)
    monkeypatch.setattr(long, "IN_MEMORY", 4 * 30 * RATE)
    peaks, seconds = [], []
    for minutes in (1, 6):
        soundfile.write(tmp_path / "long.wav", np.resize(speech["german"], minutes * 60 * RATE), RATE)
        tracemalloc.start()
        answer = recogniser.identify(tmp_path / "long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        seconds.append(answer.speech_seconds)
        assert answer.language == "german"
    assert peaks[1] < 1.5 * peaks[0]
    assert seconds[1] == pytest.approx(6 * seconds[0], rel=0.05)


def test_imports_are_quiet_and_light(model, clips):
    program = """
import logging, os, sys
before = dict(os.environ)
import lidkit
assert "numpy" not in sys.modules
import lidkit.identify.command
lidkit.load(sys.argv[1]).identify(sys.argv[2], timeline=True, open_set=True)
assert dict(os.environ) == before and not logging.root.handlers
assert not {"sklearn", "pandas", "matplotlib", "torch", "scipy.optimize", "scipy.signal"} & set(sys.modules)
"""
    done = call(sys.executable, "-c", program, model, clips["thai"])
    assert done.stdout == "" and len(done.stderr.splitlines()) == 1  # which says that the model is synthetic


def test_the_headline_agrees_with_the_timeline_whichever_clip_is_loudest(recogniser, speech):
    quiet, loud = speech["thai"][: 10 * RATE] / 30, speech["german"][: 5 * RATE]
    answer = recogniser.identify(np.concatenate([quiet, loud, quiet]), RATE, timeline=True)
    assert answer.language == max(answer.timeline, key=lambda stretch: stretch.end - stretch.start).language == "thai"
    apart = sum(recogniser.identify(clip, RATE).speech_seconds for clip in (quiet, loud, quiet))
    assert answer.speech_seconds == pytest.approx(apart, rel=0.15)
