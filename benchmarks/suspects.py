#!/usr/bin/env python3
"""Move some speakers of a finished run to a wrong language, and see how early exp/suspects.tsv would list them.

The front ends learnt from no labels, so the run's vectors serve as they are. Settings are compared on the training
and development sets alone; the last row is the default on all three sets.

Example:
    benchmarks/suspects.py work/exp
"""

import dataclasses
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.backends.training import Examples
from lidkit.io.tables import read_list
from lidkit.recipe import suspects, systems

MOVED, HEAD = 0.05, 0.1  # shares of the speakers, and of the list


def found(front_ends: list[tuple[Examples, np.ndarray]], languages: int, seed: int, shrinkage: float) -> float:
    """The share of the moved speakers' utterances that are in the head of the list."""
    generator, speakers = np.random.default_rng(seed), sorted(set(front_ends[0][0].speakers))
    moved = generator.choice(speakers, round(MOVED * len(speakers)), replace=False)
    shifts = dict(zip(moved, generator.integers(1, languages, len(moved)), strict=True))
    scores = []
    for examples, sets in front_ends:
        labels = (examples.labels + [shifts.get(speaker, 0) for speaker in examples.speakers]) % languages
        examples = dataclasses.replace(examples, labels=labels)
        judged = examples[~examples.perturbed]
        scores.append(suspects.held_out_scores(examples[sets != "test"], judged, languages, shrinkage))
    errors = suspects.label_error_scores(np.mean(scores, axis=0), judged.labels)
    wrong = np.isin(judged.speakers, moved)[np.argsort(-errors)]
    return wrong[: int(HEAD * len(wrong))].sum() / wrong.sum()


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--draws", type=script.positive, default=5)
    parser.add_argument("--shrinkages", default="", help="to compare, such as '0.1 0.3 0.5 0.7'")
    parser.add_argument("exp", type=Path)
    args = parser.parse_args()

    languages = sorted(read_list(args.exp / "../data/sets/targets"))
    folders = suspects.vector_folders(args.exp / systems.TABLE)
    everything = [suspects.read_whole(folder, languages) for folder in folders]
    untested = [(examples[sets != "test"], sets[sets != "test"]) for examples, sets in everything]
    cases = [("train, dev", untested, float(word)) for word in args.shrinkages.split()]
    print(f"| Sets | Shrinkage | In the first {HEAD:.0%}, % | Range over {args.draws} draws |\n|---|--:|--:|--:|")
    for name, front_ends, shrinkage in [*cases, ("all", everything, suspects.SHRINKAGE)]:
        shares = [100 * found(front_ends, len(languages), seed, shrinkage) for seed in range(args.draws)]
        print(f"| {name} | {shrinkage} | {np.mean(shares):.0f} | {min(shares):.0f} to {max(shares):.0f} |", flush=True)


if __name__ == "__main__":
    script.run(main)
