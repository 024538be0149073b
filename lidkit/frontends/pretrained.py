"""What --pretrained asks for: which of a network's layers to use, and which front ends to train on it."""

import logging

import numpy as np

from lidkit.errors import LidkitError
from lidkit.frontends.networks import DECODER
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.poolings.moments import moments, standardization
from lidkit.frontends.protocol import MAIN, Streams
from lidkit.frontends.registry import NETWORK_SOURCES, PRETRAINED, Design
from lidkit.frontends.sources.encoder import Encoder

log = logging.getLogger(__name__)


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


def front_ends(encoder: Encoder, further: dict[str, Design]) -> dict[str, Design]:
    """The preset's front ends that this encoder can serve, and those of the `further` ones that are on the network."""
    sources = NETWORK_SOURCES if encoder.decoder else NETWORK_SOURCES[:1]
    for name, design in further.items():
        if design.source in NETWORK_SOURCES and design.source not in sources:
            raise LidkitError(f"the front end {name} needs a Whisper's decoder. Name it among the layers.")
    return {name: design for name, design in (PRETRAINED | further).items() if design.source in sources}


def layer_moments(streams: Streams) -> np.ndarray:
    """What `best_layer` needs of one segment: each layer's moments in turn, and then any decoder's state."""
    decoded = streams[DECODER].values[0] if DECODER in streams else np.empty(0)
    return np.hstack([moments(streams[MAIN], normalised=True), decoded]).astype(np.float64)


def best_layer(encoder: Encoder, vectors: np.ndarray, languages: list[str], speakers: list[str]) -> int:
    """The layer on which a Gaussian classifier does best with new speakers, given each segment's `layer_moments`.

    Each is judged together with the decoder, if there is one: the last layers mostly repeat what that knows.
    """
    from lidkit.backends.base import cross_validate
    from lidkit.backends.layers import Layer, Sum
    from lidkit.backends.linear import GaussianClassifier

    count, width = len(encoder.layers), 2 * encoder.checkpoint.shape()[1]

    def fit(vectors: np.ndarray, labels: np.ndarray) -> list[Layer]:
        def on(place: int) -> Layer:
            columns = slice(place * width, (place + 1) * width)
            scorer = GaussianClassifier(shrinkage=0.5).fit(vectors[:, columns], labels).scorer_
            return lambda held: scorer(held[:, columns])

        decoded = [on(count)] if encoder.decoder else []
        return [Sum([on(place), *decoded]) for place in range(count)]

    centre, spread = standardization(vectors)
    data = [(vectors - centre) / spread, *(np.unique(names, return_inverse=True)[1] for names in (languages, speakers))]
    layer = int(cross_validate(encoder.layers, fit, data, folds=5, limit=len(vectors)))
    decoder = ", and the decoder is used too" if encoder.decoder else ""
    log.info(f"chose layer {layer} of {count} by cross-validation over {len(set(speakers))} training speakers{decoder}")
    return layer
