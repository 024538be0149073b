"""Whisper's own language detection, as transformers ships it: the peer that the benchmarks compare with."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from lidkit.features.resample import resample


class Detector:
    """`languages` are Whisper's codes, such as de and en. It hears the first 30 s, padded to 30 s, in float32."""

    def __init__(self, name: str, languages: Sequence[str]) -> None:
        self.features = WhisperFeatureExtractor.from_pretrained(name)
        self.model = WhisperForConditionalGeneration.from_pretrained(name).float().eval()
        self.tokens = [self.model.generation_config.lang_to_id[f"<|{language}|>"] for language in languages]

    @torch.inference_mode()
    def __call__(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """(samples,) on the 16-bit scale -> (languages,) log-probabilities."""
        wanted = self.features.sampling_rate
        audio = resample(samples, rate, wanted) / 32768
        spectra = self.features(audio, sampling_rate=wanted, return_tensors="pt").input_features
        start = torch.tensor([[self.model.generation_config.decoder_start_token_id]])
        logits = self.model(input_features=spectra, decoder_input_ids=start, use_cache=False).logits
        return logits[0, 0, self.tokens].log_softmax(0).numpy()
