#!/usr/bin/env python3
"""Compare poolings of whisper-base's frames, and their fusions, by cross-validation over a run's training speakers.

WORK is a work folder that has been through stage 4 with the window w20; its test set is not read. Whole utterances and
3 s cuts are encoded once, into CACHE. Everything is then trained afresh in each of four folds. It prints Cavg in per
cent and Cllr in bits, after one calibration of the pooled scores.

Example:
    benchmarks/deep_ivectors.py --layer 3 --other-layer 6 vox cache/vox
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np

from lidkit import script
from lidkit.backends.base import numbered
from lidkit.backends.exemplar import ExemplarClassifier
from lidkit.backends.fusion import cross_entropy, fit_regularized
from lidkit.backends.linear import GaussianClassifier, MappingClassifier
from lidkit.data.split import speaker_folds
from lidkit.evaluation.metrics import detection_llrs
from lidkit.frontends.ivector.trainer import Trainer
from lidkit.frontends.networks.checkpoint import Checkpoint
from lidkit.frontends.poolings import mixture, projection
from lidkit.frontends.protocol import MAIN, Frames, FrontEnd, Sample, Source, Streams, sufficient_statistics
from lidkit.frontends.registry import POOLINGS, PRETRAINED
from lidkit.frontends.sources.encoder import Encoder
from lidkit.frontends.statistics import span
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import cuts_of
from lidkit.recipe.shards import Shard, choose_segments
from lidkit.recipe.vector_dirs import gather

CACHED_LAYERS, WIDTH, SETS = (3, 4, 5, 6), 512, ("train", "dev")
EXTRACTORS: dict[str, AbstractContextManager] = {
    "deep": nullcontext(),
    "deep200": patch.object(mixture, "NETWORK_RANK", 200),
    "deep_no_em": patch.object(Trainer, "iterate", lambda _, model, batches: (model, [])),
}
FUSIONS = [
    "deep supervector",
    "deep200 supervector",
    "deep_no_em supervector",
    "deep deep_exemplar supervector",
    "deep deep_exemplar supervector pretrained",
    "deep deep_exemplar supervector w20",
    "deep deep_exemplar supervector other_layer",
    "pretrained decoder tokens w20",
    "deep deep_exemplar supervector tokens",
    "deep deep_exemplar supervector tokens decoder",
    "deep deep_exemplar supervector tokens decoder decoder_exemplar",
    "deep deep_exemplar supervector tokens decoder decoder_exemplar w20",
    "deep deep_exemplar supervector tokens decoder decoder_exemplar other_layer",
]


def encode(work: Path, folder: Path) -> None:
    """Each layer's frames go to one file of float16, and a row about each segment and its pieces to rows.pk."""
    encoder, end = Encoder(Checkpoint.find("openai/whisper-base"), CACHED_LAYERS, True, 8000), 0
    rows: list[dict[str, Any]] = []
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        files = [stack.enter_context((folder / f"layer{layer}").open("wb")) for layer in CACHED_LAYERS]
        for part in SETS:
            segments = choose_segments(work / "exp/cuts" / part, work / "data/sets/targets", "all 3s")
            cuts = cuts_of(segments)
            data = DataDir.read(work / "exp/mfcc" / part).subset(cut.utterance for cut in cuts.values())
            for speech, listed in Shard(data, cuts).read(8000):
                for name, cut in listed.items():
                    samples, pieces = speech.samples[span(encoder, speech, cut, len(speech.samples))], []
                    for streams in filter(lambda one: one[MAIN].seconds, map(encoder.forward, encoder.split(samples))):
                        for file, values in zip(files, streams[MAIN].by_layer().swapaxes(0, 1), strict=True):
                            file.write(values.astype(np.float16).tobytes())
                        place = np.arange(end, end := end + len(streams[MAIN].values))
                        pieces.append(streams | {MAIN: streams[MAIN]._replace(values=place, layers=1)})
                    row = {"name": name, "set": part, "lang": segments.utt2lang[name], "spk": segments.utt2spk[name]}
                    if pieces:
                        rows.append(row | {"whole": cut.is_whole, "pieces": pieces})
    (folder / "rows.pk").write_bytes(pickle.dumps(rows))


def figures(scores: np.ndarray, labels: np.ndarray) -> str:
    accepted = np.array([(detection_llrs(scores[labels == label]) > 0).mean(axis=0) for label in np.unique(labels)])
    hits, count = accepted.trace(), len(accepted)
    cavg = 50 * (1 - hits / count + (accepted.sum() - hits) / count / (count - 1))
    return f"{cavg:.1f} | {cross_entropy(scores, labels)[0] / np.log(2):.3f}"


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--layer", type=int, choices=CACHED_LAYERS, default=3)
    parser.add_argument("--other-layer", type=int, choices=CACHED_LAYERS, default=6, help="a further one to fuse")
    parser.add_argument(
        "--features", type=script.positive, default=projection.MOST_FEATURES, help="the most to project on"
    )
    parser.add_argument("--positions", type=script.boolean, default="true", help="take out each position's mean")
    parser.add_argument("work", type=Path)
    parser.add_argument("cache", type=Path)
    args = parser.parse_args()

    projection.MOST_FEATURES, projection.PRIOR = args.features, projection.PRIOR if args.positions else 10**9
    if not (args.cache / "rows.pk").exists():
        encode(args.work, args.cache)
    rows = pickle.loads((args.cache / "rows.pk").read_bytes())
    column = {key: np.array([row[key] for row in rows]) for key in rows[0] if key != "pieces"}
    labels, speakers = numbered(column["lang"]), numbered(column["spk"])
    seconds = np.array([sum(piece[MAIN].seconds for piece in row["pieces"]) for row in rows])
    w20 = gather([(args.work / "exp/vectors/w20" / part, column["name"][column["set"] == part]) for part in SETS])
    layers = {layer: np.memmap(args.cache / f"layer{layer}", np.float16, "r") for layer in CACHED_LAYERS}

    def frames(piece: Streams, stream: str | int) -> Frames:
        """A layer's frames, by its number, or another stream."""
        if isinstance(stream, str):
            return piece[stream]
        return piece[MAIN]._replace(values=layers[stream].reshape(-1, WIDTH)[piece[MAIN].values].astype(np.float32))

    def systems(train: np.ndarray) -> Iterator[tuple[str, Any, np.ndarray]]:
        """Each with its back end, and the vectors of all segments."""

        @cache
        def sample(stream: str | int) -> Sample:
            firsts = [row["pieces"][0] for row, used in zip(rows, train, strict=True) if used]
            return Sample(lambda n: frames(firsts[n], stream), labels[train].tolist(), speakers[train].tolist())

        def vectors(name: str, stream: str | int) -> np.ndarray:
            pooling = resolve_name(POOLINGS[PRETRAINED[name].pooling])(sample(stream), 0)
            parts = ([sufficient_statistics(pooling, frames(piece, stream)) for piece in row["pieces"]] for row in rows)
            return FrontEnd(Source(), pooling).vectors(np.array([np.sum(part, axis=0) for part in parts]))[0]

        yield "w20", GaussianClassifier(), w20
        yield "pretrained", GaussianClassifier(), vectors("pretrained", args.layer)
        yield "decoder", GaussianClassifier(), (decoder := vectors("decoder", "decoder"))
        yield "decoder_exemplar", ExemplarClassifier("gaussian"), decoder
        yield "tokens", MappingClassifier(), vectors("tokens", "tokens")
        yield "other_layer", MappingClassifier(), vectors("supervector", args.other_layer)
        yield "supervector", MappingClassifier(), vectors("supervector", args.layer)
        for name, change in EXTRACTORS.items():
            with change:
                ivectors = vectors("deep", args.layer)
            yield name, GaussianClassifier(), ivectors
            if name == "deep":
                yield "deep_exemplar", ExemplarClassifier("gaussian"), ivectors

    scores: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(rows), labels.max() + 1)))
    for held in speaker_folds(labels, speakers, 4):
        for name, backend, vectors in systems(~held):
            scores[name][held] = backend.fit(vectors[~held], labels[~held], speakers[~held]).scores(vectors[held])
    np.savez(args.cache / "scores.npz", **scores)  # type: ignore[arg-type]

    def fused(parts: list[np.ndarray]) -> np.ndarray:
        return fit_regularized(np.array(parts), labels, seconds, speakers)(np.array(parts), seconds)

    print("| Systems | Cavg, whole | Cllr | Cavg, 3 s | Cllr |\n|---|--:|--:|--:|--:|")
    for names in [*scores, *FUSIONS]:
        final, whole = fused([fused([scores[name]]) for name in names.split()]), column["whole"]
        print(f"| {names} | {figures(final[whole], labels[whole])} | {figures(final[~whole], labels[~whole])} |")


if __name__ == "__main__":
    script.run(main)
