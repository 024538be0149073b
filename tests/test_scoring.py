"""The measures against NIST's scorer and a published system, and the score table's reader."""

import json

import numpy as np
import pytest
from conftest import call
from scipy.spatial import ConvexHull

from lidkit.errors import LidkitError
from lidkit.evaluation import bootstrap
from lidkit.evaluation.metrics import Trials, detection_llrs
from lidkit.io.scores import ScoreTable

# The expected Cavg values are those that NIST's LRE07 scorer prints for this table.
LANGUAGES = ["chinese", "english", "farsi"]
KEY = ["chinese"] * 3 + ["english"] * 2 + ["farsi"] * 2 + ["french", "italian"]
SCORES = np.array([[3, 1, 0, -1, 0, -2, 1, 0, 2], [0, 1.2, 2, 2, 1, 0, -1, 0, 0], [-1, -2, -1, 0, 0.8, 3, 0, -1, 0]]).T
OUT = np.array([0, 0, -1, 0, 2, 1, -2, 2, 1.0])
NAMES = [f"s{number}" for number in range(9)]


def score(folder, *options, key=KEY, out=None, rows=9, ok=True):
    ScoreTable(NAMES[:rows], LANGUAGES, SCORES[:rows], out).write(folder / "scores.tsv")
    (folder / "key").write_text("".join(f"{name} {label}\n" for name, label in zip(NAMES, key, strict=False)))
    done = call("steps/score.py", folder / "scores.tsv", folder / "key", "--json", *options, ok=ok)
    return json.loads(done.stdout) if ok else done.stderr


def test_the_worked_example(tmp_path):
    closed = {"n": 7, "accuracy": 4 / 7, "cavg": 0.277778, "min_cavg": 0.194444, "eer": 0.238095, "cllr": 1.070515}
    assert score(tmp_path) == pytest.approx(closed, abs=1e-6)
    opened = score(tmp_path, out=OUT)
    assert [opened[name] for name in ("n", "cavg", "min_cavg", "cllr")] == pytest.approx(
        [9, 0.230556, 0.116667, 1.343681], abs=1e-6
    )
    np.testing.assert_allclose(detection_llrs(SCORES)[0], [3.379885, -2.325003, -3.355440], atol=1e-6)
    np.testing.assert_allclose(detection_llrs(SCORES, OUT)[0], [3.210272, -1.877329, -2.905930], atol=1e-6)


def test_a_published_system(shared):
    folder = shared / "oracles/adi17"
    result = json.loads(call("steps/score.py", folder / "scores.tsv", folder / "utt2lang", "--json").stdout)
    assert result["n"] == 8955
    assert [result[name] for name in ("accuracy", "cavg", "cllr")] == pytest.approx([0.8303, 0.05827, 0.9827], abs=5e-5)


def test_a_missing_score_is_named(tmp_path):
    assert "s6" in score(tmp_path, key=KEY[:7], rows=6, ok=False)


def test_another_name_for_a_language_is_refused_until_mapped(tmp_path):
    key = [label.replace("farsi", "persian") for label in KEY[:7]]
    message = score(tmp_path, key=key, ok=False)
    assert "persian" in message and "farsi" in message and "--language-map" in message
    (tmp_path / "map").write_text("persian farsi\n")
    assert score(tmp_path, "--language-map", tmp_path / "map", key=key)["cavg"] == pytest.approx(0.277778, abs=1e-6)


def test_a_label_in_the_wrong_case_is_not_taken_for_another_language(tmp_path):
    assert "Chinese and chinese" in score(tmp_path, key=["Chinese", *KEY[1:]], ok=False)


def test_breakdowns_and_intervals(tmp_path):
    (tmp_path / "groups").write_text("".join(f"{name} g{number % 2}\n" for number, name in enumerate(NAMES)))
    result = score(tmp_path, "--by-language", "--utt2spk", tmp_path / "groups", "--utt2condition", tmp_path / "groups")
    assert np.mean([row["cavg"] for row in result["languages"].values()]) == pytest.approx(result["cavg"])
    assert [row["n"] for row in result["conditions"].values()] == [4, 3]
    assert result["cavg_low"] <= result["cavg"] <= result["cavg_high"]


def test_flat_scores_carry_no_information():
    measures = Trials(np.full((28, 14), 3.7), np.arange(28) % 14).measures()
    assert measures == pytest.approx({"accuracy": 0, "cavg": 0.5, "min_cavg": 0.5, "eer": 0.5, "cllr": np.log2(14)})


def test_huge_scores_stay_exact():
    np.testing.assert_allclose(
        detection_llrs(np.array([[5000.0, 0, 0]]))[0], [5000, -5000 + np.log(2), -5000 + np.log(2)]
    )


@pytest.mark.parametrize("seed", range(10))
def test_measures_follow_their_definitions(seed):
    generator = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(4), generator.integers(4, size=40)])  # a fifth language is absent
    scores = np.round(generator.normal(size=(44, 5)) + 1.5 * np.eye(5)[labels], seed % 3)
    trials, llrs = Trials(scores, labels), detection_llrs(scores)

    def cavg(threshold):
        accepted = np.array([(llrs[labels == language, :4] > threshold).mean(axis=0) for language in range(4)])
        return 0.5 * (1 - accepted.diagonal().mean()) + 0.5 * accepted[~np.eye(4, dtype=bool)].mean()

    hull = ConvexHull(np.vstack([np.column_stack(trials.roc()), [1, 1]])).equations
    eer = max(-c / (a + b) for a, b, c in hull if a + b < 0)
    measures = trials.measures()
    assert [measures["cavg"], measures["eer"]] == pytest.approx([cavg(0), eer])
    assert measures["min_cavg"] == pytest.approx(min(map(cavg, llrs.ravel())))

    counts = next(bootstrap.speaker_draws([str(row // 2) for row in range(44)]))
    assert trials.measures(counts) == pytest.approx(Trials(scores.repeat(counts, 0), labels.repeat(counts)).measures())


@pytest.mark.parametrize(
    "text",
    [
        "segmentid\tNA\tnan\n001\t1.5\t-2\n",
        "\ufeffSegmentID\tNA\tnan\r\n\r\n001\t1.5\t-2e0\t\r\n",
        'My scores\n"segmentid";"NA";"nan"\n"001";1.5;-2\n;;\n',
        "NA,nan,segmentid\n1.5,-2,001\n",
        "segmentid  NA nan\n001  1.5  -2",
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "table").write_bytes(text.encode())
    table = ScoreTable.read(tmp_path / "table")
    assert (table.segments, table.languages, table.values.tolist()) == (["001"], ["NA", "nan"], [[1.5, -2]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a\t1\n", "line 2: 2 fields"),
        ("a\t1\tnan\n", "line 2.*finite"),
        ("a\t1,5\t2\n", "line 2.*1,5"),
        ("a\t1\t2\n" * 2, "line 3"),
    ],
)
def test_a_bad_row_is_named(rows, message, tmp_path):
    (tmp_path / "table").write_text("segmentid\tde\ten\n" + rows)
    with pytest.raises(LidkitError, match=message):
        ScoreTable.read(tmp_path / "table")


def test_a_table_survives_writing(tmp_path):
    table = ScoreTable(['"odd', "a,b;c", "é"], ["x", "y"], np.arange(6.0).reshape(3, 2), np.ones(3))
    table.write(tmp_path / "table")
    again = ScoreTable.read(tmp_path / "table")
    assert (again.segments, again.values.tolist(), again.out.tolist()) == (
        table.segments,
        table.values.tolist(),
        [1] * 3,
    )
