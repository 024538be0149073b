"""Choosing an encoder's layer, and fitting the poolings of its streams. The network's weights stay as they are."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError
from lidkit.frontends import kept
from lidkit.frontends.ivector.pooling import IVector
from lidkit.frontends.ivector.supervector import SupervectorScores
from lidkit.frontends.moments import MIN_DEVIATION, Moments, moments
from lidkit.frontends.pretrained import deep
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.encoder import LAYERS, TOKENS, Encoder
from lidkit.frontends.projected import Projected
from lidkit.frontends.protocol import FrontEnd, Streams

log = logging.getLogger(__name__)
DEEP, SUPERVECTOR = "deep", "supervector"  # two more front ends on the layers' stream
Pooled = dict[str, np.ndarray]  # each stream's moments, for one segment


def requested(checkpoint: Checkpoint, layers: str, rate: int) -> Encoder:
    """The encoder that --layers asks for. For `auto`, it has all that there is to choose from."""
    depth, has_decoder = checkpoint.shape()[0], bool(checkpoint.languages())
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


def fit(encoder: Encoder, files: Sequence[Path], languages: list[str], seed: int) -> Iterator[tuple[str, FrontEnd]]:
    """Each front end with its name, from the files that keep a sample's streams. One file is in memory at a time."""

    def frames() -> Iterator[np.ndarray]:
        return (kept.read(file)[LAYERS].values for file in files)

    pooled = [pool(kept.read(file)) for file in files]
    for name in encoder.streams:
        rows = np.array([segment[name] for segment in pooled], np.float64)
        standardised = Moments(*_standard(rows), deviation=name == LAYERS, normalised=True)
        # The tokens' scores stay log-probabilities, which is what their back end reads.
        yield name, FrontEnd(encoder, Moments.unchanged(rows.shape[1]) if name == TOKENS else standardised, name)

    projection, mixture = deep.fit_ubm(frames(), len(files), _width(encoder), seed)
    statistics = deep.statistics_of(frames(), len(files), projection, mixture)
    scores = SupervectorScores.fit(mixture, statistics, np.unique(languages, return_inverse=True)[1])
    yield SUPERVECTOR, FrontEnd(encoder, Projected(projection, scores), LAYERS)
    yield DEEP, FrontEnd(encoder, Projected(projection, IVector(mixture, deep.fit_variability(statistics))), LAYERS)


def memory(encoder: Encoder, segments: int) -> float:
    """The bytes that `fit` takes: a few copies of the UBM's frames, or of the statistics and their products."""
    width = _width(encoder)
    return 5e8 + 16 * max(deep.UBM_FRAMES * width, segments * (deep.GAUSSIANS * deep.features_for(width) + segments))


def _width(encoder: Encoder) -> int:
    return len(encoder.layers) * encoder.checkpoint.shape()[1]


def _standard(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows.mean(axis=0), np.maximum(rows.std(axis=0), MIN_DEVIATION)


def best_layer(encoder: Encoder, sample: list[Pooled], languages: list[str], speakers: list[str]) -> int:
    """The layer on whose moments a Gaussian classifier does best with new speakers.

    Each is judged together with the decoder, if there is one: the last layers mostly repeat what that knows.
    """
    from lidkit.backends.base import cross_validate
    from lidkit.backends.layers import Layer
    from lidkit.backends.linear import GaussianClassifier

    vectors = np.array([np.hstack([segment[name] for name in encoder.streams[:2]]) for segment in sample], np.float64)
    centre, spread = _standard(vectors)
    count = len(encoder.layers)
    width = len(sample[0][LAYERS]) // count

    def fit(vectors: np.ndarray, labels: np.ndarray) -> list[Layer]:
        def on(place: int) -> Layer:
            columns = slice(place * width, (place + 1) * width)
            scorer = GaussianClassifier(shrinkage=0.5).fit(vectors[:, columns], labels).scorer_
            return lambda held: scorer(held[:, columns])

        def with_decoder(scorer: Layer) -> Layer:
            return lambda held: scorer(held) + (decoded(held) if decoded else 0)

        decoded = on(count) if encoder.decoder else None
        return [with_decoder(on(place)) for place in range(count)]

    data = [(vectors - centre) / spread, *(np.unique(names, return_inverse=True)[1] for names in (languages, speakers))]
    layer = int(cross_validate(encoder.layers, fit, data, folds=5, limit=len(vectors)))
    log.info(
        f"chose layer {layer} of {count} by cross-validation over {len(set(speakers))} training speakers"
        + ", and the decoder is used too" * encoder.decoder
    )
    return layer
