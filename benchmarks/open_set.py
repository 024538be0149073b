#!/usr/bin/env python3
"""Open-set figures on VoxLingua107, for unknown languages that touch no part of training or calibration.

A withheld target is tested on its test clips, and any other withheld language on its training clips. Options after --
go to run.sh.

Example:
    benchmarks/open_set.py /corpora/voxlingua107 work/open_set -- --windows 20
"""

import subprocess
from pathlib import Path

import numpy as np

import lidkit
from lidkit import script
from lidkit.corpora.reading import read_data
from lidkit.evaluation import scoring
from lidkit.evaluation.metrics import OUT, OUT_OF_SET_PRIOR, Trials
from lidkit.identify.answers import Candidates
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import conditions
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_list
from lidkit.model import Model
from lidkit.recipe import systems
from lidkit.recipe.score_dirs import read_aligned

ROOT = Path(__file__).resolve().parent.parent


def train(corpus: Path, work: Path, withheld: list[str], further: list[DataDir], options: list[str]) -> None:
    subprocess.run([ROOT / "local/prepare_voxlingua107.py", corpus, work / "all"], check=True)
    data, targets = DataDir.read(work / "all/train"), read_list(work / "all/train/targets")
    # Leaving them out of --targets is not enough: training also learns from languages that are not targets.
    data.subset(name for name, language in data.utt2lang.items() if language not in withheld).write(work / "train")
    moved = [name for name, language in data.utt2lang.items() if language in withheld and language not in targets]
    test = [DataDir.read(work / "all/test"), *([data.subset(moved)] if moved else []), *further]
    DataDir.combine(test).write(work / "test")
    sets: list[str | Path] = ["--train", work / "train", "--test", work / "test"]
    kept = " ".join(language for language in targets if language not in withheld)
    subprocess.run([ROOT / "run.sh", "--work", work, *sets, "--targets", kept, *options], check=True)


def decisions(model: Model, table: ScoreTable, trials: Trials, prior: float) -> str:
    """The shares of the known that are named rightly and of the unknown that are rejected, and their mean."""
    answers = Candidates(model, None, True, prior).log_posteriors(table.values, table.out).argmax(axis=1)
    known = trials.labels != OUT
    named, rejected = (answers == trials.labels)[known].mean(), (answers == len(table.languages))[~known].mean()
    return f"prior {prior}: {100 * named:.1f} and {100 * rejected:.1f}, mean {50 * (named + rejected):.1f}"


def report(exp: Path, unknown: set[str]) -> None:
    model, data = lidkit.load(exp / "model").model, DataDir.read(exp / "cuts/test", ["utt2lang"])
    data = data.subset(name for name, language in data.utt2lang.items() if language in {*model.languages, *unknown})
    tables = [row.scores(exp) for row in systems.fused(exp / systems.TABLE)]
    first, scores, seconds = read_aligned(tables, model.languages)
    ways = {
        "shape alone": ScoreTable(first.segments, model.languages, *model.final(scores, seconds)),
        "the model": ScoreTable.read(exp / "scores/final/open_set.tsv"),
    }
    print(f"\nUnknown: {' '.join(sorted(unknown))}. In %: open-set Cavg; the known named, and the unknown rejected.")
    for condition, segments in conditions(data).items():
        key = {segment: data.utt2lang[segment] for segment in segments}
        if not (outside := sum(language in unknown for language in key.values())):
            continue
        print(f"{condition}: {len(key) - outside} known, {outside} unknown")
        for way, table in ways.items():
            trials, _ = scoring.trials_of(table, key)
            summary = scoring.summary(trials, [data.utt2spk[segment] for segment in segments])
            cavg = np.array([summary[name] for name in ("cavg", "cavg_low", "cavg_high")]) * 100
            shares = (decisions(model, table.select(segments), trials, prior) for prior in (OUT_OF_SET_PRIOR, 0.5))
            print("  {:12} {:.1f} ({:.1f} to {:.1f}); {}; {}".format(way, *cavg, *shares))


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--withheld", default="da fa lv tr", help="the languages that only the test set keeps")
    parser.add_argument("--unknown", type=Path, action="append", default=[], help="a corpus of more unknown languages")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("options", nargs="*", help="for run.sh")
    args = parser.parse_args()
    further = [read_data(corpus.resolve()) for corpus in args.unknown]
    train(args.corpus, args.work, args.withheld.split(), further, args.options)
    for languages in (args.withheld.split(), *(data.utt2lang.values() for data in further)):
        report(args.work / "exp", set(languages))


if __name__ == "__main__":
    script.run(main)
