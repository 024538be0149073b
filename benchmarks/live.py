#!/usr/bin/env python3
"""How soon `identify --stream` decides, and how often its first decision is right.

Each clip begins a call, which goes on with that speaker's other clips. In the median, a call that ends undecided
counts as the slowest. With --tune, other rules are tried: give the development set of a run made with --refit false.

Examples:
    benchmarks/live.py exp/model data/sets/test
    benchmarks/live.py --tune exp/model data/sets/dev
"""

import time
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np

import lidkit
from lidkit import script
from lidkit.identify.streams import DECISIVE_POSTERIOR, DECISIVE_SECONDS, Update
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals

RATE = 8000
RULES = list(product((0.8, 0.85, 0.9, 0.95, 0.97), (0.5, 1.0, 1.5, 2.0)))  # a posterior, and seconds of speech


def calls(data: DataDir, seconds: int) -> Iterator[tuple[str, np.ndarray]]:
    voices: dict[tuple[str, str], list[np.ndarray]] = {}
    for clip, samples in read_utterances(data, RATE):
        if isinstance(samples, np.ndarray):
            voices.setdefault((data.utt2lang[clip], data.utt2spk[clip]), []).append(samples / 32768)
    for (language, _), clips in voices.items():
        for first in range(len(clips)):
            yield language, np.concatenate(clips[first:] + clips[:first])[: seconds * RATE]


def meets(update: Update, posterior: float, seconds: float) -> bool:
    return max(update.posteriors.values(), default=0) >= posterior and update.speech_seconds >= seconds


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--tune", action="store_true", help="try other rules")
    parser.add_argument("--seconds", type=script.positive, default=24, help="at which a call is given up")
    parser.add_argument("--every", type=script.positive, default=1, help="take one call in this many")
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    args = parser.parse_args()

    recogniser, data = lidkit.load(args.model), DataDir.read(args.data)
    data = data.subset(clip for clip in originals(data) if data.utt2lang[clip] in recogniser.languages)
    rules = RULES if args.tune else [(DECISIVE_POSTERIOR, DECISIVE_SECONDS)]
    heard, spent = [], 0.0
    for language, samples in islice(calls(data, args.seconds), 0, None, args.every):
        updates, start = [], time.process_time()
        for update in recogniser.stream([samples], RATE, languages=set(data.utt2lang.values())):
            updates.append(update)
            if meets(update, *rules[-1]):  # the strictest
                break
        heard.append((language, updates))
        spent += time.process_time() - start

    print(f"{len(heard)} calls; {1000 * spent / sum(len(updates) for _, updates in heard):.0f} ms of CPU a second\n")
    print(
        "| Posterior | Speech, s | Decided | Of those, right | Median time, s | Of those decided |\n" + "|--:" * 6 + "|"
    )
    for rule in rules:
        firsts = [(language, next((one for one in updates if meets(one, *rule)), None)) for language, updates in heard]
        times = np.array([first.time if first else np.inf for _, first in firsts])
        right = [first.language == language for language, first in firsts if first]
        print(
            f"| {rule[0]} | {rule[1]} | {len(right) / len(times):.0%} | {np.mean(right):.1%} of {len(right)} "
            f"| {np.median(times):.0f} | {np.median(times[times < np.inf]):.0f} |"
        )


if __name__ == "__main__":
    script.run(main)
