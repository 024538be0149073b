"""exp/report.html and its figures."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import call

from lidkit.evaluation.metrics import Trials
from lidkit.evaluation.results import write_rows
from lidkit.report import figures, run_tables
from lidkit.report.page import Page
from lidkit.report.tables import Cell, Table, measure, read_frame

AWKWARD = ["<script>alert(1)</script>", "$x^$&amp;", "日本語", "العربية", "_hidden", "=1+1", "nan"]


def results_of(scores, labels, speakers=None):
    scores, labels = np.array(scores, float), np.array(labels)
    return figures.Tested("all", scores, Trials(scores, labels), speakers or [str(n) for n in range(len(labels))])


def words_of(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_runs_report_has_its_figures_and_caveats_and_needs_no_other_file(recipe):
    html = (recipe / "exp/report.html").read_text()
    (row,) = read_frame(recipe / "exp/results.tsv").query("system == 'final' and condition == 'all'").iloc
    assert f"<b>{100 * row['cavg']:.1f}</b>" in html
    assert (row["no_interval"] if np.isnan(row["cavg_high"]) else f"to {100 * row['cavg_high']:.1f})") in html
    assert f"<li>{(recipe / 'data/sets/notes').read_text().splitlines()[0]}</li>" in html
    assert {"synthetic speech" in figure for figure in re.findall("<figure.*?</figure>", html, re.DOTALL)} == {True}
    assert not re.search(r'src=|<link|<script|href="[^#]|url\([^#]', html)
    for name in ("det", "calibration", "confusion", "languages"):
        svg = (recipe / f"exp/report/{name}.svg").read_text()
        assert svg in html and "synthetic speech" in words_of(svg)


def test_a_missing_stage_is_named(tmp_path):
    assert "results.tsv does not exist" in call("steps/make_report.py", tmp_path, tmp_path, ok=False).stderr


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [2, 7, 107])
def test_any_languages_stay_text(count):
    names = [*AWKWARD, *(f"language{n}" for n in range(100))][:count]
    labels = np.arange(3 * count) % max(count - 1, 2)  # a language may have no test segments
    test = results_of(
        np.random.default_rng(0).standard_normal((len(labels), count)) + 4 * np.eye(count)[labels], labels
    )
    page = Page("", "")
    page.notes(names)
    page.plots([figures.confusion(test, names), figures.by_language([test], names)])
    page.tables([run_tables.languages(pd.DataFrame({"language": names, "condition": names[0], "n": 1}))])
    assert "<script" not in page.html() and "$x^$&amp;amp;" in page.html()
    assert [set(names[1:]) <= set(words_of(svg)) for svg in page.svgs.values()] == [True, True]


def test_confusions_by_hand():
    test = results_of([[1, 0], [0, 1], [0, 0], [0, 1]], [0, 0, 0, 1])  # a segment with no speech is a tie
    np.testing.assert_allclose(figures.confusions(test), [[0.5, 0.5], [0, 1]])


def test_det_points_by_hand():
    test = results_of([[3, 0], [2, 0], [1, 0], [0, 4]], [0, 1, 0, 1])  # targets 4 3 1 -2, the others 2 -1 -3 -4
    np.testing.assert_allclose(figures.miss_rates(test.trials, np.array([0.1, 0.3, 0.6])), [0.5, 0.25, 0])


def test_calibration_has_wilsons_interval_and_widens_it_for_few_speakers():
    scores, labels = np.log([[0.6, 0.4]] * 4 + [[0.9, 0.1]] * 4), [0, 0, 1, 1, 0, 0, 0, 0]
    expected = [[0.6, 0.9], [0.5, 1], [0.15, 0.51], [0.85, 1]]
    np.testing.assert_allclose(figures.reliability(results_of(scores, labels)), expected, atol=1e-3)
    assert figures.reliability(results_of(scores, labels, list("aabbcdef")))[2, 0] == pytest.approx(0.0945, abs=1e-3)


def test_tables_come_back_as_they_were_written_and_markdown_stays_text(tmp_path):
    rows = [
        {"system": "=1", "condition": "001", "language": "nan", "n": 3, "lda": False}
        | {"gain": -0.25, "gain_low": -0.5, "gain_high": 0.1}
    ]
    write_rows(tmp_path / "table.tsv", rows)
    frame = read_frame(tmp_path / "table.tsv")
    assert frame.to_dict("records") == rows
    table = Table("", "", pd.DataFrame({"Name": [Cell("a|<b>")], "Gain": measure(frame, "gain")}))
    assert table.markdown().splitlines()[2] == r"| a\|\<b\> | -25.0 (-50.0 to +10.0) |".replace("-", "\N{MINUS SIGN}")
