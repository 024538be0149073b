"""Scores as NIST's trials: a line for each target and segment, with a decision and a log-likelihood ratio."""

from collections.abc import Iterator, Mapping

from lidkit.errors import LidkitError, some
from lidkit.evaluation.metrics import detection_llrs
from lidkit.io.scores import ScoreTable

# The tests of 2007. Their scorer knows no other names, and takes a segment of any other language as out of set.
TESTS = {
    "general_lr": "arabic bengali chinese english farsi german hindustani japanese korean russian spanish tamil thai "
    "vietnamese",
    "chinese_lr": "cantonese mandarin min wu",
    "english_dr": "american indian",
    "hindustani_dr": "hindi urdu",
    "mandarin_dr": "mainland taiwan",
    "spanish_dr": "caribbean noncaribbean",
}
OUT_OF_SET = "out_of_set"


def _trials(table: ScoreTable, open_set: bool) -> Iterator[tuple[str, str, str]]:
    """Each target and segment, with its decision and score."""
    llrs = detection_llrs(table.values, table.out if open_set else None)
    for target, column in zip(table.languages, llrs.T, strict=True):
        for segment, llr in zip(table.segments, column, strict=True):
            yield target, segment, f"{'T' if llr > 0 else 'F'} {llr:.6f}"


def submission(table: ScoreTable, year: str, open_set: bool) -> Iterator[str]:
    """The lines that a participant sends, who does not know the answers."""
    condition = "open-set" if open_set else "closed-set"
    for target, segment, verdict in _trials(table, open_set):
        task = f"General_LR {target.capitalize()} {condition}" if year == "07" else f"{condition} {target}"
        yield f"{task} {segment} {verdict}\n"


def scorer_input(table: ScoreTable, key: Mapping[str, str], open_set: bool, names: Mapping[str, str]) -> dict[str, str]:
    """The files `targets` and `nontargets` of score_lre07.v01d.pl. `names` gives NIST's name for a label."""
    targets = {language: names.get(language, language).lower() for language in table.languages}
    known = set(targets.values())
    test = max(TESTS, key=lambda test: len(known.intersection(TESTS[test].split())))
    if unknown := sorted(known.difference(TESTS[test].split())):
        raise LidkitError(
            f"NIST's scorer does not know {some(unknown)}. Give --language-map, with its names: {TESTS[test]}."
        )
    if len(known) < len(targets):
        raise LidkitError("--language-map gives two of the table's languages one name. Give each its own.")
    # NIST's keys name dialects too, as in chinese.mandarin.taiwan.
    truth = {
        segment: next((part for part in names.get(label, label).lower().split(".") if part in known), OUT_OF_SET)
        for segment, label in key.items()
    }
    if len(present := known.intersection(truth.values())) < 2:
        raise LidkitError(f"NIST's scorer needs segments of two or more of {some(sorted(known))} in the key.")
    # One segment out of set would make the scorer take the open-set cost, whatever the condition says.
    scored = table.select([segment for segment, language in truth.items() if open_set or language != OUT_OF_SET])
    condition, lines = "open_set" if open_set else "closed_set", {"targets": list[str](), "nontargets": list[str]()}
    for language, segment, verdict in _trials(scored, open_set):
        target, answer = targets[language], truth[segment]
        # It also stops at a target that has no segments.
        if target in present:
            line = f"{test} {target} {condition} {segment} {verdict.lower()} {answer}\n"
            lines["targets" if target == answer else "nontargets"].append(line)
    return {name: "".join(listed) for name, listed in lines.items()}
