#!/usr/bin/env python3
"""Open-set figures on VoxLingua107, with some test languages withheld from all training and calibration.

Options after -- go to run.sh.

Example:
    benchmarks/open_set.py /corpora/voxlingua107 work/open_set -- --windows 20
"""

import subprocess
from pathlib import Path

import numpy as np

import lidkit
from lidkit import script
from lidkit.evaluation import scoring
from lidkit.evaluation.metrics import OUT, Trials
from lidkit.identify.answers import UNKNOWN, Candidates
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import conditions
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_list

ROOT = Path(__file__).resolve().parent.parent


def train(corpus: Path, work: Path, withheld: list[str], options: list[str]) -> None:
    subprocess.run([ROOT / "local/prepare_voxlingua107.py", corpus, work / "all"], check=True)
    data = DataDir.read(work / "all/train")
    # Leaving them out of --targets is not enough: the UBM also learns from languages that are not targets.
    data.subset(name for name, language in data.utt2lang.items() if language not in withheld).write(work / "train")
    targets = " ".join(language for language in read_list(work / "all/train/targets") if language not in withheld)
    sets: list[str | Path] = ["--train", work / "train", "--test", work / "all/test"]
    subprocess.run([ROOT / "run.sh", "--work", work, *sets, "--targets", targets, *options], check=True)


def report(exp: Path) -> None:
    table, data = ScoreTable.read(exp / "scores/final/open_set.tsv"), DataDir.read(exp / "cuts/test", ["utt2lang"])
    candidates = Candidates(lidkit.load(exp / "model").model, None, open_set=True)
    print("\nIn %. `blind` is the open-set Cavg of the same scores with no score for other languages.")
    for condition, segments in conditions(data).items():
        trials, _ = scoring.trials_of(table, {segment: data.utt2lang[segment] for segment in segments})
        summary = scoring.summary(trials, [data.utt2spk[segment] for segment in segments])
        part, outside = table.select(segments), trials.labels == OUT
        blind = Trials(part.values, trials.labels, part.values.min(axis=1) - 100).cavg()
        closed = Trials(part.values[~outside], trials.labels[~outside]).cavg()
        rejected = np.take(candidates.names, candidates.log_posteriors(part.values, part.out).argmax(axis=1)) == UNKNOWN
        print(
            f"{condition}: n {len(segments)}, {outside.sum()} out of set; open-set Cavg {100 * summary['cavg']:.1f} "
            f"({100 * summary['cavg_low']:.1f} to {100 * summary['cavg_high']:.1f}), blind {100 * blind:.1f}, "
            f"closed-set {100 * closed:.1f}; unknown for {100 * rejected[outside].mean():.1f} of the withheld "
            f"and {100 * rejected[~outside].mean():.1f} of the known"
        )


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--withheld", default="da fa lv tr", help="the languages that only the test set keeps")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("options", nargs="*", help="for run.sh")
    args = parser.parse_args()
    train(args.corpus, args.work, args.withheld.split(), args.options)
    report(args.work / "exp")


if __name__ == "__main__":
    script.run(main)
