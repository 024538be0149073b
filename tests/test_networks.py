"""The networks against `transformers`: tiny random ones and, with -m slow, published ones."""

import json
import os
import platform
import shutil
import sys

import numpy as np
import pytest
from conftest import call, require
from tiny_networks import RATE, networks, sound, torch  # noqa: F401

from lidkit.errors import LidkitError
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.sources.encoder import Encoder, load

# ruff: noqa: F811


def loaded(name, layers=(2,), decoder=False, quantized=True, device="cpu"):
    return load(Encoder(Checkpoint.find(str(name)), layers, decoder, RATE, quantized).cached(), device)


def relative_error(streams, expected):
    """The worst stream's."""
    assert streams.keys() == expected.keys()
    return max(np.linalg.norm(streams[name] - right) / np.linalg.norm(right) for name, right in expected.items())


@pytest.mark.parametrize("name", ["whisper", "turbo", pytest.param("openai/whisper-tiny", marks=pytest.mark.slow)])
def test_whisper_matches_transformers_on_the_same_length(torch, networks, name):
    import transformers as hf

    name, audio, frames = name if "/" in name else networks / name, sound(2.4) / 32768, 145  # 2.4 s and the silence
    checkpoint = Checkpoint.find(str(name))
    model = hf.WhisperModel.from_pretrained(checkpoint.folder(), dtype=torch.float32).eval()
    model.config.max_source_positions = frames
    model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(model.encoder.embed_positions.weight[:frames])
    features = hf.WhisperFeatureExtractor.from_pretrained(checkpoint.folder())
    spectra = features(audio, sampling_rate=RATE, max_length=320 * frames, return_tensors="pt").input_features
    with torch.no_grad():
        start = torch.tensor([[model.config.decoder_start_token_id]])
        output = model(spectra, decoder_input_ids=start, output_hidden_states=True)
        state = output.last_hidden_state[0]
        scores = (state @ model.decoder.embed_tokens.weight[list(checkpoint.languages().values())].T).log_softmax(1)
    expected = {"layer2": output.encoder_hidden_states[2][0, :120], "decoder": state, "tokens": scores}
    expected = {stream: values.numpy() for stream, values in expected.items()}

    assert relative_error(loaded(name, decoder=True, quantized=False)(audio), expected) < 1e-4
    assert relative_error(loaded(name, decoder=True, quantized=False, device="torch-cpu")(audio), expected) < 1e-4
    for device in ("cpu", "torch-cpu"):
        assert relative_error(loaded(name, decoder=True, device=device)(audio), expected) < 0.1


@pytest.mark.parametrize(
    "name",
    [
        *["wav2vec2", "xlsr", "hubert", "wavlm", "w2v-bert"],
        pytest.param("facebook/wav2vec2-base-960h", marks=pytest.mark.slow),
    ],
)
def test_wav2vec2_family_matches_transformers(torch, networks, name):
    import transformers as hf

    name, audio = name if "/" in name else networks / name, sound(1.215 if name == "w2v-bert" else 1.2) / 32768
    folder = Checkpoint.find(str(name)).folder()
    inputs = hf.AutoFeatureExtractor.from_pretrained(folder)(audio, sampling_rate=RATE, return_tensors="pt")
    with torch.no_grad():
        states = hf.AutoModel.from_pretrained(folder).eval()(**inputs, output_hidden_states=True).hidden_states
    assert relative_error(loaded(name)(audio), {f"layer{layer}": states[layer][0].numpy() for layer in (1, 2)}) < 1e-4


def test_a_shallow_setting_holds_nothing_deeper_and_gives_the_same_layer(networks):
    checkpoint, audio = Checkpoint.find(str(networks / "whisper")), sound(1) / 32768
    folders = [Encoder(checkpoint, (1,), decoder, RATE).cached() for decoder in (False, True)]
    shallow, full = ((folder / "whisper.onnx").read_bytes().count(b"MultiHeadAttention") for folder in folders)
    assert full == 3 * shallow
    np.testing.assert_array_equal(*(load(folder)(audio)["layer1"] for folder in folders))


@pytest.mark.slow
def test_a_processor_without_vnni_gives_the_same_frames(networks, tmp_path):
    """Valgrind hides AVX-512 and VNNI, without which products of full 8-bit weights overflow."""
    require(shutil.which("valgrind"), "needs valgrind")
    if platform.machine() != "x86_64":
        pytest.skip("only x86 has this trap")
    folder, audio = Encoder(Checkpoint.find("openai/whisper-tiny"), (2,), False, RATE).cached(), sound(0.4) / 32768
    np.save(tmp_path / "audio.npy", audio)
    code = (
        "import sys, pathlib, numpy; from lidkit.frontends.sources.encoder import load\n"
        "numpy.savez(sys.argv[3], **load(pathlib.Path(sys.argv[1]))(numpy.load(sys.argv[2])))"
    )
    call("valgrind", "--tool=none", sys.executable, "-c", code, folder, tmp_path / "audio.npy", tmp_path / "out.npz")
    assert relative_error(dict(np.load(tmp_path / "out.npz")), load(folder)(audio)) < 0.02


def test_no_pair_of_products_can_overflow_16_bits(networks):
    import onnx

    graph = onnx.load(
        Encoder(Checkpoint.find(str(networks / "whisper")), (2,), True, RATE).cached() / "whisper.onnx"
    ).graph
    arrays = map(onnx.numpy_helper.to_array, graph.initializer)
    assert 2 * 255 * max(np.abs(array.astype(int)).max() for array in arrays if array.dtype == np.int8) < 2**15


def test_whisper_needs_no_torch_and_the_others_say_what_to_install(networks, tmp_path):
    code = (
        "import sys, pathlib, numpy; sys.modules.update(torch=None, transformers=None)\n"
        "from lidkit import script; from lidkit.frontends.networks import checkpoint\n"
        "from lidkit.frontends.sources.encoder import Encoder, load\n"
        "found, folder = checkpoint.Checkpoint.find(sys.argv[1]), pathlib.Path(sys.argv[2])\n"
        "def main(): Encoder(found, (1,), False, 8000).export(folder); load(folder)(numpy.ones(800, 'f'))\n"
        "script.run(main)"
    )
    call(sys.executable, "-c", code, networks / "turbo", tmp_path / "a")
    assert "torch extra" in call(sys.executable, "-c", code, networks / "hubert", tmp_path / "b", ok=False).stderr


@pytest.mark.parametrize("name", ["whisper", "wav2vec2"])
def test_a_folder_from_a_processor_loads(networks, tmp_path, name):
    folder, audio = shutil.copytree(networks / name, tmp_path / name), sound(1) / 32768
    features = json.loads((folder / "preprocessor_config.json").read_text())
    (folder / "preprocessor_config.json").unlink()
    (folder / "processor_config.json").write_text(json.dumps({"feature_extractor": features}))
    assert relative_error(loaded(folder)(audio), loaded(networks / name)(audio)) == 0


@pytest.fixture
def cache_of_automodel(networks, tmp_path, monkeypatch):
    """A name whose cached snapshot lacks generation_config.json."""
    from huggingface_hub import constants

    name, commit = f"someone/{tmp_path.name}", "c" * 40
    repository = tmp_path / f"models--{name.replace('/', '--')}"
    shutil.copytree(
        networks / "whisper", repository / "snapshots" / commit, ignore=lambda *_: ["generation_config.json"]
    )
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return Checkpoint.find(name)


def test_a_file_that_automodel_left_out_of_the_cache_is_fetched(networks, cache_of_automodel, monkeypatch):
    with pytest.raises(LidkitError, match=r"cannot download .*generation_config\.json"):
        cache_of_automodel.languages()

    def download(name, file, revision):
        assert (name, revision) == (cache_of_automodel.name, cache_of_automodel.revision)
        shutil.copy(networks / "whisper" / file, cache_of_automodel.folder())

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert cache_of_automodel.languages() == {"de": 4, "en": 5, "fr": 6}


def test_a_whisper_published_without_that_file_has_no_languages(cache_of_automodel):
    absent = cache_of_automodel.folder().parents[1] / ".no_exist" / cache_of_automodel.revision
    absent.mkdir(parents=True)
    (absent / "generation_config.json").touch()
    assert cache_of_automodel.languages() == {}


def test_a_changed_or_missing_folder_is_refused(networks, tmp_path):
    original = Checkpoint.find(str(networks / "wav2vec2"))
    copy = shutil.copytree(networks / "wav2vec2", tmp_path / "a")
    weights = bytearray((copy / "model.safetensors").read_bytes())
    weights[-1] ^= 1
    (copy / "model.safetensors").write_bytes(weights)
    with pytest.raises(LidkitError, match="has changed since"):
        Checkpoint(str(copy), original.revision).folder()
    with pytest.raises(LidkitError, match="is not there"):
        Checkpoint(str(tmp_path / "gone"), original.revision).folder()


@pytest.mark.parametrize(("name", "other"), [("wav2vec2", "whisper"), ("whisper", "wav2vec2")])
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
def test_an_unusable_folder_is_explained(networks, tmp_path, name, other, damage, message):
    shutil.copy(networks / other / "model.safetensors", tmp_path / "other")
    damage(shutil.copytree(networks / name, tmp_path / "network"))
    with pytest.raises(LidkitError, match=message):
        loaded(tmp_path / "network")


def test_a_folder_cannot_bring_code(networks, tmp_path):
    folder = shutil.copytree(networks / "wav2vec2", tmp_path / "network")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    assert loaded(folder)(sound(1) / 32768)["layer2"].any()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["whisper", "wav2vec2"])
def test_a_missing_gpu_is_explained(torch, networks, name):
    with pytest.raises(LidkitError, match="no such GPU"):
        loaded(networks / name, device=f"cuda:{torch.cuda.device_count()}")
