"""The pretrained front end and its recipe, on tiny random networks."""

import os
import shutil
import sys
from collections import defaultdict

import numpy as np
import pytest
import soundfile
from conftest import call
from tiny_networks import RATE, networks, sound, torch  # noqa: F401

from lidkit.backends.linear import GaussianClassifier, MappingClassifier
from lidkit.backends.probabilities import log_posteriors
from lidkit.data.cuts import CutRule
from lidkit.features.speech import Speech
from lidkit.frontends.ivector.gmm import Gmm
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.poolings.mixture import IVector, SupervectorScores
from lidkit.frontends.poolings.moments import Moments
from lidkit.frontends.protocol import MAIN, Frames, FrontEnd, Sample, sufficient_statistics
from lidkit.frontends.sources.encoder import PIECE, Encoder
from lidkit.frontends.statistics import extract
from lidkit.io import models
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import Cut
from lidkit.model import Model
from lidkit.recipe import systems
from lidkit.recipe.plan import Plan
from lidkit.recipe.results import better_front_end
from lidkit.recipe.vector_dirs import read_vectors

# ruff: noqa: F811
PITCHES = {"high": 1800, "low": 300}  # of two classes that no encoder knows


def encoder_of(name, layers=(2,), decoder=False, rate=RATE):
    return Encoder(Checkpoint.find(str(name)), layers, decoder, rate)


def front_ends(encoder):
    """One for each stream, whose vectors are its moments as they are."""
    width = encoder.checkpoint.shape()[1]
    sizes = [2 * width * len(encoder.layers), width, len(encoder.checkpoint.languages())]
    return [
        FrontEnd(encoder, Moments(np.zeros(size), np.ones(size), stream == MAIN, normalised=True), stream)
        for stream, size in zip([MAIN, "decoder", "tokens"][: 3 if encoder.decoder else 1], sizes, strict=False)
    ]


def statistics_of(encoder, segments, device="cpu"):
    """Each segment's seconds of speech, and then all its streams' statistics."""
    found = (next(extract(front_ends(encoder), Speech(one, encoder.sample_rate), device=device)) for one in segments)
    return np.array([np.hstack([parts[0][0], *(part[1:] for part in parts)]) for parts in found])


def embed(encoder, samples):
    (statistics,) = statistics_of(encoder, [samples])
    return statistics[1:] / statistics[0]


@pytest.mark.parametrize("name", ["whisper", "wav2vec2"])
def test_a_vector_does_not_depend_on_the_segments_around_it(networks, name):
    encoder = encoder_of(networks / name, decoder=name == "whisper")
    segments = [sound(seconds, seed) for seed, seconds in enumerate([1.01, 0.5, 1.19, 0, 1.1, 0.45])]
    alone = np.vstack([statistics_of(encoder, [segment]) for segment in segments])
    np.testing.assert_array_equal(statistics_of(encoder, segments), alone)


def test_an_utterance_goes_through_the_network_once_for_all_that_can_share_it(networks, monkeypatch):
    """The short test cut of a short utterance is all of it, and two poolings of one mixture share statistics."""
    encoder, calls = encoder_of(networks / "whisper"), []
    sample = Sample([encoder.forward(sound(1, seed))[MAIN] for seed in range(12)].__getitem__, [0, 1] * 6, range(12))
    ends = [FrontEnd(encoder, pooling.fit(sample)) for pooling in (IVector, SupervectorScores)]
    for kind, name in ((Encoder, "forward"), (Gmm, "statistics")):
        real = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *given, name=name, real=real: calls.append(name) or real(*given))
    speech = Speech(sound(2.004), RATE)
    whole, cut = extract(ends, speech, [Cut(), *CutRule(True, [3], "@")("", speech.decisions, speech.gaps).values()])
    assert calls == ["forward", "statistics"] and whole[0].any() and np.array_equal(whole, cut)


def test_deep_poolings_find_a_language_that_the_mean_and_deviation_cannot():
    """Two kinds of frame move in opposite directions, and which way is the language."""
    generator, labels = np.random.default_rng(0), np.arange(160) % 2
    kinds, shift = generator.choice([1, -1], (160, 80, 1)), np.eye(16)[1]
    centres = 6 * kinds * np.eye(16)[0] + np.tile([9, -9], 8)
    positions = 3 * generator.standard_normal((80, 16))  # which would hide it
    segments = (
        centres + positions + (2 * labels - 1)[:, None, None] * kinds * shift + generator.standard_normal(centres.shape)
    )
    frames = [Frames(values.astype(np.float32), 1.6, layers=1) for values in segments]
    sample = Sample(frames.__getitem__, labels[:100].tolist(), range(100))
    ivectors, scores = (
        FrontEnd(None, pooling).vectors(np.array([sufficient_statistics(pooling, one) for one in frames]))[0]
        for pooling in (IVector.fit(sample), SupervectorScores.fit(sample))
    )
    assert (scores[100:].argmax(axis=1) == labels[100:]).mean() > 0.95
    assert GaussianClassifier().fit(ivectors[:100], labels[:100]).score(ivectors[100:], labels[100:]) > 0.95


def test_a_long_recording_is_the_sum_of_its_pieces(networks):
    encoder, samples = encoder_of(networks / "whisper", rate=8000), sound(PIECE + 11, rate=8000)
    whole, *pieces = statistics_of(encoder, [samples, *np.split(samples, [PIECE * 8000])])
    np.testing.assert_allclose(whole, sum(pieces))
    assert whole[0] == pytest.approx(PIECE + 11)


def test_the_sample_rate_sets_the_band(networks):
    from lidkit.features.resample import resample

    plain = sound(1)
    whistling = plain + 2000 * np.hanning(RATE) * np.sin(2 * np.pi * 6000 * np.arange(RATE) / RATE)
    change = {}
    for rate in (8000, 16000, 44100):
        encoder = encoder_of(networks / "whisper", rate=rate)
        one, other = (embed(encoder, resample(samples, RATE, rate)) for samples in (plain, whistling))
        change[rate] = np.abs(one - other).max()
    assert change[8000] < 0.01 * min(change[16000], change[44100])


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(RATE), np.full(RATE, 900.0), sound(0.05), 1e30 * sound(1)])
def test_no_speech_gives_zeros(networks, samples):
    (front_end,) = front_ends(encoder_of(networks / "whisper"))
    vectors, seconds = front_end.vectors(statistics_of(front_end.source, [samples]))
    assert not vectors.any() and not seconds.any()


def test_mapping_finds_the_languages_behind_unknown_names():
    generator, labels = np.random.default_rng(0), np.arange(300) % 3
    scores = log_posteriors(generator.standard_normal((300, 8)) + 5 * np.eye(8)[[6, 0, 3]][labels])
    classifier = MappingClassifier().fit(scores, labels)
    np.testing.assert_allclose(classifier.scores(scores), scores[:, [6, 0, 3]], atol=0.05)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    for name, pitch in PITCHES.items():
        for speaker in range(8):
            (folder := root / name / f"{name}{speaker}").mkdir(parents=True)
            soundfile.write(folder / "a.wav", sound(3.5, speaker, pitch) / 32768, RATE)
    return root


@pytest.fixture(scope="module")
def run(networks, corpus, tmp_path_factory):
    """The work folder and the notices of a run."""
    work = tmp_path_factory.mktemp("work")
    options = ["--final-backends", "gaussian", "--gate", "false", "--nj", "1", "--stop-stage", "7"]
    return work, call("./run.sh", "--work", work, "--corpus", corpus, "--pretrained", networks / "whisper", *options)


def test_the_recipe_learns_new_classes_and_identify_agrees(run, networks):
    from lidkit.io.scores import ScoreTable

    work, done = run
    assert "chose layer" in done.stderr
    model, test = models.load(work / "exp/model/model.json", Model), DataDir.read(work / "data/sets/test")
    assert model.front_end_names == ["deep", "decoder", "supervector", "tokens"]
    assert model.front_ends[0].source.checkpoint == Checkpoint.find(str(networks / "whisper"))
    assert not (work / "exp/ubm").exists() and not (work / "exp/mfcc").exists()
    assert [front_end.supervised for front_end in model.front_ends] == [False, False, True, False]
    assert not any("@speed" in line for line in (work / "exp/vectors/pretrained/train/utt2spk").read_text().split())

    expected = ScoreTable.read(work / "exp/scores/final/scores.tsv").select(list(test.utt2spk)).values
    assert [model.languages[best] for best in expected.argmax(axis=1)] == list(test.utt2lang.values())
    audio = [read_audio(test.wav[utterance], 8000) for utterance in test.utt2spk]
    statistics = [next(extract(model.front_ends, Speech(samples, 8000))) for samples in audio]
    np.testing.assert_allclose(model.score(statistics)[0], expected, atol=1e-3)


def test_the_training_samples_vectors_are_taken_from_its_training_and_are_those_of_its_audio(run, tmp_path):
    exp, cuts = run[0] / "exp", DataDir.read(run[0] / "exp/cuts/train", needs=[])
    assert not list(exp.glob("vectors/*/train/log/extract*")) and list(exp.glob("vectors/*/test/log/extract*"))
    other_data = run[0] / "data/sets/train"
    options = ["--gate", "false", "--cuts", exp / "cuts/train"]
    call("steps/extract_vectors.py", *options, exp / "extractor/pretrained", other_data, tmp_path / "{}")
    assert list(tmp_path.glob("*/log/extract*"))
    for name in ("pretrained", "deep", "supervector", "decoder", "tokens"):
        taken, fresh = (read_vectors(folder, cuts) for folder in (exp / "vectors" / name / "train", tmp_path / name))
        np.testing.assert_allclose(taken[0], fresh[0], atol=0.03 * np.abs(fresh[0]).max())  # its frames were float16
        np.testing.assert_allclose(taken[1], fresh[1])


def test_the_model_holds_its_weights_once_and_identify_needs_only_onnx_runtime(run, corpus, tmp_path):
    model = shutil.copytree(run[0] / "exp/model", tmp_path / "moved")
    (weights,) = model.glob("*/weights.bin")
    absent = dict.fromkeys(["torch", "transformers", "onnx", "safetensors", "huggingface_hub", "sklearn"])
    code = f"import sys; sys.modules.update({absent}); from lidkit.cli import main; sys.exit(main())"
    command = sys.executable, "-c", code, "identify", "--no-gate", model, corpus / "low/low0/a.wav"
    assert call(*command).stdout.split()[1] == "low"

    weights.write_bytes(weights.read_bytes()[::-1])
    assert "is damaged" in call(*command, ok=False).stderr


@pytest.mark.slow
def test_the_encoder_hears_a_sample_of_the_other_training_languages(networks, corpus, tmp_path):
    corpus = shutil.copytree(corpus, tmp_path / "corpus")
    for speaker in range(8):
        (folder := corpus / f"middle/middle{speaker}").mkdir(parents=True)
        soundfile.write(folder / "a.wav", sound(3.5, speaker, 800) / 32768, RATE)
    options = [
        "--pretrained",
        networks / "whisper",
        "--final-backends",
        "gaussian",
        "--gate",
        "false",
        "--nj",
        "1",
        "--stop-stage",
        "6",
    ]
    call("./run.sh", "--work", tmp_path, "--corpus", corpus, "--targets", "low high", *options)
    sample = DataDir.read(tmp_path / "exp/vectors/deep/others", ["utt2lang"])
    assert set(sample.utt2lang.values()) == {"middle"}
    assert (tmp_path / "exp/scores/deep_gaussian/utt2others").exists()


@pytest.mark.slow
def test_a_recipe_on_the_wav2vec2_family_leaves_a_model_that_needs_no_checkpoint(networks, corpus, tmp_path):
    checkpoint = shutil.copytree(networks / "w2v-bert", tmp_path / "checkpoint")
    options = [
        "--pretrained",
        checkpoint,
        "--pretrained-layers",
        "1 2",
        "--gate",
        "false",
        "--nj",
        "1",
        "--device",
        "torch-cpu",
    ]
    call("./run.sh", "--work", tmp_path / "work", "--corpus", corpus, *options)
    shutil.rmtree(checkpoint)
    model = models.load(tmp_path / "work/exp/model/model.json", Model)
    speech = Speech(read_audio(str(corpus / "low/low0/a.wav"), 8000), 8000)
    assert model.score(list(extract(model.front_ends, speech)))[0].argmax() == model.languages.index("low")


def test_extraction_survives_an_unreadable_file_with_any_number_of_jobs(run, tmp_path):
    work, data = run[0], DataDir.read(run[0] / "data/sets/test")
    (tmp_path / "bad.wav").write_text("not audio")
    data.wav[next(iter(data.utt2spk))] = str(tmp_path / "bad.wav")
    data.write(tmp_path / "data")
    extractor = work / "exp/extractor/pretrained"
    done = call("steps/extract_vectors.py", "--gate=false", "--nj=2", extractor, tmp_path / "data", tmp_path / "out/{}")
    assert "bad.wav" in done.stderr
    vectors, seconds = read_vectors(tmp_path / "out/decoder", data)
    assert not vectors[0].any() and seconds[0] == 0
    np.testing.assert_array_equal(vectors[1:], read_vectors(work / "exp/vectors/decoder/test", data)[0][1:])


@pytest.mark.parametrize(
    ("name", "layers", "message"),
    [
        ("wav2vec2", "4", "are 1 to 3"),
        ("wav2vec2", "2 decoder", "no decoder"),
        ("nobody/nothing", "auto", "cannot download nobody/nothing"),
    ],
)
def test_a_bad_request_gets_one_message(run, networks, tmp_path, name, layers, message):
    arguments = [
        "--layers",
        layers,
        name if "/" in name else networks / name,
        run[0] / "data/sets/test",
        tmp_path / "o",
    ]
    done = call("steps/train_pretrained.py", *arguments, ok=False, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert message in done.stderr.splitlines()[-1]
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("options", "trained", "fused"),
    [
        ({"pretrained_layers": "2"}, "", "deep_cosine supervector_mapping"),
        ({"experiments": "true"}, "w10 w20", "deep_cosine supervector_mapping decoder_cosine tokens_mapping"),
        ({"final_systems": "pretrained_cosine decoder_cosine"}, "", "pretrained_cosine decoder_cosine"),
        ({"final_systems": "w10_cosine pretrained_cosine"}, "w10 w20", "w10_cosine pretrained_cosine"),
        (
            {"pretrained_layers": "2", "front_ends": "encoder:mean"},
            "",
            "deep_cosine supervector_mapping encoder-mean_cosine",
        ),
        ({"pretrained": ""}, "w10 w20", "w10_cosine w20_cosine"),
    ],
)
def test_what_final_fuses(networks, options, trained, fused):
    usual = {"windows": "10 20", "pretrained": str(networks / "whisper"), "pretrained_layers": "auto", "seed": "0"}
    plan = Plan.of(defaultdict(str, usual | {"final_backends": "cosine"} | options))
    assert [front_end.name for front_end in plan.ivectors] == trained.split()
    assert {row.system for row in plan.systems if row.fused} == set(fused.split())


@pytest.mark.parametrize(("seconds", "pretrained", "advised"), [(900, "", True), (1900, "", False), (900, "x", False)])
def test_a_run_on_ivectors_with_under_an_hour_a_language_names_the_better_option(
    tmp_path, seconds, pretrained, advised
):
    (tmp_path / "exp").mkdir()
    (tmp_path / "exp/systems.tsv").write_text(systems.as_text(systems.pairs(["w20"], ["gaussian"])))
    languages = {"a": "de", "a@3s": "de", "b": "fr", "b@3s": "fr"}
    cuts = {"a": str(Cut("a")), "a@3s": str(Cut("a", 0, 3)), "b": str(Cut("b")), "b@3s": str(Cut("b", 0, 3))}
    for name in ("train", "dev"):
        extra = {"utt2cut": cuts, "utt2speech": dict.fromkeys(languages, str(seconds))}
        DataDir(dict(languages), languages, extra=extra).write(tmp_path / "exp/vectors/w20" / name)
    advice = better_front_end(tmp_path, {"pretrained": pretrained, "vectors": ""})
    assert ("30.0 minutes" in advice and "--pretrained" in advice) if advised else advice is None
