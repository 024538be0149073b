"""Choosing an encoder's layer, and fitting the poolings of its streams. The network's weights stay as they are."""

import dataclasses
import logging

import numpy as np

from lidkit.errors import LidkitError
from lidkit.frontends.moments import MIN_DEVIATION, Moments, moments
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.encoder import DECODER, LAYERS, TOKENS, Encoder
from lidkit.frontends.protocol import FrontEnd, Streams

log = logging.getLogger(__name__)
Pooled = dict[str, np.ndarray]  # each stream's moments, for one segment or as (segments, R) for many


def requested(checkpoint: Checkpoint, layers: str, rate: int) -> Encoder:
    """The encoder that --layers asks for. For `auto`, it has all that there is to choose from."""
    depth, has_decoder = checkpoint.shape()[0], bool(checkpoint.language_tokens())
    if layers == "auto":
        return Encoder(checkpoint, tuple(range(1, depth + 1)), has_decoder, rate)
    words = set(layers.replace(",", " ").split())
    numbers = words - {"decoder"}
    if not numbers or not all(word.isdecimal() and 1 <= int(word) <= depth for word in numbers):
        raise LidkitError(f"the layers of {checkpoint.name} are 1 to {depth}. Name some, or auto; not {layers!r}.")
    if "decoder" in words and not has_decoder:
        raise LidkitError(f"{checkpoint.name} has no decoder that names languages. Leave it out of the layers.")
    return Encoder(checkpoint, tuple(sorted(set(map(int, numbers)))), "decoder" in words, rate)


def pool(streams: Streams) -> Pooled:
    return {name: moments(frames.values, name == LAYERS, normalised=True) for name, frames in streams.items()}


def fit(
    encoder: Encoder, choose: bool, sample: list[Pooled], languages: list[str], speakers: list[str]
) -> list[FrontEnd]:
    """A front end for each stream. With `choose`, only the best of the encoder's layers is kept."""
    pooled = {name: np.array([segment[name] for segment in sample], np.float64) for name in encoder.streams}
    if choose:
        layers = np.hsplit(pooled[LAYERS], len(encoder.layers))
        best = _best_layer(layers, pooled.get(DECODER), languages, speakers)
        log.info(
            f"chose layer {encoder.layers[best]} of {len(layers)} by cross-validation over {len(set(speakers))} "
            f"training speakers{', and the decoder is used too' * encoder.decoder}"
        )
        encoder, pooled[LAYERS] = dataclasses.replace(encoder, layers=(encoder.layers[best],)), layers[best]
    poolings = {name: Moments(*_standard(rows), name == LAYERS, normalised=True) for name, rows in pooled.items()}
    if encoder.decoder:  # its language scores stay log-probabilities, which is what their back end reads
        poolings[TOKENS] = Moments.unchanged(poolings[TOKENS].size)
    return [FrontEnd(encoder, pooling, name) for name, pooling in poolings.items()]


def _standard(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows.mean(axis=0), np.maximum(rows.std(axis=0), MIN_DEVIATION)


def _best_layer(layers: list[np.ndarray], decoder: np.ndarray | None, languages: list[str], speakers: list[str]) -> int:
    """Of each layer's (segments, R), the place of that where a Gaussian classifier does best on new speakers.

    Each is judged together with the decoder, if there is one: the last layers mostly repeat what that knows.
    """
    from lidkit.backends.base import cross_validate
    from lidkit.backends.layers import Layer
    from lidkit.backends.linear import GaussianClassifier

    vectors = np.hstack(layers if decoder is None else [*layers, decoder])
    centre, spread = _standard(vectors)
    width = layers[0].shape[1]

    def fit(vectors: np.ndarray, labels: np.ndarray) -> list[Layer]:
        def on(place: int) -> Layer:
            columns = slice(place * width, (place + 1) * width)
            scorer = GaussianClassifier(shrinkage=0.5).fit(vectors[:, columns], labels).scorer_
            return lambda held: scorer(held[:, columns])

        def with_decoder(scorer: Layer) -> Layer:
            return lambda held: scorer(held) + (decoded(held) if decoded else 0)

        decoded = None if decoder is None else on(len(layers))
        return [with_decoder(on(place)) for place in range(len(layers))]

    data = [(vectors - centre) / spread, *(np.unique(names, return_inverse=True)[1] for names in (languages, speakers))]
    return int(cross_validate(range(len(layers)), fit, data, folds=5, limit=len(vectors)))
