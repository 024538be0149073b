#!/usr/bin/env python3
"""Score finished models on Common Voice clips of their languages: a channel that they were not trained on.

Each clip is scored whole, against all of a model's languages. Cavg averages over those that the corpus has.

Example:
    benchmarks/other_channel.py /corpora/commonvoice work/ivectors/exp/model work/whisper/exp/model
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lidkit import script
from lidkit.evaluation import bootstrap
from lidkit.evaluation.metrics import Trials
from lidkit.io import models
from lidkit.io.audio import read_audio
from lidkit.model import Model


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with LOCALE/validated.tsv and LOCALE/clips")
    parser.add_argument("models", type=Path, nargs="+", help="folders such as exp/model, all of the same languages")
    args = parser.parse_args()

    threadpool_limits(1)  # clips are short, and idle threads only spin
    loaded = {path: models.load(path / models.MODEL, Model) for path in args.models}
    languages = loaded[args.models[0]].languages
    scores, labels, speakers = defaultdict(list), [], []
    for label, language in enumerate(languages):
        if not (listing := args.corpus / language / "validated.tsv").exists():
            continue
        for clip in pd.read_csv(listing, sep="\t", quoting=3, dtype=str).itertuples():
            labels.append(label)
            speakers.append(clip.client_id)
            for path, model in loaded.items():
                samples = read_audio(
                    listing.parent / "clips" / clip.path, rate := model.front_ends[0].source.sample_rate
                )
                scores[path].append(model.score([summary[None] for summary in model.summarize(samples, rate)])[0][0])

    print(f"{len(labels)} clips, {len(set(speakers))} speakers, {len(set(labels))} languages\n")
    print("| Model | Accuracy % | Cavg % (95 %) | Cllr |\n|---|---|---|---|")
    for path, rows in scores.items():
        trials = Trials(np.array(rows), np.array(labels))
        found, (low, high) = trials.measures(), bootstrap.intervals(trials, speakers)["cavg"]
        cavg = f"{100 * found['cavg']:.1f} ({100 * low:.1f} to {100 * high:.1f})"
        print(f"| {path} | {100 * found['accuracy']:.1f} | {cavg} | {found['cllr']:.2f} |")


if __name__ == "__main__":
    script.run(main)
