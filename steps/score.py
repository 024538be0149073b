#!/usr/bin/env python3
"""Score natural-log likelihoods against a key: accuracy, Cavg, minimum Cavg, EER, Cllr and Cprimary.

Every segment of the key needs a score. A table with the column `out` is scored as an open set; any other
leaves out the segments of languages that it does not have. Averages run over the languages of the key.
docs/scoring.md defines the measures.

Example:
    steps/score.py --utt2spk data/test/utt2spk exp/scores/final/scores.tsv data/test/utt2lang
"""

import json
import logging
from pathlib import Path

from lidkit import script
from lidkit.data.languages import check_labels
from lidkit.errors import LidkitError, some
from lidkit.evaluation import scoring
from lidkit.evaluation.metrics import MEASURES
from lidkit.io.scores import OUT_COLUMN, ScoreTable
from lidkit.io.tables import read_labels, read_language_map

log = logging.getLogger("lidkit")
TITLES = {name: (row.label or row.title) + (" %" if row.percent else "") for name, row in MEASURES.items()}
WIDTH = 2 + max(map(len, TITLES.values()))


def column(path: Path, segments: list[str]) -> list[str]:
    """Each segment's value in a table such as utt2spk."""
    table = read_labels(path)
    if missing := [segment for segment in segments if segment not in table]:
        raise LidkitError(f"{path} has no line for {some(missing)}. It needs one for each segment of the key.")
    return [table[segment] for segment in segments]


def show(name: str, value: float) -> str:
    return f"{100 * value:.2f}" if MEASURES[name].percent else f"{value:.4f}"


def print_summary(result: scoring.Row) -> None:
    print(f"{'segments':{WIDTH}}{result['n']:>8}")
    for name, title in TITLES.items():
        ends = [show(name, result[end]) for end in (f"{name}_low", f"{name}_high") if result.get(end) is not None]
        print(f"{title:{WIDTH}}{show(name, result[name]):>8}" + (f"  ({' to '.join(ends)})" if ends else ""))
    if result.get("no_interval"):
        print(f"Intervals are left out: {result['no_interval']}.")
    for kind in ("conditions", "languages"):
        if kind in result:
            names = [name for name in TITLES if name in next(iter(result[kind].values()))]
            print(f"\n{'':{WIDTH}}{'segments':>8}" + "".join(f"{TITLES[name]:>{WIDTH}}" for name in names))
            for label, row in result[kind].items():
                print(f"{label:{WIDTH}}{row['n']:>8}" + "".join(f"{show(name, row[name]):>{WIDTH}}" for name in names))


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object, with rates as fractions")
    parser.add_argument("--utt2spk", type=Path, help="add 95 %% bootstrap intervals over these speakers")
    parser.add_argument("--utt2condition", type=Path, help="add figures for each condition, such as a duration")
    parser.add_argument("--by-language", action="store_true", help="add figures for each language")
    parser.add_argument("--language-map", type=Path, help="lines of 'name in the key, name in the table'")
    parser.add_argument("--out-of-set", action="store_true", help="the key's other languages really are others")
    parser.add_argument("scores", type=Path, help="a table headed by segmentid and the languages, or a list of trials")
    parser.add_argument("utt2lang", type=Path, help="the key, which may be a list of target and nontarget trials")
    args = parser.parse_args()

    renamed = read_language_map(args.language_map)
    key = {segment: renamed.get(language, language) for segment, language in scoring.read_key(args.utt2lang).items()}
    table = ScoreTable.read(args.scores, key)
    scoring.check_table(table, key.values())
    others = set(key.values()) - set(table.languages)
    if not args.out_of_set and others != {OUT_COLUMN}:
        check_labels(table.languages, key.values(), args.utt2lang, "give --language-map; if not, --out-of-set.")
    trials, segments = scoring.trials_of(table, key)
    if len(segments) < len(key):
        log.info(f"closed set: leaving out {len(key) - len(segments)} segments in {some(sorted(others))}")
    if unkeyed := set(table.segments) - key.keys():
        log.info(f"{len(unkeyed)} scored segments are not in the key, and do not count")

    result = scoring.summary(trials, column(args.utt2spk, segments) if args.utt2spk else None, table.languages)
    result = {name: None if value != value else value for name, value in result.items()}  # JSON has no NaN
    if args.utt2condition:
        groups: dict[str, dict[str, str]] = {}
        for segment, condition in zip(segments, column(args.utt2condition, segments), strict=True):
            groups.setdefault(condition, {})[segment] = key[segment]
        result["conditions"] = {
            name: scoring.summary(scoring.trials_of(table, groups[name])[0]) for name in sorted(groups)
        }
    if args.by_language:
        result["languages"] = scoring.by_language(trials, table.languages)
    if args.json:
        print(json.dumps(result))
    else:
        print_summary(result)


if __name__ == "__main__":
    script.run(main)
