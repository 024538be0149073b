#!/usr/bin/env python3
"""Make front ends from a pretrained encoder. Its weights stay as they are, and OUT gets those that are used.

`--layers auto` first chooses the layer, by cross-validation over speakers. A sample of the training segments then
trains the front ends that lidkit/frontends/registry.py lists as PRETRAINED, and any of --front-ends that are on the
network. The first is OUT/final.json, and each of the others has a folder of its name in OUT.

Example:
    steps/train_pretrained.py --cuts exp/cuts/train openai/whisper-base data/sets/train exp/extractor/pretrained
"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.data import cuts
from lidkit.frontends import pretrained, registry
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.poolings.mixture import network_bytes
from lidkit.frontends.sources.encoder import Encoder
from lidkit.jobs.step import Step
from lidkit.recipe import sampling
from lidkit.recipe.shards import Shard

log = logging.getLogger("lidkit")
CHOOSING_SEGMENTS = 500


def export(encoder: Encoder, folder: Path) -> Encoder:
    encoder.export(folder)
    return replace(encoder, weights=folder)


def exported(step: Step, encoder: Encoder, name: str) -> Encoder:
    step.shared.append((step.scratch / name, "*"))
    return step.run(name, export, encoder, step.scratch / name, memory=encoder.memory())


def pool(encoder: Encoder, shard: Shard, device: str, _: Path) -> dict[str, np.ndarray]:
    return {
        name: pretrained.layer_moments(streams) for name, streams, _ in sampling.first_pieces(encoder, shard, device)
    }


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--layers", default="auto", help='such as 3, "3 4" or "3 decoder", counted from 1')
    parser.add_argument("--front-ends", default="", help='further ones, such as "encoder:mean"')
    sampling.add_options(parser)
    parser.add_argument("encoder", help="a Hugging Face name, NAME@REVISION, or a folder")
    parser.add_argument("data", type=Path, help="a data directory with wav.scp and utt2lang")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    encoder = pretrained.requested(Checkpoint.find(args.encoder), args.layers, args.sample_rate or 8000)
    designs = pretrained.front_ends(encoder, registry.designs(args.front_ends))
    work = sampling.Sampling.of(args, {"encoder": encoder, "choose": args.layers == "auto", "front_ends": designs})
    if work.step.is_current():
        return
    with work.step as step:
        log.info(f"using {encoder.checkpoint}")
        if args.layers == "auto":
            few = cuts.sample(work.segments, CHOOSING_SEGMENTS)
            pooled = work.map("sample", pool, exported(step, encoder, "all_layers"), few)
            labels = ([table[name] for name in pooled] for table in (few.utt2lang, few.utt2spk))
            layer = step.run(
                "choose", pretrained.best_layer, encoder, np.array([*pooled.values()]), *labels, memory=2e9
            )
            encoder = replace(encoder, layers=(layer,))
        width = len(encoder.layers) * encoder.checkpoint.shape()[1]
        work.train(exported(step, encoder, "network"), designs, network_bytes(width, len(work.segments.utt2spk)))


if __name__ == "__main__":
    script.run(main)
