"""export_nist.py --key against the rules of NIST's score_lre07.v01d.pl, which are restated here."""

import re
from collections import defaultdict

import numpy as np
import pytest
from conftest import call

from lidkit.evaluation import scoring
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import write_table

GENERAL = "arabic|bengali|farsi|german|japanese|korean|russian|tamil|thai|vietnamese|chinese|english|hindustani|spanish"
# A label, and the log likelihoods of chinese, english, farsi and out. The scorer itself gave this table a Cavg of
# 0.277778 in the closed set and 0.230556 in the open one.
EXAMPLE = [
    ("chinese.wu", 3, 0, -1, 0),
    ("chinese.mandarin.taiwan", 1, 1.2, -2, 0),
    ("chinese.min", 0, 2, -1, -1),
    ("english.indian", -1, 2, 0, 0),
    ("english.american", 0, 1, 0.8, 2),
    ("farsi", -2, 0, 3, 1),
    ("farsi", 1, -1, 0, -2),
    ("french", 0, 0, -1, 2),
    ("italian", 2, 0, 0, 1),
]


def scorers_cavg(folder):
    """It reads the decisions, tells out-of-set segments by name, and goes open-set if it meets one."""
    errors = defaultdict(list)
    for name, wrong in (("targets", "f"), ("nontargets", "t")):
        for line in (folder / name).read_text().lower().splitlines():
            test, target, condition, _, decision, score, truth = line.split()
            assert test == "general_lr" and re.fullmatch(GENERAL, target) and condition in ("closed_set", "open_set")
            assert decision == ("t" if float(score) > 0 else "f")
            truth = truth.split(".")[0] if re.search(GENERAL, truth) else "zzz"
            assert (truth == target) == (name == "targets")
            errors[target, truth].append(decision == wrong)
    targets, truths = ({pair[side] for pair in errors} for side in (0, 1))
    assert truths - {"zzz"} == targets and len(errors) == len(targets) * len(truths)
    out = 0.2 * ("zzz" in truths)
    other = (0.5 - out) / (len(targets) - 1)
    costs = [np.mean(wrong) * {target: 0.5, "zzz": out}.get(truth, other) for (target, truth), wrong in errors.items()]
    return sum(costs) / len(targets)


def export(folder, table, labels, *options, ok=True):
    table.write(folder / "scores.tsv")
    write_table(folder / "utt2lang", dict(zip(table.segments, labels, strict=True)))
    arguments = ["--key", folder / "utt2lang", *options, folder / "scores.tsv", folder / "nist"]
    return call("local/export_nist.py", *arguments, ok=ok)


@pytest.mark.parametrize(("condition", "cavg"), [("closed-set", 0.277778), ("open-set", 0.230556)])
def test_the_example_has_the_scorers_cost(tmp_path, condition, cavg):
    values = np.array([row[1:] for row in EXAMPLE], float)
    table = ScoreTable([f"seg{n}" for n in range(9)], ["chinese", "english", "farsi"], values[:, :3], values[:, 3])
    export(tmp_path, table, [row[0] for row in EXAMPLE], "--condition", condition)
    assert scorers_cavg(tmp_path / "nist") == pytest.approx(cavg, abs=1e-6)


@pytest.mark.parametrize("condition", ["closed-set", "open-set"])
def test_each_duration_has_our_cost_under_other_names(tmp_path, condition):
    """Korean is a target with no segments, and Arabic, a name that the scorer knows, is not a target here."""
    generator, names = np.random.default_rng(0), {"de": "German", "fa": "farsi", "th": "thai", "ko": "korean"}
    segments, labels = [f"s!{n}" for n in range(120)], generator.choice(["de", "fa", "th", "arabic"], 120).tolist()
    table = ScoreTable(segments, list(names), generator.normal(size=(120, 4)), generator.normal(size=120))
    assert "does not know de, fa, ko, th" in export(tmp_path, table, labels, ok=False).stderr
    write_table(tmp_path / "map", names)
    write_table(tmp_path / "durations", {segment: ["3s", "30s"][n % 2] for n, segment in enumerate(segments)})
    options = ["--condition", condition, "--language-map", tmp_path / "map", "--utt2condition", tmp_path / "durations"]
    export(tmp_path, table, labels, *options)
    scored = table if condition == "open-set" else ScoreTable(segments, table.languages, table.values)
    for folder, part in {".": slice(None), "3s": slice(0, None, 2), "30s": slice(1, None, 2)}.items():
        trials, _ = scoring.trials_of(scored, dict(zip(segments[part], labels[part], strict=True)))
        assert scorers_cavg(tmp_path / "nist" / folder) == pytest.approx(trials.measures()["cavg"])
