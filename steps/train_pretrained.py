#!/usr/bin/env python3
"""Make front ends from a pretrained encoder. Its weights stay as they are.

A sample of the training segments gives each dimension's mean and deviation, and with `--layers auto` chooses the
layer by cross-validation over speakers. OUT/final.json is the front end of the layers. With Whisper's decoder,
OUT/decoder and OUT/tokens hold those of its state and of its own language scores.

Example:
    steps/train_pretrained.py --cuts exp/cuts/train openai/whisper-base data/sets/train exp/extractor/pretrained
"""

import logging
from collections.abc import Iterable
from pathlib import Path

from lidkit import script
from lidkit.frontends import devices
from lidkit.frontends.pretrained import training
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.encoder import LAYERS, Encoder
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.recipe import sampling
from lidkit.recipe.shares import AudioShare

log = logging.getLogger("lidkit")
Sample = dict[str, training.Pooled]


def listen(encoder: Encoder, share: AudioShare, device: str) -> Sample:
    return {name: training.pool(streams) for name, streams in share.first_pieces(encoder, device)}


def train(encoder: Encoder, choose: bool, chosen: DataDir, shares: Iterable[Sample], out: Path) -> None:
    heard = sampling.gather(shares, chosen)
    languages, speakers = ([table[name] for name in heard] for table in (chosen.utt2lang, chosen.utt2spk))
    for front_end in training.fit(encoder, choose, list(heard.values()), languages, speakers):
        models.save((out if front_end.stream == LAYERS else out / front_end.stream) / models.FINAL, front_end)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--layers", default="auto", help='such as 3, "3 4" or "3 decoder", counted from 1')
    sampling.add_options(parser, segments=500)
    parser.add_argument("encoder", help="a Hugging Face name, NAME@REVISION, or a folder")
    parser.add_argument("data", type=Path, help="a data directory with wav.scp and utt2lang")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    encoder, choose = (
        training.requested(Checkpoint.find(args.encoder), args.layers, sampling.rate(args)),
        args.layers == "auto",
    )
    step, data, chosen = sampling.plan(args, {"encoder": encoder, "choose": choose})
    if not step.is_current():
        with step:
            log.info(f"using {encoder.checkpoint}")
            tasks = [(encoder, share, args.device) for share in AudioShare.divide(step, data, chosen)]
            heard = step.map("sample", listen, tasks, encoder.memory(), devices.is_gpu(args.device))
            step.run("train", train, encoder, choose, chosen, heard, step.staged(), memory=2e9)


if __name__ == "__main__":
    script.run(main)
