"""Fixtures: a random pretrained network of each kind, with three layers."""

import importlib.util
import json

import numpy as np
import pytest
from conftest import require

RATE = 16000


@pytest.fixture(scope="session")
def torch():
    require(importlib.util.find_spec("transformers"), "needs the torch extra")
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def networks(torch, tmp_path_factory):
    """The folder of their folders. What is exported from them is cached there too."""
    from huggingface_hub import constants

    make_networks(root := tmp_path_factory.mktemp("networks"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", str(root / "cache"))
        patch.setattr(constants, "HF_ASSETS_CACHE", str(root / "cache"))
        yield root


def make_networks(root):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    ids = {"vocab_size": 12, "pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0, "decoder_start_token_id": 1}
    for name, kind, bins, dtype in [
        ("whisper", hf.WhisperModel, 80, torch.float32),
        ("turbo", hf.WhisperForConditionalGeneration, 128, torch.bfloat16),
    ]:
        sizes = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 2, "num_mel_bins": bins}
        model = kind(hf.WhisperConfig(init_std=0.2, **sizes, **heads, **ids))
        for parameter in model.parameters():  # biases start at 0 and gains at 1, which would hide mistakes
            parameter.data += 0.1 * torch.randn_like(parameter)
        model.to(dtype).save_pretrained(root / name, max_shard_size="40KB" if name == "turbo" else "1GB")
        hf.WhisperFeatureExtractor(bins).save_pretrained(root / name)
        languages = {"lang_to_id": {"<|en|>": 5, "<|de|>": 4, "<|fr|>": 6}}
        (root / name / "generation_config.json").write_text(json.dumps(languages))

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
    hf.Wav2Vec2BertModel(hf.Wav2Vec2BertConfig(**sizes)).save_pretrained(root / "w2v-bert")
    hf.SeamlessM4TFeatureExtractor().save_pretrained(root / "w2v-bert")


def sound(seconds, seed=0, pitch=440, rate=RATE):
    generator, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    tone = np.sin(2 * np.pi * pitch * generator.uniform(0.9, 1.1) * time) * (1.5 + np.sin(9 * time))
    return (3000 * tone + 300 * generator.standard_normal(len(time))).astype(np.float32)
