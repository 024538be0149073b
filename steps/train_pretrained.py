#!/usr/bin/env python3
"""Make front ends from a pretrained encoder. Its weights stay as they are, and OUT gets those that are used.

`--layers auto` first chooses the layer, by cross-validation over speakers. A sample of the training segments then
trains the poolings of its frames: OUT/final.json is their mean and deviation, OUT/deep their i-vector, and
OUT/supervector a linear classifier's scores. With Whisper's decoder, OUT/decoder and OUT/tokens are the front ends of
its state and of its own language scores.

Example:
    steps/train_pretrained.py --cuts exp/cuts/train openai/whisper-base data/sets/train exp/extractor/pretrained
"""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from lidkit import script
from lidkit.frontends import devices
from lidkit.frontends.kept import Kept
from lidkit.frontends.pretrained import network, training
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.encoder import LAYERS, Encoder
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.jobs.step import Step
from lidkit.recipe import sampling, shards
from lidkit.recipe.shards import AudioShare

log = logging.getLogger("lidkit")
CHOOSING_SEGMENTS = 500
WHOLE_SHARE = 0.2  # of the sample, so that it has frames from late in a piece too


def exported(step: Step, encoder: Encoder, name: str) -> Encoder:
    step.shared.append((folder := step.scratch / name, "*"))
    step.run(name, network.export, encoder.checkpoint, encoder.layers, encoder.decoder, folder, memory=encoder.memory())
    return replace(encoder, weights=folder)


def pool(encoder: Encoder, share: AudioShare, device: str) -> dict[str, training.Pooled]:
    return {name: training.pool(streams) for name, streams in share.first_pieces(encoder, device)}


def choose(encoder: Encoder, chosen: DataDir, parts: Iterable[dict[str, training.Pooled]]) -> int:
    heard = sampling.gather(parts, chosen)
    languages, speakers = ([table[name] for name in heard] for table in (chosen.utt2lang, chosen.utt2spk))
    return training.best_layer(encoder, list(heard.values()), languages, speakers)


def keep(kept: Kept, share: AudioShare, device: str) -> dict[str, Path]:
    return {name: file for name, piece in share.read_first(kept) if (file := kept.keep(piece, device))}


def train(encoder: Encoder, chosen: DataDir, parts: Iterable[dict[str, Path]], seed: int, out: Path) -> None:
    files = sampling.gather(parts, chosen)
    for name, front_end in training.fit(encoder, list(files.values()), [chosen.utt2lang[s] for s in files], seed):
        models.save((out if name == LAYERS else out / name) / models.FINAL, front_end, beside=out)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--layers", default="auto", help='such as 3, "3 4" or "3 decoder", counted from 1')
    parser.add_argument("--kept-frames", type=Path, help="a folder to leave the sample's frames in, for extraction")
    parser.add_argument("--seed", type=int, default=0, help="for the UBM")
    sampling.add_options(parser, segments=5000)
    parser.add_argument("encoder", help="a Hugging Face name, NAME@REVISION, or a folder")
    parser.add_argument("data", type=Path, help="a data directory with wav.scp and utt2lang")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    encoder = training.requested(Checkpoint.find(args.encoder), args.layers, sampling.rate(args))
    settings = {"encoder": encoder, "choose": args.layers == "auto", "seed": args.seed}
    (step, data, chosen), gpu = sampling.plan(args, settings, WHOLE_SHARE), devices.is_gpu(args.device)
    if step.is_current():
        return
    with step:
        log.info(f"using {encoder.checkpoint}")
        if args.layers == "auto":
            encoder, few = exported(step, encoder, "all_layers"), shards.sample(chosen, CHOOSING_SEGMENTS)
            tasks = [(encoder, share, args.device) for share in AudioShare.divide(step, data, few)]
            pooled = step.map("sample", pool, tasks, encoder.memory(), gpu)
            encoder = replace(encoder, layers=(step.run("choose", choose, encoder, few, pooled, memory=2e9),))
        encoder = exported(step, encoder, "network")
        kept = Kept(encoder, (args.kept_frames or step.scratch / "frames").resolve())
        step.shared.append((kept.folder, "[!.]*"))
        jobs = [(kept, share, args.device) for share in AudioShare.divide(step, data, chosen)]
        step.forget("frames")  # an interrupted run's files are used again, but only if they are still there
        files = step.map("frames", keep, jobs, encoder.memory(), gpu)
        memory = training.memory(encoder, len(chosen.utt2spk))
        step.run("train", train, encoder, chosen, files, args.seed, step.staged(), memory=memory)


if __name__ == "__main__":
    script.run(main)
