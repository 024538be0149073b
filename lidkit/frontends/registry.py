"""The sources and poolings that `run.sh --front-ends SOURCE:POOLING` can join. Each is imported when it is used."""

from typing import NamedTuple

from lidkit.errors import LidkitError

# Each is called with the sample rate, and gives a Source.
SOURCES = {
    "mfcc": "lidkit.frontends.sources.cepstra:plain",
}
# The network of --pretrained is three more: its layers' frames, its decoder's state, and its scores of languages.
NETWORK_SOURCES = ("encoder", "decoder", "tokens")

# Each is called with a Sample and a seed, and gives a Pooling.
POOLINGS = {
    "moments": "lidkit.frontends.poolings.moments:Moments.fit",
    "mean": "lidkit.frontends.poolings.moments:Moments.fit_mean",
    "raw": "lidkit.frontends.poolings.moments:Moments.fit_raw",
    "ivector": "lidkit.frontends.poolings.mixture:IVector.fit",
    "supervector": "lidkit.frontends.poolings.mixture:SupervectorScores.fit",
}


class Design(NamedTuple):
    """A front end to train."""

    source: str
    pooling: str
    backend: str = ""  # the one that it takes in place of --final-backends
    fused: bool = True  # whether it goes into `final`, or is only compared


# What --pretrained trains, as far as the network has those sources.
PRETRAINED = {
    "pretrained": Design("encoder", "moments", "gaussian", fused=False),
    "deep": Design("encoder", "ivector"),
    "supervector": Design("encoder", "supervector", "mapping"),
    "decoder": Design("decoder", "mean"),
    "tokens": Design("tokens", "raw", "mapping"),
}


def designs(text: str) -> dict[str, Design]:
    """The front ends that words such as mfcc:moments ask for, under names such as mfcc-moments."""
    found = {}
    for word in text.replace(",", " ").split():
        source, _, pooling = word.partition(":")
        if source not in (*SOURCES, *NETWORK_SOURCES) or pooling not in POOLINGS:
            raise LidkitError(
                f"--front-ends takes SOURCE:POOLING, not {word!r}. The sources are {' '.join(SOURCES)} and, with "
                f"--pretrained, {' '.join(NETWORK_SOURCES)}. The poolings are {' '.join(POOLINGS)}."
            )
        found[f"{source}-{pooling}"] = Design(source, pooling)
    return found
