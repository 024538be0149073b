"""Whisper's own language scores as a model, for use before anything is trained."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lidkit.backends.fusion import KNEES, Fusion
from lidkit.backends.layers import Affine
from lidkit.backends.trained import Backend
from lidkit.errors import LidkitError
from lidkit.frontends.networks import TOKENS
from lidkit.frontends.networks.checkpoint import CONFIG, Checkpoint
from lidkit.frontends.poolings.moments import Moments
from lidkit.frontends.protocol import FrontEnd
from lidkit.frontends.sources.encoder import Encoder
from lidkit.io import models
from lidkit.model import FinalFusion, Model, System

RATE = 16000
CODES = {"iw": "he", "jw": "jv"}  # Whisper's, and today's
# The calibration, which benchmarks/untrained.py fitted on training clips of two corpora.
WEIGHTS = (0.34, 0.9, 0.62)  # of the fusion's curves, which grow with the seconds of speech
LONGEST = 15.0
PRIOR_POWER = 0.52  # its tokens are in order of training data, and it favours each by about that rank to this power


def names_whisper(name: str) -> bool:
    """Whether this is a checkpoint's folder, or a name on the hub.

    A slip in a local path must not go to the network, so any but the makers' names need a revision: OWNER/NAME@main.
    """
    if Path(name).exists():
        return Path(name, CONFIG).is_file() and not Path(name, models.MODEL).exists()
    return bool(re.fullmatch(r"openai/whisper[\w.-]*|\w[\w.-]*/[\w.-]+@[\w.-]+", name))


def whisper_model(name: str) -> Model:
    checkpoint = Checkpoint.find(name)
    if not (codes := [CODES.get(code, code) for code in checkpoint.languages()]):
        raise LidkitError(
            f"{name} names no languages. Give a multilingual Whisper, such as openai/whisper-base, "
            f"or train on it with run.sh --pretrained {name}."
        )
    encoder = Encoder(checkpoint, (), True, RATE)
    front_end = FrontEnd(replace(encoder, weights=encoder.cached()), Moments.raw(len(codes)), TOKENS)
    levelling = Affine(None, PRIOR_POWER * np.log(np.arange(1, len(codes) + 1)))
    system = System(TOKENS, TOKENS, Backend(codes, [levelling], [0.0]))
    fusion = Fusion(np.array([WEIGHTS]), np.array(KNEES), np.zeros(len(codes)), LONGEST)
    return Model([TOKENS], [front_end], [system], FinalFusion(codes, fusion, None))
