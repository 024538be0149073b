#!/usr/bin/env python3
"""Make front ends from a pretrained encoder. Its weights stay as they are.

A sample of the training segments gives each dimension's mean and deviation, and with `--layers auto` chooses the
layer by cross-validation over speakers. OUT/final.json is the front end of the layers. With Whisper's decoder,
OUT/decoder and OUT/tokens hold those of its state and of its own language scores.

Example:
    steps/train_pretrained.py --cuts exp/cuts/train openai/whisper-base data/sets/train exp/extractor/pretrained
"""

import dataclasses
import logging
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.front_end import (
    DECODER,
    LAYERS,
    PIECE,
    Encoder,
    Pretrained,
    embeddings,
    front_end_file,
)
from lidkit.io import models
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, duration_of, table_files
from lidkit.jobs.step import Step, add_job_options
from lidkit.recipe import utterances
from lidkit.recipe.segments import Share, divide, worth_encoding

log = logging.getLogger("lidkit")
SAMPLE, MIN_PER_LANGUAGE = 500, 20  # segments


def requested(checkpoint: Checkpoint, layers: str, rate: int) -> Encoder:
    """The encoder that --layers asks for. For `auto`, it has all that there is to choose from."""
    (depth, width), tokens = checkpoint.shape(), len(checkpoint.language_tokens())
    if layers == "auto":
        return Encoder(checkpoint, tuple(range(1, depth + 1)), tokens > 0, rate, width, tokens)
    words = set(layers.replace(",", " ").split())
    numbers = words - {"decoder"}
    if not numbers or not all(word.isdecimal() and 1 <= int(word) <= depth for word in numbers):
        raise LidkitError(f"the layers of {checkpoint.name} are 1 to {depth}. Name some, or auto; not {layers!r}.")
    if "decoder" in words and not tokens:
        raise LidkitError(f"{checkpoint.name} has no decoder that names languages. Leave it out of the layers.")
    return Encoder(checkpoint, tuple(sorted(set(map(int, numbers)))), "decoder" in words, rate, width, tokens)


def sample(segments: DataDir) -> DataDir:
    """As many segments of each language, short cuts first: they cost least, and tell layers apart best."""
    conditions, by_language = segments.extra.get("utt2condition", {}), defaultdict(list)
    for name in sorted(
        segments.utt2spk,
        key=lambda name: (duration_of(conditions.get(name, WHOLE)) or np.inf, zlib.crc32(name.encode())),
    ):
        by_language[segments.utt2lang[name]].append(name)
    count = max(SAMPLE // len(by_language), MIN_PER_LANGUAGE)
    return segments.subset(name for names in by_language.values() for name in names[:count])


def summarize(encoder: Encoder, share: Share, device: str) -> dict[str, np.ndarray]:
    rate = encoder.sample_rate
    return dict(encoder.summarize(((name, samples[: PIECE * rate]) for name, samples in share.read(rate)), device))


def best_layer(encoder: Encoder, vectors: np.ndarray, languages: list[str], speakers: list[str]) -> int:
    """Of standardised embeddings (segments, D), the layer where a Gaussian classifier does best on new speakers.

    Each is judged together with the decoder, if there is one: the last layers mostly repeat what that knows.
    """
    from lidkit.backends.base import cross_validate
    from lidkit.backends.layers import Layer
    from lidkit.backends.linear import GaussianClassifier

    def fit(vectors: np.ndarray, labels: np.ndarray) -> list[Layer]:
        def on(columns: slice) -> Layer:
            scorer = GaussianClassifier(shrinkage=0.5).fit(vectors[:, columns], labels).scorer_
            return lambda held: scorer(held[:, columns])

        def with_decoder(scorer: Layer) -> Layer:
            return lambda held: scorer(held) + (decoder(held) if decoder else 0)

        decoder = on(encoder.parts()[DECODER]) if encoder.decoder else None
        return [with_decoder(on(encoder.columns(layer))) for layer in encoder.layers]

    data = [vectors, *(np.unique(names, return_inverse=True)[1] for names in (languages, speakers))]
    return int(cross_validate(encoder.layers, fit, data, folds=5, limit=len(vectors)))


def train(encoder: Encoder, choose: bool, chosen: DataDir, shares: Iterable[dict[str, np.ndarray]], out: Path) -> None:
    heard = dict(sorted((name, summary) for share in shares for name, summary in share.items() if summary[0]))
    languages, speakers = ([table[name] for name in heard] for table in (chosen.utt2lang, chosen.utt2spk))
    if len(set(languages)) < 2:
        raise LidkitError("the training data needs readable speech in two languages or more. Check its wav.scp.")
    vectors = embeddings(np.array(list(heard.values())))[0]
    mean, deviation, parts = vectors.mean(axis=0), np.maximum(vectors.std(axis=0), 1e-4), encoder.parts()
    if choose:
        layer = best_layer(encoder, (vectors - mean) / deviation, languages, speakers)
        log.info(
            f"chose layer {layer} of {len(encoder.layers)} by cross-validation over {len(set(speakers))} training "
            f"speakers{', and the decoder is used too' * encoder.decoder}"
        )
        parts[LAYERS] = encoder.columns(layer)
        encoder = dataclasses.replace(encoder, layers=(layer,))
    for part, columns in parts.items():
        models.save(front_end_file(out, part), Pretrained.of(encoder, part, mean[columns], deviation[columns]))


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--layers", default="auto", help='such as 3, "3 4" or "3 decoder", counted from 1')
    parser.add_argument("--sample-rate", type=script.size, default=8000, help="in Hz; it limits the band")
    parser.add_argument("--cuts", type=Path, help="the segments to sample (default: the whole utterances)")
    parser.add_argument("--targets", type=Path, help="a list of the languages to tell apart (default: all)")
    add_job_options(parser)
    devices.add_option(parser)
    parser.add_argument("encoder", help="a Hugging Face name, NAME@REVISION, or a folder")
    parser.add_argument("data", type=Path, help="a data directory with wav.scp and utt2lang")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    data, choose = DataDir.read(args.data), args.layers == "auto"
    encoder = requested(Checkpoint.find(args.encoder), args.layers, args.sample_rate or 8000)
    chosen = sample(worth_encoding(args.cuts or args.data, args.targets))
    settings = {"encoder": encoder, "choose": choose, "audio": utterances.audio_digest(data)}
    inputs = [*table_files(args.data), *table_files(args.cuts or args.data), *filter(None, [args.targets])]
    step = Step(args.out, settings, inputs, args.cmd, args.nj)
    if step.is_current():
        return

    with step:
        log.info(f"using {encoder.checkpoint}")
        tasks = [(encoder, share, args.device) for share in divide(step, data, chosen)]
        summaries = step.map("sample", summarize, tasks, encoder.checkpoint.memory(), devices.is_gpu(args.device))
        step.run("train", train, encoder, choose, chosen, summaries, step.staged(), memory=2e9)


if __name__ == "__main__":
    script.run(main)
