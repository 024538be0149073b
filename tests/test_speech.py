"""What counts as speech is decided once: the recipe and the commands agree on calls with music and pauses."""

import json

import numpy as np
import pytest
import soundfile
from conftest import call
from tiny_networks import networks, torch  # noqa: F401

import lidkit
from lidkit.backends.probabilities import log_posteriors
from lidkit.data.cuts import CutRule, central
from lidkit.features import long
from lidkit.features.speech import Gaps, Speech
from lidkit.frontends.protocol import Source
from lidkit.frontends.statistics import span
from lidkit.io.archive import read_archive
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import cuts_of
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_table

RATE = 8000


def music(seconds):
    """Chords that change twice a second, and are as loud as the speech."""
    time = np.arange(RATE // 2) / RATE
    roots = 220 * 2 ** (np.random.default_rng(0).integers(12, size=2 * seconds) / 12)
    chords = [sum(np.sin(2 * np.pi * root * ratio * time) for ratio in (1, 1.25, 1.5, 2)) for root in roots]
    return 2500 * np.concatenate(chords * np.exp(-4 * time))


def silence(seconds):
    return np.random.default_rng(1).normal(0, 2, round(seconds * RATE))


CALLS = {
    "hold": lambda speech: [music(15), speech[: 3 * RATE]],
    "side": lambda speech: [silence(40), speech, silence(9)],
    "turns": lambda speech: [speech[: 4 * RATE], silence(12), music(8), speech[4 * RATE :], music(6)],
    "late": lambda speech: [silence(3.6), speech[: 2 * RATE]],
    "long": lambda speech: [speech, music(20), silence(215), speech, silence(70), speech],  # in two pieces
}


def write_calls(data, folder, shapes):
    """A data directory in which the utterances take these shapes in turn. Each is named after its shape."""
    folder.mkdir()
    calls = DataDir({})
    for number, (utterance, entry) in enumerate(data.wav.items()):
        name = f"{data.utt2spk[utterance]}-{(shape := list(shapes)[number % len(shapes)])}"
        samples = np.concatenate(shapes[shape](read_audio(entry, RATE)))
        soundfile.write(folder / f"{name}.wav", samples.astype(np.int16), RATE)
        calls.utt2spk[name], calls.utt2lang[name] = data.utt2spk[utterance], data.utt2lang[utterance]
        calls.wav[name] = str(folder / f"{name}.wav")
    calls.write(folder)
    return calls


@pytest.mark.parametrize("front_ends", ["mfcc", pytest.param("whisper", marks=pytest.mark.slow)])
def test_the_recipe_evaluate_and_identify_give_calls_the_same_scores(front_ends, request, recipe, tmp_path):
    calls = write_calls(DataDir.read(recipe / "data/demo/test"), tmp_path / "calls", CALLS)
    options = ["--windows", "20", "--front-ends", "mfcc:moments", "--augment", "false"]
    if front_ends == "whisper":
        options = ["--pretrained", request.getfixturevalue("networks") / "whisper"]
    sets = ["--train", recipe / "data/demo/train", "--test", tmp_path / "calls"]
    call("./run.sh", "--work", tmp_path, *sets, *options, "--final-backends", "gaussian", "--stop-stage", "7")
    call("lidkit", "evaluate", "exp/model", "calls", "out", cwd=tmp_path)
    ours, evaluated = (ScoreTable.read(tmp_path / folder / "scores.tsv") for folder in ("exp/scores/final", "out"))
    assert ours.segments == evaluated.segments and np.ptp(ours.values) > 0.1
    np.testing.assert_allclose(evaluated.values, ours.values, atol=1e-3)

    lines = call("lidkit", "identify", "exp/model", "--json", "--data", "calls", cwd=tmp_path).stdout.splitlines()
    seconds = read_table(tmp_path / "out/utt2speech")
    assert len(lines) == len(calls.wav)
    for answer in map(json.loads, lines):
        expected = np.exp(log_posteriors(ours.select([answer["file"]]).values[0]))
        assert [answer["posteriors"][language] for language in ours.languages] == pytest.approx(expected, abs=1e-3)
        assert answer["speech_seconds"] == pytest.approx(float(seconds[answer["file"]]), abs=0.01)
        assert answer["speech_seconds"] < 3.5 or not answer["file"].endswith("hold")

    cuts = cuts_of(DataDir.read(tmp_path / "exp/cuts/test", needs=[]))
    for shape, earliest in {"hold": 14.5, "side": 39.5, "late": 1.5}.items():
        names = [name for name in cuts if name.endswith(f"{shape}@3s")]
        assert names and all(cuts[name].start > earliest and float(seconds[name]) > 0.5 for name in names)


def test_adapting_to_calls_gives_what_adapting_to_their_speech_does(recipe, tmp_path):
    data = DataDir.read(recipe / "data/demo/test")
    shapes = {
        "trimmed": {"call": lambda speech: [speech]},
        "calls": {"call": lambda speech: [music(15), silence(20), speech, silence(10)]},
    }
    posteriors = []
    for name, shape in shapes.items():
        calls = write_calls(data, tmp_path / name, shape)
        calls.utt2lang = {key: language.replace("thai", "lao") for key, language in calls.utt2lang.items()}
        calls.write(tmp_path / name)
        call("lidkit", "adapt", recipe / "exp/model", name, f"{name}-model", cwd=tmp_path)
        answers = lidkit.load(tmp_path / f"{name}-model").identify_data(recipe / "data/demo/train")
        posteriors.append([[one.posteriors[key] for key in sorted(one.posteriors)] for _, one in answers])
    assert np.shape(posteriors) == (2, 36, 4) and np.abs(np.subtract(*posteriors)).mean() < 0.01


def test_a_copy_shares_its_originals_gaps_and_the_gate_can_be_turned_off(recipe, tmp_path):
    speech = read_audio(next(iter(DataDir.read(recipe / "data/demo/test").wav.values())), RATE)
    for name, parts in {"a": [music(10), speech], "b": [music(6)]}.items():
        soundfile.write(tmp_path / f"{name}.wav", np.concatenate(parts).astype(np.int16), RATE)
    kinds = {"a": "none", "a@noise": "noise", "a@speed2": "speed2", "b": "none"}
    wav = {name: str(tmp_path / f"{name[0]}.wav") for name in kinds}
    DataDir(dict.fromkeys(kinds, "s"), wav=wav, extra={"utt2perturbation": kinds}).write(tmp_path / "data")

    assert "--gate false" in call("steps/detect_speech.py", tmp_path / "data", tmp_path / "out").stderr
    gaps = {name: Gaps.parse(text).times for name, text in read_table(tmp_path / "out/utt2gaps").items()}
    assert gaps["a"].ravel() == pytest.approx([0, 10], abs=0.5) and list(read_table(tmp_path / "out/skipped")) == ["b"]
    assert gaps["a@noise"] == pytest.approx(gaps["a"]) and gaps["a@speed2"] == pytest.approx(gaps["a"] / 2)
    call("steps/detect_speech.py", "--gate", "false", tmp_path / "data", tmp_path / "out")
    assert set(read_table(tmp_path / "out/utt2gaps").values()) == {"none"} and not (tmp_path / "out/skipped").exists()


def test_an_extractors_training_leaves_the_vectors_that_extraction_would_give(recipe, tmp_path):
    exp = recipe / "exp"
    taken = dict(read_archive(exp / "vectors/w20/train/ivector.0.ark"))
    frames = {name: len(speech) for name, speech in read_archive(exp / "mfcc/train/w20/vad.scp")}
    assert set(taken) == {name for name, count in frames.items() if count <= 2000}  # longer ones train in pieces
    call("utils/subset_data_dir.py", "--languages", "thai", exp / "mfcc/train/w20", tmp_path / "some")
    call("steps/extract_vectors.py", exp / "extractor/w20", tmp_path / "some", tmp_path / "out")
    fresh = {name: vector for name, vector in read_archive(tmp_path / "out/ivector.1.ark") if name in taken}
    np.testing.assert_allclose([taken[name] for name in fresh], list(fresh.values()), atol=1e-3)
    assert len(fresh) > 4


@pytest.mark.parametrize("seed", range(20))
def test_cuts_name_their_place_in_the_utterance_whatever_its_gaps(seed, monkeypatch):
    monkeypatch.setattr(long, "IN_MEMORY", 4000)
    generator, audio = np.random.default_rng(seed), np.arange(60_000, dtype=np.float32)  # each sample is its own time
    edges = np.sort(generator.choice(np.arange(0, 60_001, 32), 2 * (seed % 5), replace=False))
    edges[:1] *= seed % 2
    speech = Speech.of(audio, 1000, Gaps.parse(str(Gaps(edges.reshape(-1, 2) / 1000))))
    samples, source = np.asarray(speech.samples), Source()
    source.sample_rate = 1000
    assert np.array_equal(samples, audio[np.searchsorted(edges, audio, "right") % 2 == 0])

    decisions = generator.random(len(samples) // 10) < 0.7
    for cut in CutRule(False, [3], "@")("u", decisions, speech.gaps).values():
        place = span(source, speech, cut, len(samples))
        assert (
            samples[place][0] == round(1000 * cut.start)
            and decisions[place.start // 10 : place.stop // 10].sum() == 300
        )


@pytest.mark.parametrize("seed", range(20))
def test_a_test_cut_is_the_middle_unless_that_is_short_of_speech(seed):
    speech = np.random.default_rng(seed).random(40).repeat(50) < (0.2, 0.9)[seed % 2]
    held = np.convolve(speech, np.ones(300), "valid")
    start, end = central(speech, 300)
    assert end - start == 300 and held[start] >= held.max() * 2 / 3
    assert (start == 850) == (held[850] >= held.max() * 2 / 3)
