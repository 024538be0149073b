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
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from lidkit import script
from lidkit.backends.base import numbered
from lidkit.backends.exemplar import ExemplarClassifier
from lidkit.backends.fusion import cross_entropy, fit_regularized
from lidkit.backends.linear import GaussianClassifier, MappingClassifier
from lidkit.data.split import speaker_folds
from lidkit.evaluation.metrics import detection_llrs
from lidkit.frontends import projected
from lidkit.frontends.ivector.supervector import SupervectorScores, supervectors
from lidkit.frontends.moments import moments
from lidkit.frontends.pretrained import deep
from lidkit.frontends.pretrained.checkpoint import Checkpoint
from lidkit.frontends.pretrained.encoder import LAYERS, PIECE, Encoder
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, cuts_of
from lidkit.recipe.shards import AudioShare, choose_segments
from lidkit.recipe.vector_dirs import gather

CACHED_LAYERS, WIDTH, SETS = (3, 4, 5, 6), 512, ("train", "dev")
PIECE_FRAMES = 50 * PIECE
EXTRACTORS = {"deep": {}, "deep200": {"rank": 200}, "deep_no_em": {"iterations": 0}}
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


def encode(work: Path, cache: Path) -> None:
    """Each layer's frames go to one file of float16, and a row about each segment to rows.pk."""
    encoder, end = Encoder(Checkpoint.find("openai/whisper-base"), CACHED_LAYERS, True, 8000), 0
    rows: list[dict[str, Any]] = []
    cache.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        files = [stack.enter_context((cache / f"layer{layer}").open("wb")) for layer in CACHED_LAYERS]
        for part in SETS:
            segments = choose_segments(work / "exp/cuts" / part, work / "data/sets/targets", "all 3s")
            cuts = cuts_of(segments)
            data = DataDir.read(work / "data/sets" / part).subset(cut.utterance for cut in cuts.values())
            for name, heard in AudioShare(cuts, data).hear(encoder, "cpu"):
                if pieces := [streams for streams in heard if streams[LAYERS].seconds]:
                    values, seconds = np.vstack([p[LAYERS].values for p in pieces]), [p[LAYERS].seconds for p in pieces]
                    for place, file in enumerate(files):
                        file.write(values[:, place].astype(np.float16).tobytes())
                    row = {"name": name, "set": part, "lang": segments.utt2lang[name], "spk": segments.utt2spk[name]}
                    means = {s: np.average([p[s].values[0] for p in pieces], 0, seconds) for s in encoder.streams[1:]}
                    whole = segments.extra["utt2condition"][name] == WHOLE
                    rows.append(
                        row | means | {"whole": whole, "sec": sum(seconds), "a": end, "b": (end := end + len(values))}
                    )
    (cache / "rows.pk").write_bytes(pickle.dumps(rows))


def standardised(rows: np.ndarray, train: np.ndarray) -> np.ndarray:
    return (rows - rows[train].mean(axis=0)) / rows[train].std(axis=0)


def figures(scores: np.ndarray, labels: np.ndarray) -> str:
    accepted = np.array([(detection_llrs(scores[labels == label]) > 0).mean(axis=0) for label in np.unique(labels)])
    hits, count = accepted.trace(), len(accepted)
    cavg = 50 * (1 - hits / count + (accepted.sum() - hits) / count / (count - 1))
    return f"{cavg:.1f} | {cross_entropy(scores, labels)[0] / np.log(2):.3f}"


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--layer", type=int, choices=CACHED_LAYERS, default=3)
    parser.add_argument("--other-layer", type=int, choices=CACHED_LAYERS, default=6, help="a further one to fuse")
    parser.add_argument("--features", type=script.positive, default=deep.FEATURES, help="the most to project on")
    parser.add_argument("--positions", type=script.boolean, default="true", help="take out each position's mean")
    parser.add_argument("work", type=Path)
    parser.add_argument("cache", type=Path)
    args = parser.parse_args()

    deep.FEATURES, projected.PRIOR = args.features, projected.PRIOR if args.positions else 10**9
    if not (args.cache / "rows.pk").exists():
        encode(args.work, args.cache)
    rows = pickle.loads((args.cache / "rows.pk").read_bytes())
    column = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    labels, speakers, seconds = numbered(column["lang"]), numbered(column["spk"]), column["sec"]
    w20 = gather([(args.work / "exp/vectors/w20" / part, column["name"][column["set"] == part]) for part in SETS])

    def frames(layer: int, chosen: Any = slice(None)) -> Iterator[np.ndarray]:
        values = np.memmap(args.cache / f"layer{layer}", np.float16, "r").reshape(-1, WIDTH)
        return (values[start:end] for start, end in zip(column["a"][chosen], column["b"][chosen], strict=True))

    pooled = np.array([moments(values.astype(np.float32), normalised=True) for values in frames(args.layer)])

    def systems(train: np.ndarray) -> Iterator[tuple[str, Any, np.ndarray]]:
        """Each with its back end, and the vectors of all segments."""
        decoder = standardised(column["decoder"], train)
        yield "w20", GaussianClassifier(), w20
        yield "pretrained", GaussianClassifier(), standardised(pooled, train)
        yield "decoder", GaussianClassifier(), decoder
        yield "decoder_exemplar", ExemplarClassifier("gaussian"), decoder
        yield "tokens", MappingClassifier(), column["tokens"]
        for name, layer in (("other_layer", args.other_layer), ("supervector", args.layer)):
            projection, mixture = deep.fit_ubm(frames(layer, train), train.sum(), WIDTH, seed=0)
            pieces = (np.split(values, range(PIECE_FRAMES, len(values), PIECE_FRAMES)) for values in frames(layer))
            statistics = np.array([deep.statistics_of(p, len(p), projection, mixture).sum(axis=0) for p in pieces])
            weights = SupervectorScores.fit(mixture, statistics[train], labels[train]).weights
            yield name, MappingClassifier(), supervectors(statistics) @ weights
        for name, settings in EXTRACTORS.items():
            vectors = deep.fit_variability(statistics[train], **settings).extract(statistics)
            yield name, GaussianClassifier(), vectors
            if not settings:
                yield f"{name}_exemplar", ExemplarClassifier("gaussian"), vectors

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
