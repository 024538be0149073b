"""The example of docs/scoring.md, in a copy of the code: one row, and the measure is in every output."""

import json
import os
import re
import shutil

import pytest
from conftest import ROOT, call

from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.report.typesetting import read_frame

SECTION = (ROOT / "docs/scoring.md").read_text().partition("## A measure")[2]


@pytest.fixture
def run(tmp_path):
    """Runs a command with a copy of the library that has the manual's row."""
    file = shutil.copytree(ROOT / "lidkit", tmp_path / "code/lidkit") / "evaluation/metrics.py"
    file.write_text(file.read_text().removesuffix("}\n") + re.search(r"```python\n(.*\n)", SECTION)[1] + "}\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "code")}
    return lambda *command: call(*command, cwd=tmp_path, env=environment).stdout


def test_a_measure_is_one_row(run, recipe, tmp_path):
    exp, cuts = tmp_path / "exp", recipe / "exp/cuts/test"
    for name in ("results", "scores", "model", "cuts/test"):
        shutil.copytree(recipe / "exp" / name, exp / name, ignore=shutil.ignore_patterns("step.json"))
    run(ROOT / "steps/make_report.py", cuts, exp)  # from results that are older than the row
    assert "Top 2" not in (exp / "report.html").read_text()

    # The true language is second for every segment of `good`, and last for every one of `bad`.
    table, key = ScoreTable.read(exp / "scores/final/scores.tsv"), DataDir.read(cuts, needs=["utt2lang"]).utt2lang
    for name, own in (("good", 1.5), ("bad", -1.5)):
        for segment, row in zip(table.segments, table.values, strict=True):
            place = table.languages.index(key[segment])
            row[[place, place - 1, place - 2]] = own, 2.5, -0.5
        table.write(exp / "scores" / name / "scores.tsv")

    text = run(ROOT / "steps/make_results.py", "--systems", "good bad final", cuts, exp / "scores", exp)
    assert text.startswith((exp / "results/results.txt").read_text())
    assert re.search(r"  Top 2\ngood .* 100\.0\nbad .*  0\.0\n", text)
    rows = read_frame(exp / "results.tsv").query("condition == 'all'").set_index("system")
    assert list(rows["top2"][:2]) == [1, 0] and {"top2_low", "top2_high"} < set(rows)
    run(ROOT / "steps/make_report.py", cuts, exp)
    assert "<th>Top 2</th>" in (exp / "report.html").read_text()

    score = ROOT / "steps/score.py", exp / "scores/good/scores.tsv", cuts / "utt2lang"
    assert re.search(r"^Top 2 % +100\.00$", run(*score), re.M) and json.loads(run(*score, "--json"))["top2"] == 1

    for first, second, verdict in (("bad", "good", "better"), ("good", "bad", "worse")):
        said = run("lidkit", "compare", exp / "scores" / first, exp / "scores" / second)
        assert re.search(rf"Top 2 +{verdict} ", said) and "Top 2" in (tmp_path / "comparison/report.html").read_text()
        rows = read_frame(tmp_path / "comparison/comparison.tsv").query("measure == 'top2'")
        assert set(rows["verdict"]) == {verdict}
    assert re.search("Top 2 +better ", run("lidkit", "compare", exp / "scores/bad", recipe))  # an older run
