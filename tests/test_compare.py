"""`lidkit compare`, and the paired intervals behind it."""

import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, call
from scipy import stats
from test_report import words_of

from lidkit.errors import LidkitError
from lidkit.evaluation.bootstrap import Bootstrap, difference
from lidkit.evaluation.comparison import Scored, compare
from lidkit.evaluation.metrics import Trials
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.report.compare import options, read
from lidkit.report.typesetting import read_frame


def system(name, skill, seed=0, languages="abc", speakers=20):
    """Two utterances of each of so many speakers in the languages a, b and c, with a cut of each."""
    keys = [(f"{language}{number}", language) for language in "abc" for number in range(speakers)]
    data = DataDir({}, extra={"utt2cut": {}, "utt2condition": {}})
    for (speaker, language), take, condition in ((k, t, c) for k in keys for t in "12" for c in ("all", "3s")):
        segment = f"{speaker}-{take}" + "@3s" * (condition == "3s")
        data.utt2spk[segment], data.utt2lang[segment], data.extra["utt2condition"][segment] = (
            speaker,
            language,
            condition,
        )
        data.extra["utt2cut"][segment] = f"{speaker}-{take} {'1 4' if condition == '3s' else '0 -1'}"
    truth = np.array([[spoken == language for language in languages] for spoken in data.utt2lang.values()])
    scores = skill * truth + np.random.default_rng(seed).standard_normal(truth.shape)
    return Scored(name, ScoreTable(list(data.utt2spk), list(languages), scores), data)


def save(scored, folder, contents=(), **options):
    """As `lidkit evaluate` does."""
    scored.data.write(folder)
    scored.table.write(folder / "scores.tsv")
    if options:
        (folder / "run.json").write_text(json.dumps({"command": [], "options": options, "contents": dict(contents)}))


def mean_error(errors, labels, speakers):
    """The mean of (segments,) errors, on the test set and on the bootstrap's draws."""
    trials = Trials(np.eye(labels.max() + 1)[labels], labels)
    return Bootstrap(labels, speakers.tolist()).measure(trials, lambda drawn: np.average(errors, weights=drawn.counts))


def verdicts(rows):
    return {row["verdict"] for row in rows}


def test_the_interval_of_a_mean_is_the_paired_t_intervals_over_speakers():
    speakers = np.repeat(np.arange(12), 5)
    first = np.random.default_rng(0).random(12)  # speakers differ far more than the systems do
    second = first - 0.02 + 0.01 * np.random.default_rng(1).standard_normal(12)
    found = difference(*(mean_error(errors[speakers], speakers % 2, speakers) for errors in (first, second)))
    expected = stats.ttest_rel(second, first).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.05 * (expected.high - expected.low))
    assert found.verdict == "better"


def test_a_difference_that_is_not_there_is_seldom_found():
    generator, speakers = np.random.default_rng(0), np.repeat(np.arange(6), 10)

    def measured():
        errors = generator.standard_normal(6)[speakers]  # a speaker's segments fail together
        return mean_error(errors, speakers % 2, speakers)

    assert 2 <= sum(difference(measured(), measured()).verdict != "no clear difference" for _ in range(200)) <= 20


def test_every_measure_gets_a_verdict_on_the_second_system():
    weak, strong = system("weak", 0.5), system("strong", 3, seed=1)
    rows, notes = compare(weak, strong)
    assert (len(rows), verdicts(rows), notes) == (12, {"better"}, [])
    assert [row["difference"] > 0 for row in rows[:6]] == [True] + [False] * 5
    assert verdicts(compare(strong, weak)[0]) == {"worse"}
    assert verdicts(compare(weak, weak)[0]) == {"the same"}


def test_too_few_speakers_give_no_interval_and_the_reason():
    rows, notes = compare(system("weak", 0, speakers=2), system("strong", 9, speakers=2))
    assert verdicts(rows) == {"too few speakers"} and np.isnan([row["difference_low"] for row in rows]).all()
    assert "fewer than 3 test speakers in a, b, c" in notes[0]


def test_segments_and_languages_are_matched_by_name_with_or_without_a_speaker_in_front():
    first = system("first", 1, languages="abcd")
    kept = [segment for segment in first.table.segments[::-1] if not segment.startswith("a0-")]
    tables = first.data.subset(kept).tables()
    renamed = {segment: f"{first.data.utt2spk[segment]}!{segment}" for segment in kept}
    data = DataDir.from_tables(
        {name: {renamed[k]: table[k] for k in kept} for name, table in tables.items() if "utt2" in name}, None
    )
    data.utt2spk = {segment: segment for segment in data.utt2spk}  # this run does not know the speakers
    table = ScoreTable(list(renamed.values()), list("cba"), first.table.select(kept, list("cba")).values)
    rows, notes = compare(Scored("second", table, data), first)
    assert (verdicts(rows), rows[0]["n"], rows[0]["speakers"]) == ({"the same"}, 118, 59)
    assert "without d" in notes[0] and "without 4 of the 240 segments and cuts of first" in notes[1]


def test_other_audio_of_the_same_name_is_left_out_but_an_unreadable_file_counts():
    first, second = system("first", 1), system("second", 1)
    second.data.utt2lang["a0-1"] = "b"
    second.data.extra["utt2cut"] |= {"a1-1@3s": "a1-1 2 5", "a2-1@3s": "a2-1 1.01 4.01", "a3-1@3s": "a3-1 0 0"}
    assert {row["n"] for row in compare(first, second)[0]} == {118}


def test_a_system_with_no_scores_for_the_cuts_is_compared_on_whole_utterances():
    first = system("first", 1)
    rows, _ = compare(first, Scored("second", first.table.select(first.table.segments[::2]), first.data))
    assert {(row["condition"], row["n"]) for row in rows} == {("all", 120)}


def test_runs_with_nothing_in_common_are_refused():
    first = system("first", 1)
    with pytest.raises(LidkitError, match="two languages in common: first has a, b, c; second has a, x"):
        compare(first, system("second", 1, languages="ax"))
    halves = (first.data.subset(s for s in first.data.utt2spk if f"-{take}" in s) for take in "12")
    with pytest.raises(LidkitError, match="do not share test segments"):
        compare(*(Scored("half", first.table, half) for half in halves))


def test_three_folders_in_pairs_with_their_options_and_notes(tmp_path):
    names = ["_old", "=a&<b>", "Measure"]
    save(system("", 0.5), tmp_path / names[0], seed="0", num_gauss="64", nj="1", windows="20")
    save(system("", 3, seed=1), tmp_path / names[1], seed="0", num_gauss="128", nj="8", windows="")
    save(system("", 3, seed=2), tmp_path / names[2])
    (tmp_path / names[1] / "notes").write_text("The train and test sets share speakers.\n")
    said = call("lidkit", "compare", *names, cwd=tmp_path).stdout
    assert "=a&<b> is better than _old" in said and "no clear difference between Measure and =a&<b>" in said
    assert re.findall(r"(--\S+) +(\S+) +(\S+)", said) == [("--num-gauss", "64", "128"), ("--windows", "20", "(empty)")]
    assert "Measure has no record" in said and "=a&<b>: The train and test sets share speakers." in said

    out = tmp_path / "comparison"
    assert len(pd.read_csv(out / "comparison.tsv", sep="\t").query('second == "\'=a&<b>"')) == 12
    assert set(names) < set(words_of((out / "det_3s.svg").read_text())) and (out / "det_all.pdf").is_file()
    assert "a&<b>" not in (out / "report.html").read_text()
    assert "holds other files" in call("lidkit", "compare", *names, "--out", "_old", cwd=tmp_path, ok=False).stderr
    assert "gone holds no labelled scores" in call("lidkit", "compare", "_old", "gone", cwd=tmp_path, ok=False).stderr


def test_an_option_that_names_a_file_differs_if_the_file_does(tmp_path):
    save(system("", 1), tmp_path / "a", {"mfcc_config": "1", "vad_config": "2"}, mfcc_config="/a", vad_config="/v")
    save(system("", 1), tmp_path / "b", {"mfcc_config": "1", "vad_config": "3"}, mfcc_config="/b", vad_config="/v")
    (table,), _ = options([read(name, tmp_path / name) for name in "ab"])
    assert table.markdown().splitlines()[2:] == ["| --vad-config | /v (version 2) | /v (version 3) |"]


def test_the_manuals_commands(recipe, tmp_path):
    for work in (tmp_path, tmp_path / "base", tmp_path / "wide"):
        for name in ("results", "scores", "model", "cuts/test"):
            shutil.copytree(recipe / "exp" / name, work / "exp" / name, ignore=shutil.ignore_patterns("step.json"))
    shutil.copy(recipe / "exp/scores/w10_gaussian/scores.tsv", tmp_path / "base/exp/scores/final")
    shutil.copytree(recipe / "data/sets", tmp_path / "data/sets")
    (tmp_path / "steps").symlink_to(ROOT / "steps")
    manual = (ROOT / "docs/after-training.md").read_text()
    commands = re.findall(r"^(?:lidkit compare|steps/make_report\.py) .*", manual, re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        call(*shlex.split(command), cwd=tmp_path)

    results = read_frame(recipe / "exp/results.tsv").set_index(["system", "condition"])
    for row in read_frame(tmp_path / "comparison/comparison.tsv").itertuples():
        expected = [results.loc[(name, row.condition), row.measure] for name in ("w10_gaussian", "final")]
        assert (row.first, row.second, [row.first_value, row.second_value]) == ("base", "wide", expected)
    assert "synthetic speech" in words_of((tmp_path / "fusion/det_all.svg").read_text())
    for name in re.findall(r"\{(exp/report/\S+?)\}", manual):
        assert (tmp_path / name).is_file()
