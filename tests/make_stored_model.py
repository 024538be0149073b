#!/usr/bin/env python3
"""Train the tiny models of the current format that tests/stored keeps, on synthetic speech and random networks.

Run this once when the format's number rises. It makes only the kinds that are missing, with the lidkit that Python
finds. Older folders are never made again: they show that this release still opens what earlier ones wrote, and scores
it alike. That of format 1 on Whisper holds no weights, and names openai/whisper-tiny; its answer is that of the
release of format 2.

    . ./path.sh && tests/make_stored_model.py
"""

import json
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from tiny_networks import make_networks

import lidkit
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter
from lidkit.io.tables import read_table

STORED = Path(__file__).resolve().parent / "stored"
RUN = Path(lidkit.__file__).parents[1] / "run.sh"
SMALL = "--num-gauss 8 --ivector-dim 5 --exemplars 2 --augment false --targets 'english german thai' --stop-stage 7"
DEMO = "--languages 'english german thai farsi' --voices 24 --seconds 6 8"
KINDS = {
    "": "--windows '10 20' --final-systems 'w10_gaussian w20_cosine w20_exemplar_gaussian'",
    "-whisper": "--pretrained whisper --pretrained-layers '1 2 decoder' --front-ends 'mfcc:moments mfcc:ivector' "
    "--final-systems 'pretrained_gaussian deep_plda supervector_mapping decoder_logistic tokens_mapping "
    "mfcc-moments_cosine mfcc-ivector_cosine'",
    "-wav2vec2": "--pretrained wav2vec2 --pretrained-layers 1 --front-ends '' --final-systems deep_gaussian",
    "-vectors": "--pretrained '' --windows '' --vectors x=x.ark --final-systems x_gaussian",
}


def store(model, folder, work):
    """The model without the paths of its work folder, and its answer for the clip that all formats share."""
    shutil.copytree(model, folder, ignore=shutil.ignore_patterns(".*", "step.json", "log", "notes"))
    document = json.loads((folder / models.MODEL).read_text().replace(str(work), "/no"))
    document["checksum"] = models._checksum(document["content"])
    (folder / models.MODEL).write_text(json.dumps(document) + "\n")
    if folder.name.endswith("-vectors"):
        from lidkit.model import Model

        scores = models.load(folder / models.MODEL, Model).score_vectors({"x": (np.eye(4)[:1], np.full(1, 10.0))})
        expected = {"scores": scores[0][0].tolist()}
    else:
        answer = lidkit.load(folder).identify(STORED / "format2/clip.wav", open_set=True, gate=False)
        expected = {"posteriors": answer.posteriors, "speech_seconds": answer.speech_seconds}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


def main(work):
    make_networks(work)
    generator, folder = np.random.default_rng(0), STORED / f"format{models.FORMAT}"
    for kind, options in KINDS.items():
        if kind == "-vectors":
            with ArchiveWriter(work / "x.ark") as writer:
                for table in sorted(work.glob("data/demo/*/utt2lang")):
                    for name, language in read_table(table).items():
                        writer.write(name, generator.normal(size=4) + 3 * np.eye(4)["egtf".index(language[0])])
        subprocess.run([RUN, "--work", work, *shlex.split(f"{SMALL} {options} -- {DEMO}")], cwd=work, check=True)
        if not Path(f"{folder}{kind}").exists():
            store(work / "exp/model", Path(f"{folder}{kind}"), work)
        if not kind and not Path(f"{folder}-adapted").exists():  # it learns Farsi
            subprocess.run(["lidkit", "adapt", "exp/model", "data/sets/test", "adapted"], cwd=work, check=True)
            store(work / "adapted", Path(f"{folder}-adapted"), work)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary).resolve())
