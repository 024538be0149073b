"""exp/report.html and its figures."""

import json
import re
import shutil
import unicodedata
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import call, require

from lidkit.evaluation.metrics import Trials
from lidkit.evaluation.scoring import Condition, evaluate, write_rows
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import write_table
from lidkit.report import figures
from lidkit.report.page import Page
from lidkit.report.results_page import languages as languages_table
from lidkit.report.results_page import results_page
from lidkit.report.typesetting import Cell, Table, measure, read_frame

AWKWARD = ["<script>alert(1)</script>", "$x^$&amp;", "日本語", "العربية", "_hidden", "=1+1", "nan"]


def results_of(scores, labels, speakers=None):
    scores, labels = np.array(scores, float), np.array(labels)
    return Condition("all", Trials(scores, labels), speakers or [str(n) for n in range(len(labels))])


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
    for name in ("det", "det_systems", "calibration", "confusion", "languages"):
        svg = (recipe / f"exp/report/{name}.svg").read_text()
        assert svg in html and "synthetic speech" in words_of(svg)
        pdf = (recipe / f"exp/report/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Type3" not in pdf
    latex = (recipe / "exp/report/the_saved_model_final.tex").read_text()
    assert rf"\textbf{{{100 * row['cavg']:.1f}}}" in latex and "On synthetic speech." in latex


def test_the_report_states_the_command_the_options_the_seed_and_the_hours(recipe, tmp_path):
    for name in ("results", "scores", "model"):
        shutil.copytree(recipe / "exp" / name, tmp_path / name, ignore=shutil.ignore_patterns("step.json"))
    sets, options = DataDir.read(recipe / "data/sets/train"), {"seed": "7", "num_gauss": "<64>", "nj": "2"}
    for front_end in ("w10", "w20"):  # six minutes in every utterance, and in every altered copy
        write_table(tmp_path / "vectors" / front_end / "train/utt2speech", dict.fromkeys(sets.utt2spk, 360))
    (tmp_path / "run.json").write_text(json.dumps({"command": ["./run.sh", "--windows", "10 20"], "options": options}))
    command = ["steps/make_report.py", "--sets", recipe / "data/sets", recipe / "exp/cuts/test", tmp_path]
    call(*command, "--det-systems", "w10_gaussian w20_cosine")
    html = re.sub(r">\s+<", "><", unescape((tmp_path / "report.html").read_text()))
    assert "<pre>./run.sh --windows '10 20'</pre>" in html and "The seed is 7." in html
    assert "<td>--num-gauss</td><td><64></td>" in html and "--nj" not in html
    assert f"<td>{len(originals(sets)) / 10:.2f}</td></tr>" in html
    assert words_of((tmp_path / "report/det_systems.svg").read_text())[-4:-1] == ["final", "w10_gaussian", "w20_cosine"]
    assert "no system w99. It has final" in call(*command, "--det-systems", "w99", ok=False).stderr


def test_one_systems_page_needs_no_work_folder(tmp_path):
    names, labels = [f"u{n}" for n in range(40)], np.arange(40) % 2
    data = DataDir(dict(zip(names, names, strict=True)), {name: "ab"[n % 2] for n, name in enumerate(names)})
    table = ScoreTable(names, ["a", "b"], np.eye(2)[np.where(np.arange(40) < 10, 1 - labels, labels)])
    results_page(table, data, pd.DataFrame(evaluate("final", table, data)[0]), ["A note."]).save(
        tmp_path, tmp_path / "x"
    )
    html = (tmp_path / "report.html").read_text()
    assert "<b>25.0</b>" in html and "A note." in html and "All systems" not in html
    assert (tmp_path / "x/det.pdf").is_file()


def test_latex_sets_any_text_as_it_is(tmp_path):
    require(shutil.which("pdflatex") and shutil.which("pdftotext"), "needs pdflatex and pdftotext")
    texts = [r"\input{x}", "[1]", "*a", "5%&#$", "a<b>|c", "--seed", "é"]
    page = Page("", "")
    cells = pd.DataFrame({"a_b^~": texts, "Gain": Cell("\N{MINUS SIGN}1", "(1\N{EN DASH}2)", strong=True)})
    page.tables([Table("10%", "One\n\ntwo }", cells)] * 2)
    page.save(tmp_path)
    inputs = "".join(rf"\input{{{name}}}" for name in page.files)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{graphicx}}\begin{{document}}{inputs}\end{{document}}"
    )
    call("pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex", cwd=tmp_path)
    words = unicodedata.normalize("NFC", call("pdftotext", "-layout", "paper.pdf", "-", cwd=tmp_path).stdout).split()
    assert [words.count(text) for text in [*texts, "10%."]] == [2] * 8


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
    page.plots([figures.confusion(test.trials, names), figures.by_language([test], names)])
    page.tables([languages_table(pd.DataFrame({"language": names, "condition": names[0], "n": 1}))])
    assert "<script" not in page.html() and "$x^$&amp;amp;" in page.html()
    assert all(set(names[1:]) <= set(words_of(page.files[name])) for name in ("confusion.svg", "languages.svg"))


def test_confusions_by_hand():
    test = results_of([[1, 0], [0, 1], [0, 0], [0, 1]], [0, 0, 0, 1])  # a segment with no speech is a tie
    np.testing.assert_allclose(figures.confusions(test.trials), [[0.5, 0.5], [0, 1]])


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
    table = Table("", "", pd.DataFrame({"Name": [Cell("a|<b>")], "Gain": measure(frame, "gain", sign="+")}))
    assert table.markdown().splitlines()[2] == r"| a\|\<b\> | -25.0 (-50.0 to +10.0) |".replace("-", "\N{MINUS SIGN}")
