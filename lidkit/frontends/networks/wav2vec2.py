"""The wav2vec2 family, which `transformers` defines and runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lidkit.errors import LidkitError, some
from lidkit.frontends import devices
from lidkit.frontends.networks import first, layer_stream, padded
from lidkit.frontends.networks.checkpoint import Checkpoint

try:
    import torch
    import transformers
except ImportError as error:
    raise LidkitError(
        f"a network of the wav2vec2 family needs lidkit's torch extra: pip install '.[torch]' ({error})"
    ) from None


def _read(folder: Path, **changes: int) -> tuple[Any, Any]:
    """The model, with these changes to its settings, and its feature extractor."""
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()  # it would list the weights that are left out
    transformers.logging.disable_progress_bar()
    safely = {"trust_remote_code": False, "local_files_only": True}
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **changes, **safely)
        features = transformers.AutoFeatureExtractor.from_pretrained(folder, **safely)
        model, report = transformers.AutoModel.from_pretrained(
            folder, config=config, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **safely
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise LidkitError(f"cannot load {folder}. Copy or download it again. ({cause})") from None
    if missing := sorted(set(report["missing_keys"]) - {"masked_spec_embed"}):
        raise LidkitError(f"{folder} has no weights for {some(missing, 2)}. Give a complete model.")
    return model, features


def export(checkpoint: Checkpoint, layers: Sequence[int], folder: Path) -> None:
    model, features = _read(checkpoint.folder(), num_hidden_layers=max(layers))
    if hasattr(model, "masked_spec_embed"):
        model.masked_spec_embed.data.zero_()  # it serves only training, and is random where the checkpoint lacks it
    model.save_pretrained(folder)
    features.save_pretrained(folder)


class Wav2Vec2:
    """An exported network of that family, which gives the frames of each of its layers."""

    def __init__(self, folder: Path, device: str) -> None:
        devices.get(device)  # which says so if there is no such GPU
        model, self.features = _read(folder)
        self.model, self.rate = model.to(device.removeprefix("torch-")).eval(), int(self.features.sampling_rate)
        self.outputs: list[Any] = []
        for layer in model.encoder.layers:
            layer.register_forward_hook(lambda _, __, output: self.outputs.append(output))

    @torch.inference_mode()
    def __call__(self, audio: np.ndarray) -> dict[str, np.ndarray]:
        inputs = self.features(audio, sampling_rate=self.rate, return_tensors="np")[self.model.main_input_name][0]
        extended = padded(inputs, self.rate) if inputs.ndim == 1 else inputs  # w2v-BERT takes spectra, not samples
        self.outputs.clear()
        self.model(torch.from_numpy(extended[None]).to(self.model.device))
        layers = (output[0] if isinstance(output, tuple) else output for output in self.outputs)  # some add attention
        return {
            layer_stream(number): first(states[0].cpu().numpy(), len(inputs) / len(extended))
            for number, states in enumerate(layers, 1)
        }
