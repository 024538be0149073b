"""The measures against NIST's scorer and a published system, and the score table's reader."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import call
from scipy.spatial import ConvexHull
from scipy.special import softmax

from lidkit.errors import LidkitError
from lidkit.evaluation import scoring
from lidkit.evaluation.bootstrap import Bootstrap
from lidkit.evaluation.metrics import Trials, detection_llrs
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.recipe import results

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
    opened = score(tmp_path, out=OUT)
    closed["cprimary"] = opened["cprimary"]  # the class `out` does not change it
    assert score(tmp_path) == pytest.approx(closed, abs=1e-6)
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
    assert result["cavg_low"] is result["cavg_high"] is None
    assert result["no_interval"] == "fewer than 3 test speakers in chinese, english, farsi"


def test_flat_scores_carry_no_information():
    measures = Trials(np.full((28, 14), 3.7), np.arange(28) % 14).measures()
    expected = {"accuracy": 0, "cavg": 0.5, "min_cavg": 0.5, "eer": 0.5, "cllr": np.log2(14), "cprimary": 1}
    assert measures == pytest.approx(expected)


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

    def cavg(threshold, prior=0.5):
        accepted = np.array([(llrs[labels == language, :4] > threshold).mean(axis=0) for language in range(4)])
        return prior * (1 - accepted.diagonal().mean()) + (1 - prior) * accepted[~np.eye(4, dtype=bool)].mean()

    hull = ConvexHull(np.vstack([np.column_stack(trials.roc()), [1, 1]])).equations
    eer = max(-c / (a + b) for a, b, c in hull if a + b < 0)
    measures = trials.measures()
    assert [measures["cavg"], measures["eer"]] == pytest.approx([cavg(0), eer])
    assert measures["min_cavg"] == pytest.approx(min(map(cavg, llrs.ravel())))
    assert measures["cprimary"] == pytest.approx(cavg(0) + 5 * cavg(np.log(9), prior=0.1))

    counts = next(iter(Bootstrap(labels, [str(row // 2) for row in range(44)])))
    repeated = Trials(scores.repeat(counts, 0), labels.repeat(counts))
    assert trials.drawn(counts).measures() == pytest.approx(repeated.measures())
    assert trials.measures() == measures


@pytest.mark.parametrize(
    "text",
    [
        "segmentid\tNA\tnan\n001\t1.5\t-2\n",
        "\ufeffSegmentID\tNA\tnan\r\n\r\n001\t1.5\t-2e0\t\r\n",
        'My scores\n"segmentid";"NA";"nan"\n"001";1.5;-2\n;;\n',
        "NA,nan,segmentid\n1.5,-2,001\n",
        "segmentid;NA;nan\n001;1,500;-2\n",
        ",segmentid,NA,nan\n7,001,1.5,-2\n",
        "Unnamed: 0\tindex\tsegmentid\tNA\tnan\n0\t0\t001\t1.5\t-2\n# the end\n",
        '"","segmentid","NA","nan"\n"1","001",1.5,-2\n',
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
    table = ScoreTable(['"odd', "a,b;c", "é"], ['"x', "y"], np.arange(6.0).reshape(3, 2), np.ones(3))
    table.write(tmp_path / "table")
    again = ScoreTable.read(tmp_path / "table")
    assert (again.segments, again.values.tolist(), again.out.tolist()) == (
        table.segments,
        table.values.tolist(),
        [1] * 3,
    )


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+x", "-1+1", "@SUM(A1)", '"=1"', "'=1", "'t_Zandt"]
    ScoreTable([*names, "-video_1---0.5@3s"], names, np.eye(8, 7) - 2).write(tmp_path / "table")
    *cells, video = (tmp_path / "table").read_text().split()[:-7]
    assert not [cell for cell in cells if cell[0] in '=+-@"' and not cell.endswith(".000000")]
    again = ScoreTable.read(tmp_path / "table")
    assert (again.segments, again.languages, video) == ([*names, video], names, "-video_1---0.5@3s")

    (tmp_path / "table").write_text("segmentid\t=1+1\t-x\n@a\t1.0\t2.0\n")  # as 1.0.0 wrote it
    old = ScoreTable.read(tmp_path / "table")
    assert (old.segments, old.languages) == (["@a"], ["=1+1", "-x"])


@pytest.fixture
def system():
    """A data frame of 60 segments' scores, and their key."""
    labels = np.arange(60) % 3
    values = np.random.default_rng(0).normal(size=(60, 3)) + 1.5 * np.eye(3)[labels]
    frame = pd.DataFrame(values, pd.Index([f"u{n}" for n in range(60)], name="segmentid"), LANGUAGES)
    return frame, dict(zip(frame.index, np.take(LANGUAGES, labels).tolist(), strict=True))


def measured(path, key):
    table = ScoreTable.read(path)
    scoring.check_table(table, key.values())
    return scoring.trials_of(table, key)[0].measures()


def posteriors(frame):
    return frame.apply(softmax, axis=1, result_type="broadcast")


def trial_list(frame):
    return frame.reset_index().melt("segmentid", var_name="language", value_name="score").sample(frac=1, random_state=0)


SAVERS = {
    "index": lambda frame, path: frame.reset_index().sample(frac=1, random_state=0).to_csv(path, sep="\t"),
    "commas": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
    "posteriors": lambda frame, path: posteriors(frame).to_csv(path, float_format="%.6f"),
    "per cent": lambda frame, path: (100 * posteriors(frame)).to_csv(path),
    "base 10": lambda frame, path: np.log10(posteriors(frame)).to_csv(path),
    "costs": lambda frame, path: (-np.log(posteriors(frame))).to_csv(path),
    "trials": lambda frame, path: trial_list(frame).iloc[:, [1, 0, 2]].to_csv(path, sep=" ", header=False, index=False),
    "trials, headed": lambda frame, path: trial_list(frame).to_csv(path, index=False),
}


@pytest.mark.parametrize("form", SAVERS)
def test_other_forms_of_the_scores_give_the_same_figures(system, form, tmp_path):
    frame, key = system
    SAVERS[form](frame, tmp_path / "scores")
    expected = Trials(frame.to_numpy(), np.arange(60) % 3).measures()
    assert measured(tmp_path / "scores", key) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(row=range(60)), "the column row is no language"),
        (lambda frame: frame.assign(seconds=np.linspace(3, 9, 60)), "the column seconds is no language"),
        (lambda frame: frame.assign(label=np.arange(60) % 2), "the column label is no language"),
        (lambda frame: frame.rename(columns={"farsi": "Unnamed: 3"}), "column 4, 'Unnamed: 3'"),
        (lambda frame: frame.assign(note="checked"), "line 2, under note"),
        (lambda frame: 1 / (1 + np.exp(-frame)), "between 0 and 1"),
        (lambda frame: trial_list(frame).set_index("segmentid")[1:], "has no trial"),
        (lambda frame: trial_list(frame).set_index("segmentid").iloc[[*range(180), 0]], "line 182.*line 2"),
    ],
)
def test_what_is_not_a_full_set_of_scores_is_refused(system, change, message, tmp_path):
    frame, key = system
    change(frame).to_csv(tmp_path / "scores")
    with pytest.raises(LidkitError, match=message):
        measured(tmp_path / "scores", key)


@pytest.mark.parametrize("form", ["{0} {1} {2}\n", "{1}\t{0}\t{2}\r\n"])
def test_a_list_of_trials_is_scored_against_a_list_of_targets(form, tmp_path):
    trials = [(language, NAMES[row], row, n) for n, language in enumerate(LANGUAGES) for row in range(9)]
    (tmp_path / "list").write_text("".join(form.format(a, b, SCORES[row, n]) for a, b, row, n in trials))
    truths = [form.format(a, b, "target" if KEY[row] == a else "nontarget") for a, b, row, _ in trials]
    (tmp_path / "trials").write_text("".join(truths))
    done = call("steps/score.py", tmp_path / "list", tmp_path / "trials", "--json")
    assert json.loads(done.stdout) == score(tmp_path)


@pytest.mark.parametrize(
    ("speaker_of", "rows", "gain", "reason"),
    [
        (lambda n: f"s{n // 6}", range(60), 0, ""),
        (lambda n: "anna", range(60), 0, "fewer than 3 test speakers in chinese, english, farsi"),
        (str, [n for n in range(60) if n % 3 or n < 6], 0, "fewer than 3 test speakers in chinese"),
        (str, range(60), 9, "the measure is the same for every draw of these speakers"),
    ],
)
def test_an_interval_is_given_only_where_the_speakers_can_support_one(system, speaker_of, rows, gain, reason):
    frame, key = system
    table = ScoreTable(list(key), LANGUAGES, frame.to_numpy() + gain * np.eye(3)[np.arange(60) % 3])
    found, _ = scoring.evaluate("final", table, DataDir({f"u{n}": speaker_of(n) for n in rows}, key))
    (row,) = found
    assert row["no_interval"] == reason
    assert np.isnan(row["cavg_low"]) if reason else row["cavg_low"] < row["cavg"] < row["cavg_high"]
    assert ("(no interval)" in results.as_text(found)) == bool(reason)
    assert [note.partition(": ")[2] for note in results.interval_notes(found)] == [f"{reason}."] * bool(reason)
