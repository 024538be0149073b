"""The networks, run on audio of its own length and no deeper than the last layer that is used."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from torch.nn import functional

from lidkit.errors import LidkitError, some
from lidkit.frontends import devices
from lidkit.frontends.pretrained.checkpoint import WHISPER, Checkpoint

STEP = 0.2  # seconds: lengths are rounded up to this, so that pieces of nearly one length can share a batch


class Network:
    """Pieces of audio to their frames. A piece is padded by its own length alone, never to fit a batch."""

    tail = 0.0  # seconds of silence after each piece

    def __init__(self, model: Any, features: Any, layers: Sequence[int], tokens: list[int]) -> None:
        self.model, self.features, self.layers, self.tokens = model, features, layers, tokens
        self.rate: int = features.sampling_rate

    def padded_length(self, samples: int) -> int:
        step = round(STEP * self.rate)
        return -(-samples // step) * step + round(self.tail * self.rate)

    @torch.inference_mode()
    def __call__(self, pieces: list[np.ndarray]) -> list[list[np.ndarray]]:
        """Pieces of one padded length, at `rate` and within +-1 -> for each, its (frames, layers, width).

        With `tokens`, the decoder's first state and its log-probabilities of those tokens follow, as one frame each.
        """
        length = self.padded_length(len(pieces[0]))
        audio = np.stack([np.pad(self._scaled(piece), (0, length - len(piece))) for piece in pieces])
        kept = []
        for number, states in enumerate(self._states(torch.from_numpy(audio).to(self.model.device)), 1):
            kept += [states] * (number in self.layers)
        layers, *decoded = (output.cpu().numpy() for output in (torch.stack(kept, dim=2), *self._decode(states)))
        counts = [max(round(len(piece) / length * layers.shape[1]), 1) for piece in pieces]  # less the padding
        return [[layers[n, :count], *(output[n : n + 1] for output in decoded)] for n, count in enumerate(counts)]

    def _scaled(self, piece: np.ndarray) -> np.ndarray:
        return piece

    def _states(self, audio: torch.Tensor) -> Iterator[torch.Tensor]:
        """(pieces, samples) -> each layer's output in turn, (pieces, frames, width)."""
        raise NotImplementedError

    def _decode(self, states: torch.Tensor) -> list[torch.Tensor]:
        return []


def _frames(output: Any) -> torch.Tensor:
    """Some layers return their attention as well."""
    return output[0] if isinstance(output, tuple) else output


class Whisper(Network):
    tail = 0.5  # it was trained on audio that ends in silence, and its decoder errs more without any

    def _states(self, audio: torch.Tensor) -> Iterator[torch.Tensor]:
        encoder = self.model.encoder  # whose own forward pass insists on 30 s
        states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(self._log_mel(audio))))).mT
        states = states.contiguous() + encoder.embed_positions.weight[: states.shape[1]]
        for layer in encoder.layers:
            yield (states := _frames(layer(states, None)))

    def _log_mel(self, audio: torch.Tensor) -> torch.Tensor:
        window = torch.hann_window(self.features.n_fft, device=audio.device)
        spectra = torch.stft(audio, len(window), self.features.hop_length, window=window, return_complex=True)
        power = (spectra.real**2 + spectra.imag**2)[..., :-1]
        logs = (torch.as_tensor(self.features.mel_filters.T).to(power) @ power).clamp(min=1e-10).log10()
        return (torch.maximum(logs, logs.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4

    def _decode(self, states: torch.Tensor) -> list[torch.Tensor]:
        if not self.tokens:
            return []
        decoder, heard = self.model.decoder, self.model.encoder.layer_norm(states)
        start = torch.full((len(states), 1), self.model.config.decoder_start_token_id, device=states.device)
        state = decoder(input_ids=start, encoder_hidden_states=heard, use_cache=False).last_hidden_state[:, 0]
        return [state, (state @ decoder.embed_tokens.weight[self.tokens].T).log_softmax(dim=1)]


class Wav2Vec2(Network):
    def _scaled(self, piece: np.ndarray) -> np.ndarray:
        return (piece - piece.mean()) / np.sqrt(piece.var() + np.float32(1e-7)) if self.features.do_normalize else piece

    def _states(self, audio: torch.Tensor) -> Iterator[torch.Tensor]:
        outputs: list[Any] = []
        layers = self.model.encoder.layers
        hooks = [layer.register_forward_hook(lambda _, __, output: outputs.append(output)) for layer in layers]
        self.model(audio)
        for hook in hooks:
            hook.remove()
        return map(_frames, outputs)


class _OneDnnLinear(torch.nn.Module):
    """The same float32 product through oneDNN. torch's default, MKL, runs at half the speed on AMD processors."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight.detach().to_mkldnn()
        self.bias = None if linear.bias is None else linear.bias.detach().to_mkldnn()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return functional.linear(rows.contiguous().to_mkldnn(), self.weight, self.bias).to_dense()


def _use_onednn(module: torch.nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, torch.nn.Linear):
            setattr(module, name, _OneDnnLinear(child))
        _use_onednn(child)


@cache
def load(checkpoint: Checkpoint, layers: tuple[int, ...], decoder: bool, device: str) -> Network:
    """The network without the layers that these outputs do not need."""
    devices.get(device)  # which says so if there is no such GPU
    transformers.logging.set_verbosity_error()  # it would list the weights that are left out
    transformers.logging.disable_progress_bar()
    folder, safely = checkpoint.folder(), {"trust_remote_code": False, "local_files_only": True}
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        if config.model_type != WHISPER:
            config.num_hidden_layers = max(layers)
        elif not decoder:
            config.encoder_layers, config.decoder_layers = max(layers), 0
        features = transformers.AutoFeatureExtractor.from_pretrained(folder, **safely)
        model, report = transformers.AutoModel.from_pretrained(
            folder, config=config, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **safely
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise LidkitError(f"cannot load {checkpoint} from {folder}. Copy or download it again. ({cause})") from None
    unused = ("masked_spec_embed", "decoder.") if not decoder else ()
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise LidkitError(f"{checkpoint} has no weights for {some(missing, 2)}. Give a complete model.")

    model = model.to(device.removeprefix("torch-")).eval()
    if config.model_type != WHISPER:
        return Wav2Vec2(model, features, layers, [])
    if device == devices.CPU and torch.backends.mkldnn.is_available():
        _use_onednn(model)
    return Whisper(model, features, layers, checkpoint.language_tokens() if decoder else [])
