"""Whole runs of the driver and of the recipes, on small synthetic corpora."""

import csv
import os
import shutil
import signal
import subprocess
import time

import miniatures
import numpy as np
import pytest
from conftest import ROOT, SMALL_DEMO, call
from schedulers import sge, slurm  # noqa: F401

from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable

TOLERANCE = 0.01  # nats; docs/recipe.md states it
ONE_WINDOW = ["--windows", "20", "--augment", "false"]


def results(work):
    with (work / "exp/results.tsv").open() as file:
        return {(row["system"], row["condition"]): row for row in csv.DictReader(file, delimiter="\t")}


def scores(work, system="final"):
    return ScoreTable.read(work / "exp/scores" / system / "scores.tsv")


def dates(work):
    return {
        path: path.stat().st_mtime_ns
        for path in work.rglob("*")
        if path.is_file() and path.name not in ("run.json", ".run.lock", ".written")
    }


def test_the_demo_learns_and_says_that_it_is_synthetic(recipe):
    rows = results(recipe)
    assert {condition for system, condition in rows if system == "final"} == {"all", "3s", "10s"}
    assert {"w10_gaussian", "w20_cosine", "w20_logistic", "w20_exemplar_soft"} < {system for system, _ in rows}
    assert float(rows["final", "all"]["accuracy"]) > 0.7
    assert "synthetic" in (recipe / "exp/results/notes").read_text()
    train, dev, test = (
        set(DataDir.read(recipe / "data/sets" / name).utt2spk.values()) for name in ("train", "dev", "test")
    )
    assert not train & dev and not (train | dev) & test


def test_a_rerun_writes_nothing_and_prints_the_table(recipe):
    before = dates(recipe)
    assert "final" in call("./run.sh", "--work", recipe, "--windows", "10 20", "--nj", "1", *SMALL_DEMO).stdout
    assert dates(recipe) == before


def test_own_data_in_an_odd_folder_gives_the_same_scores_whatever_the_jobs_and_test_labels(recipe, tmp_path):
    """Also: relative paths, an unreadable test file, and a run that is killed and started again."""
    folder = tmp_path / "it's my JOB dir"
    shutil.copytree(recipe / "data/demo", folder)
    for name in ("train", "test"):
        scp = folder / name / "wav.scp"
        scp.write_text(scp.read_text().replace(f"{recipe}/data/demo/", ""))
    test = DataDir.read(folder / "test")
    test.utt2lang = dict(zip(test.utt2lang, np.roll(list(test.utt2lang.values()), 1), strict=True))
    test.utt2spk["lost"], test.utt2lang["lost"], test.wav["lost"] = "nobody", "thai", "lost.wav"
    test.write(folder / "test")

    command = [ROOT / "run.sh", "--train", "train", "--test", "test", "--work", ".", "--windows", "10 20", "--nj", "3"]
    run = subprocess.Popen(
        command, cwd=folder, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while not list(folder.glob("exp/extractor/w20/log/acc.1.*")):
        assert run.poll() is None
        time.sleep(0.05)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    gathered = (folder / "exp/extractor/w20/log/statistics.1.log").stat().st_mtime_ns
    assert "lost" in call(*command, cwd=folder).stdout
    assert (folder / "exp/extractor/w20/log/statistics.1.log").stat().st_mtime_ns == gathered

    expected = scores(recipe)
    np.testing.assert_allclose(scores(folder).select(expected.segments).values, expected.values, atol=TOLERANCE)
    assert not scores(folder).select(["lost", "lost@3s"]).values.any()
    assert int(results(folder)["final", "all"]["n"]) == len(test.utt2spk)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["slurm", "sge"])
def test_a_cluster_gives_the_local_scores_even_after_a_job_is_killed(scheduler, request, recipe, tmp_path):
    runner, work = request.getfixturevalue(scheduler), tmp_path / "it's my JOB dir"
    wrapper = tmp_path / "cmd"
    wrapper.write_text(
        f"""#!/bin/bash
        if [[ $* == *extractor/w20/log/acc.1* ]] && mkdir {tmp_path}/killed 2>/dev/null; then
          set -- "${{@:1:4}}" kill -9 '$BASHPID' ';' "${{@:5}}"
        fi
        exec {runner} "$@"
        """
    )
    wrapper.chmod(0o755)
    command = ["./run.sh", "--work", work, "--windows", "10 20", "--nj", "2", "--cmd", wrapper, *SMALL_DEMO]
    assert "acc.1" in call(*command, ok=False).stderr
    gathered = (work / "exp/extractor/w20/log/statistics.1.log").stat().st_mtime_ns
    call(*command)
    assert (work / "exp/extractor/w20/log/statistics.1.log").stat().st_mtime_ns == gathered
    np.testing.assert_allclose(scores(work).values, scores(recipe).values, atol=TOLERANCE)


@pytest.mark.parametrize("year", ["07", pytest.param("09", marks=pytest.mark.slow)])
def test_the_lre_recipes_run_on_miniature_discs(year, tmp_path):
    small = ["--num-gauss", "16", "--ivector-dim", "10", "--windows", "20", "--experiments", "false"]
    call(f"egs/lre{year}/v1/run.sh", "--corpus", miniatures.lre(tmp_path / "discs", year), "--work", tmp_path, *small)
    rows = results(tmp_path)
    for condition in ("all", "3s", "10s", "30s"):
        assert int(rows["final_open_set", condition]["n"]) > int(rows["final", condition]["n"]) > 0
    assert float(rows["final", "all"]["accuracy"]) > 0.55  # guesses get a quarter of these 36


@pytest.mark.parametrize("corpus", ["voxlingua107", "commonvoice", "fleurs"])
def test_the_open_recipes_reach_their_features(corpus, tmp_path):
    audio = getattr(miniatures, corpus)(tmp_path / "audio").relative_to(tmp_path)
    call(
        ROOT / f"egs/{corpus}/v1/run.sh",
        "--corpus",
        audio,
        "--work",
        "work",
        "--stop-stage",
        "1",
        *ONE_WINDOW,
        cwd=tmp_path,
    )
    assert (tmp_path / "work/exp/cuts/test/utt2cut").exists()
    assert not (tmp_path / "work/exp/ubm").exists()


def sets(tmp_path, train, test, *options, ok=True):
    """Run stage 0 on directories of (speaker, language) pairs, with no audio behind them."""
    for name, pairs in {"train": train, "test": test}.items():
        ids = [f"{name}{number}" for number in range(len(pairs))]
        speakers, languages = (dict(zip(ids, column, strict=True)) for column in zip(*pairs, strict=True))
        DataDir(speakers, languages, {key: f"/audio/{key}.wav" for key in ids}).write(tmp_path / "data" / name)
    data = ["--train", tmp_path / "data/train", "--test", tmp_path / "data/test"]
    return call("./run.sh", *data, "--work", tmp_path, "--stop-stage", "0", *options, ok=ok).stderr


TRAIN = [(f"s{number}", language) for number in range(6) for language in ("en", "iw")]


def test_shared_speakers_are_reported_before_training_and_kept_for_the_results(tmp_path):
    assert "share speakers" in sets(tmp_path, TRAIN, [("s1", "en"), ("t", "iw")])
    assert "s1" in (tmp_path / "data/sets/notes").read_text()
    assert "share speakers" not in sets(tmp_path, TRAIN, [("t", "en"), ("t", "iw")])


def test_an_outdated_language_code_is_reported_and_a_map_resolves_it(tmp_path):
    test = [("t", "en"), ("t", "he")]
    said = sets(tmp_path, TRAIN, test, ok=False)
    assert "has he" in said and "lacks iw" in said
    (tmp_path / "map").write_text("iw he\n")
    sets(tmp_path, TRAIN, test, "--language-map", tmp_path / "map")
    assert (tmp_path / "data/sets/targets").read_text().split() == ["en", "he"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--corpus", "nowhere"], "nowhere"),
        (["--train", "somewhere"], "--test"),
        (["--stage", "one"], "--stage"),
        (["--final-systems", "w99_gaussian"], "w99_gaussian"),
        (["--stage", "3"], "missing"),
    ],
)
def test_a_wrong_command_gets_a_message(options, message, tmp_path):
    assert message in call("./run.sh", "--work", tmp_path, *options, ok=False).stderr
