#!/usr/bin/env python3
"""Train the tiny model of the current format that tests/stored keeps, on synthetic speech.

Run this once when the format's number rises. Older folders are never made again: they show that this release
still opens what earlier ones wrote, and scores it alike.

    . ./path.sh && tests/make_stored_model.py
"""

import dataclasses
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import lidkit
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.poolings.moments import Moments
from lidkit.frontends.protocol import FrontEnd
from lidkit.frontends.sources.encoder import LAYERS, Encoder
from lidkit.io import models
from lidkit.io.tables import read_table

ROOT = Path(__file__).resolve().parent.parent
OPTIONS = ["--windows", "10 20", "--num-gauss", "8", "--ivector-dim", "5", "--exemplars", "2", "--augment", "false"]
OPTIONS += ["--final-systems", "w10_gaussian w20_cosine w20_exemplar_gaussian", "--stop-stage", "7"]
DEMO = ["--languages", "english german thai", "--voices", "24", "--seconds", "6", "8"]


def main():
    folder = ROOT / "tests/stored" / f"format{models.FORMAT}"
    with tempfile.TemporaryDirectory() as work:
        subprocess.run([ROOT / "run.sh", "--work", work, *OPTIONS, "--", *DEMO], check=True)
        recogniser = lidkit.load(Path(work, "exp/model"))
        samples, rate = soundfile.read(max(read_table(Path(work, "data/sets/test/wav.scp")).values()))
    models.save(folder / models.MODEL, recogniser.model)
    soundfile.write(folder / "clip.wav", samples[: 3 * rate], rate, "ULAW")
    answer = recogniser.identify(folder / "clip.wav", open_set=True, gate=False)
    (folder / "expected.json").write_text(json.dumps(dataclasses.asdict(answer), indent=1) + "\n")

    # A network is too large to keep, so its front end is stored alone, and names one that is never loaded.
    encoder = Encoder(Checkpoint("/no/network", "0"), layers=(1,), decoder=True, sample_rate=8000)
    pooling = Moments(np.array([1.0, 2]), np.array([2.0, 4]), normalised=True)
    models.save(folder / "pretrained.json", FrontEnd(encoder, pooling, LAYERS))


if __name__ == "__main__":
    main()
