"""The pretrained front end, on tiny random networks and, with -m slow, on published ones."""

import importlib.util
import json
import os
import shutil
from collections import defaultdict

import numpy as np
import pytest
import soundfile
from conftest import call, require

from lidkit.backends.mapping import MappingClassifier
from lidkit.backends.probabilities import log_posteriors
from lidkit.errors import LidkitError
from lidkit.frontends.moments import Moments
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.encoder import PIECE, Encoder
from lidkit.frontends.protocol import FrontEnd, hear_segments, summarize
from lidkit.io import models
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.recipe.plan import Plan
from lidkit.recipe.vectors import read_vectors

RATE = 16000
PITCHES = {"high": 1800, "low": 300}  # of two classes that no encoder knows


@pytest.fixture(scope="session")
def torch():
    require(importlib.util.find_spec("transformers"), "needs the torch extra")
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def folders(torch, tmp_path_factory):
    """A random network of each kind, with three layers."""
    import transformers as hf

    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("networks")
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    ids = {"vocab_size": 12, "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0, "decoder_start_token_id": 1}
    config = hf.WhisperConfig(d_model=16, encoder_layers=3, decoder_layers=1, init_std=0.2, **heads, **ids)
    hf.WhisperModel(config).save_pretrained(root / "whisper")
    hf.WhisperFeatureExtractor().save_pretrained(root / "whisper")
    (root / "whisper/generation_config.json").write_text(json.dumps({"lang_to_id": {"a": 4, "b": 5, "c": 6}}))

    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    for name, kind, options in [
        ("wav2vec2", "wav2vec2", {}),
        ("xlsr", "wav2vec2", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
        ("hubert", "hubert", {}),
        ("wavlm", "wavlm", {}),
    ]:
        config = hf.AutoConfig.for_model(kind, conv_dim=[8] * 7, num_conv_pos_embedding_groups=2, **sizes, **options)
        hf.AutoModel.from_config(config).save_pretrained(root / name)
        hf.Wav2Vec2FeatureExtractor().save_pretrained(root / name)
    return root


def sound(seconds, seed=0, pitch=440, rate=RATE):
    generator, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    tone = np.sin(2 * np.pi * pitch * generator.uniform(0.9, 1.1) * time) * (1.5 + np.sin(9 * time))
    return (3000 * tone + 300 * generator.standard_normal(len(time))).astype(np.float32)


def encoder_of(name, layers=(2,), decoder=False, rate=RATE):
    return Encoder(Checkpoint.find(str(name)), layers, decoder, rate)


def front_ends(encoder):
    """One for each stream, whose vectors are its moments as they are."""
    width = encoder.checkpoint.shape()[1]
    sizes = [2 * width * len(encoder.layers), width, len(encoder.checkpoint.language_tokens())]
    return [
        FrontEnd(encoder, Moments(np.zeros(size), np.ones(size), stream == "pretrained", normalised=True), stream)
        for stream, size in zip(encoder.streams, sizes, strict=False)
    ]


def summaries(encoder, segments, device="cpu"):
    """Each segment's seconds of speech, and then all its streams' statistics."""
    heard = (
        summarize(front_ends(encoder), pieces) for _, pieces in hear_segments(encoder, enumerate(segments), device)
    )
    return np.array([np.hstack([parts[0][0], *(part[1:] for part in parts)]) for parts in heard])


def embed(encoder, samples):
    (summary,) = summaries(encoder, [samples])
    return summary[1:] / summary[0]


def statistics(frames):
    normalised = (frames - frames.mean(axis=1, keepdims=True)) / np.sqrt(frames.var(axis=1, keepdims=True) + 1e-5)
    return np.hstack([frames.mean(axis=0), normalised.std(axis=0)])


@pytest.mark.parametrize("name", ["whisper", pytest.param("openai/whisper-tiny", marks=pytest.mark.slow)])
def test_whisper_matches_transformers_on_the_same_length(torch, folders, name):
    import transformers as hf

    encoder, samples = encoder_of(name if "/" in name else folders / name, decoder=True), sound(2.4)
    folder, frames = encoder.checkpoint.folder(), 145  # 2.4 s and the silence after them
    model = hf.WhisperModel.from_pretrained(folder).eval()
    model.config.max_source_positions = frames
    model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(model.encoder.embed_positions.weight[:frames])
    features = hf.WhisperFeatureExtractor.from_pretrained(folder)
    spectra = features(samples / 32768, sampling_rate=RATE, max_length=320 * frames, return_tensors="pt").input_features
    with torch.no_grad():
        start = torch.tensor([[model.config.decoder_start_token_id]])
        output = model(spectra, decoder_input_ids=start, output_hidden_states=True)
        state = output.last_hidden_state[0, 0]
        scores = (model.decoder.embed_tokens.weight @ state)[encoder.checkpoint.language_tokens()].log_softmax(0)
    expected = np.hstack([statistics(output.encoder_hidden_states[2][0, :120].numpy()), state, scores])
    np.testing.assert_allclose(embed(encoder, samples), expected, atol=2e-3)


@pytest.mark.parametrize(
    "name", ["wav2vec2", "xlsr", "hubert", "wavlm", pytest.param("facebook/wav2vec2-base-960h", marks=pytest.mark.slow)]
)
def test_wav2vec2_family_matches_transformers(torch, folders, name):
    import transformers as hf

    encoder, samples = encoder_of(name if "/" in name else folders / name, (1, 2)), sound(1.2)
    folder = encoder.checkpoint.folder()
    audio = hf.AutoFeatureExtractor.from_pretrained(folder)(samples / 32768, sampling_rate=RATE, return_tensors="pt")
    with torch.no_grad():
        states = hf.AutoModel.from_pretrained(folder).eval()(**audio, output_hidden_states=True).hidden_states
    expected = np.hstack([statistics(states[layer][0].numpy()) for layer in (1, 2)])
    np.testing.assert_allclose(embed(encoder, samples), expected, atol=1e-3)


def test_a_shallow_setting_computes_nothing_deeper_and_gives_the_same_layer(folders):
    from lidkit.frontends.pretrained import networks

    shallow, full = encoder_of(folders / "whisper"), encoder_of(folders / "whisper", decoder=True)
    model = networks.load(shallow.checkpoint, (2,), False, "cpu").model
    assert (len(model.encoder.layers), len(model.decoder.layers)) == (2, 0)
    np.testing.assert_array_equal(embed(shallow, sound(1)), embed(full, sound(1))[:32])


@pytest.mark.parametrize("name", ["whisper", "wav2vec2"])
def test_batches_change_no_vector(folders, name):
    encoder = encoder_of(folders / name, decoder=name == "whisper")
    segments = [sound(seconds, seed) for seed, seconds in enumerate([1.01, 0.5, 1.19, 0, 1.1, 0.45])]
    alone = np.vstack([summaries(encoder, [segment]) for segment in segments])
    np.testing.assert_array_equal(summaries(encoder, segments), alone)
    np.testing.assert_allclose(summaries(encoder, segments, "torch-cpu"), alone, atol=1e-4)


def test_a_long_recording_is_the_sum_of_its_pieces(folders):
    encoder, samples = encoder_of(folders / "whisper", rate=8000), sound(PIECE + 11, rate=8000)
    whole, *pieces = summaries(encoder, [samples, *np.split(samples, [PIECE * 8000])])
    np.testing.assert_allclose(whole, sum(pieces))
    assert whole[0] == pytest.approx(PIECE + 11)


def test_the_sample_rate_sets_the_band(folders):
    from lidkit.features.resample import resample

    plain = sound(1)
    whistling = plain + 2000 * np.hanning(RATE) * np.sin(2 * np.pi * 6000 * np.arange(RATE) / RATE)
    change = {}
    for rate in (8000, 16000, 44100):
        encoder = encoder_of(folders / "whisper", rate=rate)
        one, other = (embed(encoder, resample(samples, RATE, rate)) for samples in (plain, whistling))
        change[rate] = np.abs(one - other).max()
    assert change[8000] < 0.01 * min(change[16000], change[44100])


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(RATE), np.full(RATE, 900.0), sound(0.05), 1e30 * sound(1)])
def test_no_speech_gives_zeros(folders, samples):
    (front_end,) = front_ends(encoder_of(folders / "whisper"))
    vectors, seconds = front_end.vectors(summaries(front_end.source, [samples]))
    assert not vectors.any() and not seconds.any()


def test_mapping_finds_the_languages_behind_unknown_names():
    generator, labels = np.random.default_rng(0), np.arange(300) % 3
    scores = log_posteriors(generator.standard_normal((300, 8)) + 5 * np.eye(8)[[6, 0, 3]][labels])
    classifier = MappingClassifier().fit(scores, labels)
    np.testing.assert_allclose(classifier.scores(scores), scores[:, [6, 0, 3]], atol=0.05)


def test_a_changed_or_missing_folder_is_refused(folders, tmp_path):
    original, copy = Checkpoint.find(str(folders / "wav2vec2")), shutil.copytree(folders / "wav2vec2", tmp_path / "a")
    weights = bytearray((copy / "model.safetensors").read_bytes())
    weights[-1] ^= 1
    (copy / "model.safetensors").write_bytes(weights)
    with pytest.raises(LidkitError, match="has changed since"):
        Checkpoint(str(copy), original.revision).folder()
    with pytest.raises(LidkitError, match="is not there"):
        Checkpoint(str(tmp_path / "gone"), original.revision).folder()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "no pickled weights"),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "bert"}'), "of type bert"),
        (lambda folder: (folder / "config.json").write_text("{"), "damaged"),
        (lambda folder: os.truncate(folder / "model.safetensors", 5000), "cannot load"),
        (lambda folder: shutil.copy(folder.parent / "other", folder / "model.safetensors"), "has no weights for"),
    ],
)
def test_an_unusable_folder_is_explained(folders, tmp_path, damage, message):
    shutil.copy(folders / "whisper/model.safetensors", tmp_path / "other")
    damage(shutil.copytree(folders / "wav2vec2", tmp_path / "network"))
    with pytest.raises(LidkitError, match=message):
        embed(encoder_of(tmp_path / "network"), sound(1))


def test_a_folder_cannot_bring_code(folders, tmp_path):
    folder = shutil.copytree(folders / "wav2vec2", tmp_path / "network")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    assert embed(encoder_of(folder), sound(1)).any()
    assert not (tmp_path / "ran").exists()


def test_a_missing_gpu_is_explained(torch, folders):
    with pytest.raises(LidkitError, match="no such GPU"):
        summaries(encoder_of(folders / "whisper"), [sound(1)], f"cuda:{torch.cuda.device_count()}")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    for name, pitch in PITCHES.items():
        for speaker in range(8):
            (folder := root / name / f"{name}{speaker}").mkdir(parents=True)
            soundfile.write(folder / "a.wav", sound(3.5, speaker, pitch) / 32768, RATE)
    return root


@pytest.fixture(scope="module")
def run(folders, corpus, tmp_path_factory):
    """The work folder and the notices of a run with no i-vectors."""
    work = tmp_path_factory.mktemp("work")
    options = ["--windows", "", "--final-backends", "gaussian", "--nj", "1", "--stop-stage", "7"]
    return work, call("./run.sh", "--work", work, "--corpus", corpus, "--pretrained", folders / "whisper", *options)


def test_the_recipe_learns_new_classes_and_identify_agrees(run, folders):
    from lidkit.io.scores import ScoreTable
    from lidkit.model import Model

    work, done = run
    assert "chose layer" in done.stderr
    model, test = models.load(work / "exp/model/model.json", Model), DataDir.read(work / "data/sets/test")
    assert model.front_end_names == ["pretrained", "decoder", "tokens"]
    assert model.front_ends[0].source.checkpoint == Checkpoint.find(str(folders / "whisper"))
    assert not any("@speed" in line for line in (work / "exp/vectors/pretrained/train/utt2spk").read_text().split())

    expected = ScoreTable.read(work / "exp/scores/final/scores.tsv").select(list(test.utt2spk)).values
    assert [model.languages[best] for best in expected.argmax(axis=1)] == list(test.utt2lang.values())
    audio = [read_audio(test.wav[utterance], 8000) for utterance in test.utt2spk]
    heard = zip(*(model.summarize(samples, 8000) for samples in audio), strict=True)
    np.testing.assert_allclose(model.score(list(map(np.array, heard)))[0], expected, atol=1e-3)
    assert (work / "exp/embeddings/test/tokens/ivector.scp").exists()


def test_extraction_survives_an_unreadable_file_with_any_number_of_jobs(run, tmp_path):
    work, data = run[0], DataDir.read(run[0] / "data/sets/test")
    (tmp_path / "bad.wav").write_text("not audio")
    data.wav[next(iter(data.utt2spk))] = str(tmp_path / "bad.wav")
    data.write(tmp_path / "data")
    extractor = work / "exp/extractor/pretrained"
    done = call("steps/extract_embeddings.py", "--nj", "2", extractor, tmp_path / "data", tmp_path / "out")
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
def test_a_bad_request_gets_one_message(run, folders, tmp_path, name, layers, message):
    arguments = ["--layers", layers, name if "/" in name else folders / name, run[0] / "data/sets/test", tmp_path / "o"]
    done = call("steps/train_pretrained.py", *arguments, ok=False, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert message in done.stderr.splitlines()[-1]
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("options", "trained", "fused"),
    [
        ({"pretrained_layers": "2"}, "w20", "w20_gaussian pretrained_cosine"),
        ({"windows": ""}, "", "pretrained_cosine decoder_cosine tokens_mapping"),
        ({"final_systems": "w10_cosine pretrained_cosine"}, "w10 w20", "w10_cosine pretrained_cosine"),
        ({"pretrained": ""}, "w10 w20", "w10_cosine w20_cosine"),
    ],
)
def test_what_final_fuses(folders, options, trained, fused):
    usual = {"windows": "10 20", "pretrained": str(folders / "whisper"), "pretrained_layers": "auto", "seed": "0"}
    plan = Plan.of(defaultdict(str, usual | {"final_backends": "cosine"} | options))
    assert [front_end.name for front_end in plan.ivectors] == trained.split()
    assert {row.system for row in plan.systems if row.fused} == set(fused.split())
