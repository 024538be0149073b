#!/usr/bin/env python3
"""Adapt a finished run's model to a few clips of another corpus, and score that corpus's other speakers.

Languages that the model knows measure a new channel. Others are added, and set against back ends retrained on the
run's vectors and the same clips. WORK keeps the corpus's vectors. Settings are compared with `--part tuning`, which
uses half of the corpus's speakers and the run's development set; `--part rest` uses the other half and its test set.

Examples:
    benchmarks/adapt.py --languages "de en fa tr" --part rest exp /corpora/commonvoice work/commonvoice
    benchmarks/adapt.py --languages "cy it" --part tuning --settings "new=2 new=10" exp /corpora/commonvoice work/cv
"""

import argparse
import pickle
import zlib
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd

from lidkit import script
from lidkit.backends.adaptation import DEFAULTS, MapSettings
from lidkit.backends.registry import BACKENDS
from lidkit.backends.training import Examples, fit_twice
from lidkit.data.split import deal_speakers
from lidkit.evaluation.metrics import Trials
from lidkit.model import FinalFusion, Model
from lidkit.recipe import adapt
from lidkit.recipe.adapt import Clips, read_clips
from lidkit.recipe.backend_steps import read_examples
from lidkit.recipe.model_pass import ModelPass


def select(clips: Clips, rows: np.ndarray) -> Clips:
    return {name: examples[rows] for name, examples in clips.items()}


def about(clips: Clips) -> Examples:
    return next(iter(clips.values()))


def draw(corpus: Examples, count: int, seed: int) -> np.ndarray:
    """The rows of so many whole clips of each language, with their cuts: speaker by speaker, and two of each."""
    generator, whole, chosen = np.random.default_rng(seed), corpus[corpus.durations == 0], []
    for label in np.unique(whole.labels):
        spoken = whole[whole.labels == label]
        order = generator.permutation(np.unique(spoken.speakers))
        each = max(2, 2 * count // len(order))  # or more, where speakers are few
        chosen += [name for speaker in order for name in spoken.names[spoken.speakers == speaker][:each]][:count]
    return np.array([name in chosen or name.rpartition("@")[0] in chosen for name in corpus.names])


def trials(model: Model, languages: list[str], *parts: Clips) -> Trials:
    scores = [model.score_vectors({name: (e.vectors, e.seconds) for name, e in part.items()})[0] for part in parts]
    columns = [model.languages.index(language) for language in languages]
    return Trials(np.vstack(scores)[:, columns], np.concatenate([about(part).labels for part in parts]))


def retrained(model: Model, exp: Path, clips: Clips, languages: list[str]) -> Model:
    """As stages 6 and 7 would make it, with a fifth of the clips' speakers among the development set."""
    held, systems, scores = deal_speakers(about(clips).labels, about(clips).speakers) == 0, [], []
    for system in model.systems:
        train, dev = (read_examples(exp / "vectors" / system.front_end / name, languages) for name in ("train", "dev"))
        train, dev = train.usable() + clips[system.front_end][~held], dev.usable() + clips[system.front_end][held]
        name, options = BACKENDS[system.name.removeprefix(f"{system.front_end}_")]
        first, backend = fit_twice(resolve_name(name)(**options), train, dev, languages, "all", train + dev)
        systems.append(replace(system, backend=backend))
        scores.append(first(dev.vectors, dev.seconds)[plain := ~dev.perturbed])
    final = FinalFusion.fit(languages, np.array(scores), dev.labels[plain], dev.seconds[plain], dev.speakers[plain])
    return replace(model, systems=systems, final=final)


def corpus_clips(model_pass: ModelPass, languages: list[str]) -> Clips:
    """Those in `languages`, and labelled by them."""
    spoken, step = sorted(set(model_pass.data.utt2lang.values())), model_pass.step("benchmark")
    if not (kept := step.out / "clips.pickle").exists():
        with step:
            step.staged(kept.name).write_bytes(pickle.dumps(read_clips(model_pass, step, spoken)))
    numbers = np.array([languages.index(name) if name in model_pass.args.languages else -1 for name in spoken])
    return {name: replace(e, labels=numbers[e.labels]).usable() for name, e in pickle.loads(kept.read_bytes()).items()}


def measure(args: argparse.Namespace, model: Model, corpus: Clips, own: Clips, languages: list[str]) -> list[dict]:
    """A row for each draw and setting."""
    rows, known, everyone = [], languages == model.languages, about(corpus)
    others = select(own, ~np.isin(about(own).labels, everyone.labels))
    for seed in range(args.draws):
        drawn = draw(everyone, args.clips, seed)
        clips = select(corpus, drawn)
        asked = select(corpus, (everyone.durations == 0) & ~np.isin(everyone.speakers, everyone.speakers[drawn]))
        left_out = np.unique(everyone.labels)[seed % len(args.languages)]
        fewer, lone = select(clips, about(clips).labels != left_out), select(asked, about(asked).labels == left_out)

        def figures(result: Model, without: Model | None, asked: Clips = asked, lone: Clips = lone) -> dict[str, float]:
            found = trials(result, languages, *([asked] if known else [asked, own])).measures()
            return {
                "Cllr": found["cllr"],
                "Cavg": 100 * found["cavg"],
                "Accuracy": 100 * trials(result, languages, asked).correct.mean(),
                "Others, old channel": 100 * trials(result, languages, others).correct.mean(),
            } | ({"Left out, new channel": 100 * trials(without, languages, lone).correct.mean()} if without else {})

        if known:
            rows.append({"Model": "as trained"} | figures(model, model))
        elif args.part != "tuning":
            rows.append({"Model": "retrained"} | figures(retrained(model, args.exp, clips, languages), None))
        for name, settings in {"adapted": DEFAULTS, **args.settings}.items():
            outcome = adapt.adapt(model, clips, languages, settings)
            without = adapt.adapt(model, fewer, languages, settings).model if known else None
            extra = {"Held back": 100.0 * (not outcome.adapted)} if known else {}
            rows.append({"Model": name} | figures(outcome.model, without) | extra)
    return rows


def variants(text: str) -> dict[str, MapSettings]:
    changes = {word: dict(pair.split("=") for pair in word.split(",")) for word in text.split()}
    return {word: DEFAULTS._replace(**{k: float(v) for k, v in pairs.items()}) for word, pairs in changes.items()}


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--languages", type=str.split, required=True, help="of the corpus: all known, or all new")
    parser.add_argument("--clips", type=script.positive, default=10, help="for each language")
    parser.add_argument("--draws", type=script.positive, default=8)
    parser.add_argument("--part", choices=["tuning", "rest", "all"], default="all", help="of the corpus's speakers")
    parser.add_argument(
        "--settings", type=variants, default="", help="to compare, as in 'known=15 new=2,shrinkage=0.5'"
    )
    parser.add_argument("exp", type=Path)
    parser.add_argument("data", type=Path, metavar="CORPUS")
    parser.add_argument("out", type=Path, metavar="WORK")
    parser.set_defaults(language_map=None, max_skipped=0.05, device="cpu", cmd="", nj=1)
    args = parser.parse_args()
    args.model = args.exp / "model"

    model_pass = ModelPass.of(args)
    model, languages = model_pass.model, sorted({*model_pass.model.languages, *args.languages})
    corpus = corpus_clips(model_pass, languages)
    if args.part != "all":
        even = np.array([zlib.crc32(speaker.encode()) % 2 == 0 for speaker in about(corpus).speakers])
        corpus = select(corpus, even == (args.part == "tuning"))
    folder = "dev" if args.part == "tuning" else "test"
    own = {name: read_examples(args.exp / "vectors" / name / folder, languages) for name in model.front_end_names}
    own = {name: e[(e.durations == 0) & ~e.perturbed & (e.labels >= 0)] for name, e in own.items()}
    means = pd.DataFrame(measure(args, model, corpus, own, languages)).groupby("Model", sort=False).mean()
    print(f"Means over {args.draws} draws of {args.clips} clips a language. Cllr is in bits, and all else in %.")
    print(means.round(dict.fromkeys(means, 1) | {"Cllr": 3}).to_string())


if __name__ == "__main__":
    script.run(main)
