#!/usr/bin/env python3
"""How the error falls with the minutes of speech in each language, when only back ends are trained.

From a finished run's vectors, it draws that many minutes of each language, a fifth of them to calibrate on. It
trains the Gaussian back end on each front end, fuses them, and scores the test set. The front ends are the run's
own, trained on all its data.

Example:
    benchmarks/learning_curve.py --minutes 1 2 4 8 -- exp
"""

from pathlib import Path

import numpy as np

import lidkit
from lidkit import script
from lidkit.backends.fusion import fit_regularized
from lidkit.backends.linear import GaussianClassifier
from lidkit.backends.training import Examples, fit_twice
from lidkit.evaluation.metrics import Trials
from lidkit.recipe.backend_steps import DEV_SHARE, read_examples

SETS = ("train", "dev", "test")
Sets = tuple[Examples, Examples, Examples]  # one front end's vectors of those


def draw(examples: Examples, seconds: float, generator: np.random.Generator) -> tuple[set[str], float]:
    """Random utterances with about that much speech in each language, at least one; and their seconds in all."""
    whole = examples[(examples.durations == 0) & ~examples.perturbed]
    names, total = set(), 0.0
    for label in np.unique(whole.labels):
        rows = generator.permutation(np.flatnonzero(whole.labels == label))
        rows = rows[: np.abs(np.cumsum(whole.seconds[rows]) - seconds).argmin() + 1]
        names |= set(whole.names[rows])
        total += whole.seconds[rows].sum()
    return names, total


def score(front_ends: list[Sets], utterances: set[str], languages: list[str]) -> dict[str, float]:
    """The measures on the whole test segments, after training on these utterances with their cuts and copies."""
    dev_scores, test_scores = [], []
    for *learning, test in front_ends:
        train, dev = (part[np.array([name.split("@")[0] in utterances for name in part.names])] for part in learning)
        train = train.usable()
        first, backend = fit_twice(GaussianClassifier(), train, dev, languages, "all", refit_on=train + dev)
        dev_scores.append(first(dev.vectors, dev.seconds))
        test_scores.append(backend(test.vectors, test.seconds))
    plain = ~dev.perturbed
    fusion = fit_regularized(np.array(dev_scores)[:, plain], dev.labels[plain], dev.seconds[plain], dev.speakers[plain])
    return Trials(fusion(np.array(test_scores), test.seconds), test.labels).measures()


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[0.5, 1, 2, 4, 60], help="for each language")
    parser.add_argument("--draws", type=script.positive, default=3, help="of each size")
    parser.add_argument("exp", type=Path, help="a finished run's exp folder")
    args = parser.parse_args()

    model = lidkit.load(args.exp / "model").model
    front_ends = []
    for name in model.front_end_names:
        train, dev, test = (read_examples(args.exp / "vectors" / name / s, model.languages) for s in SETS)
        front_ends.append((train, dev, test[(test.durations == 0) & (test.labels >= 0)]))
    train, dev = (part.usable() for part in front_ends[0][:2])
    for minutes in args.minutes:
        figures = []
        for generator in map(np.random.default_rng, range(args.draws)):
            first, trained = draw(train, 60 * minutes * (1 - DEV_SHARE), generator)
            second, held = draw(dev, 60 * minutes * DEV_SHARE, generator)
            measures = score(front_ends, first | second, model.languages)
            figures.append([(trained + held) / 60 / len(model.languages), measures["accuracy"], measures["cavg"]])
        (drawn, accuracy, cavg), costs = np.mean(figures, axis=0), [row[2] for row in figures]
        print(f"{drawn:.1f} minutes: accuracy {accuracy:.1%}, Cavg {cavg:.1%} ({min(costs):.1%} to {max(costs):.1%})")


if __name__ == "__main__":
    script.run(main)
