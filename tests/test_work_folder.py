"""The work folder: what it remembers, what it refuses to serve, and what it leaves alone."""

import json
import os
import shutil
import subprocess
import time

import numpy as np
import pytest
import soundfile
from conftest import ROOT, call

import lidkit
from lidkit.errors import LidkitError
from lidkit.io import owned
from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir
from lidkit.io.tables import read_table, write_table
from lidkit.recipe.work import Record

FIRST_RELEASE, SECOND_RELEASE = "e8ff0f1", "aea03fe"
SMALL = ["--windows", "20", "--augment", "false", "--num-gauss", "4", "--ivector-dim", "3", "--nj", "1"]


def run(work, *options, **more):
    return call(ROOT / "run.sh", "--work", work, *options, **more)


def record(work):
    return json.loads((work / "exp/run.json").read_text())


def test_a_later_call_needs_only_the_folder_and_never_serves_outdated_results(small_corpus, tmp_path):
    work, corpus = tmp_path / "my work", shutil.copytree(small_corpus, tmp_path / "my corpus")
    table = run(work, "--corpus", "my corpus", *SMALL, cwd=tmp_path).stdout.partition("Condition")[2]
    model = (work / "exp/model/model.json").read_bytes()
    assert table in run(work).stdout and table in run(work, "--stage", "9").stdout
    assert (work / "exp/model/model.json").read_bytes() == model and not (work / "data/demo").exists()
    assert f"--corpus {corpus}" in " ".join(record(work)["command"])

    said = run(work, "--stage", "6", "--targets", "german thai", ok=False).stderr
    assert "--targets was '' and is now 'german thai'" in said and "start from --stage 0" in said
    assert "start from --stage 3" in run(work, "--stage", "6", "--ridge", "5", ok=False).stderr
    assert "nowhere" in run(work, "--corpus", "nowhere", ok=False).stderr
    run(work, "--stage", "9")  # a call that was refused has changed nothing

    assert (
        "--ivector-dim was 3 and is now 2"
        in run(work, "--ivector-dim", "2", "--stage", "3", "--stop-stage", "3").stderr
    )
    assert "start from --stage 4" in run(work, "--stage", "9", ok=False).stderr

    clip = next(iter(read_table(work / "data/sets/test/wav.scp").values()))
    soundfile.write(clip, soundfile.read(clip)[0][::-1], 8000)
    assert "the audio of the test set has changed" in run(work, "--stage", "2", ok=False).stderr
    shutil.rmtree(corpus)
    run(work, "--stage", "4", "--stop-stage", "4")  # audio that is offline has not changed


def test_an_edited_file_of_settings_outdates_its_stage(tmp_path):
    (conf := tmp_path / "sdc.conf").write_text("--num-blocks=4\n")
    kept = Record()
    assert kept.update({"sdc_config": str(conf), "nj": "1"}, tmp_path) == {}
    moved = shutil.copy(conf, tmp_path / "moved.conf")
    assert kept.update({"sdc_config": str(moved), "nj": "2"}, tmp_path) == {} and kept.outdated is None
    moved.write_text("--num-blocks=5\n")
    assert kept.update({"sdc_config": str(moved)}, tmp_path) == {"sdc_config": f"{moved} has changed"}
    assert kept.outdated == 2


@pytest.mark.parametrize(
    ("before", "given", "after"),
    [
        ("corpus=a dev=d windows=20", "train=t test=u", "train=t test=u windows=20"),
        ("corpus=a dev=d", "corpus=a", "corpus=a dev=d"),
        ("train=t test=u", "train=v", "train=v test=u"),
        ("train=t test=u", "corpus=a", "corpus=a"),
        ("arguments=--voices,9", "train=t test=u", "train=t test=u"),
        ("corpus=a arguments=--year,07,--key,k", "arguments=--year,07", "corpus=a arguments=--year,07,--key,k"),
    ],
)
def test_what_a_call_keeps_of_earlier_ones(before, given, after):
    before, given, after = (
        dict(word.replace(",", "\n").split("=") for word in text.split()) for text in (before, given, after)
    )
    assert {name: value for name, value in Record(given=before).recall(given).items() if "caller" not in name} == after


def test_relative_paths_in_the_data_keep_their_meaning_in_later_calls(small_corpus, tmp_path):
    files = sorted(str(file.relative_to(small_corpus)) for file in small_corpus.rglob("*.wav"))
    speakers, languages = ({file: file.split("/")[part] for file in files} for part in (1, 0))
    DataDir(speakers, languages, {file: file for file in files}).write(tmp_path / "mine")
    run(tmp_path, "--corpus", tmp_path / "mine", "--stop-stage", "0", cwd=small_corpus)
    run(tmp_path, "--stop-stage", "0", cwd=tmp_path)
    assert all(file.startswith(str(small_corpus)) for file in read_table(tmp_path / "data/sets/test/wav.scp").values())


def test_a_recipes_defaults_yield_to_the_folder_and_are_found_again(small_corpus, tmp_path):
    (defaults := tmp_path / "run.conf").write_text("seed=1\nridge=7\n")
    run(tmp_path, "--defaults", defaults, "--corpus", small_corpus, "--seed", "2", "--stop-stage", "0")
    defaults.write_text("seed=1\nridge=8\n")
    run(tmp_path, "--stop-stage", "0")
    assert [record(tmp_path)["options"][name] for name in ("seed", "ridge")] == ["2", "8"]


def test_a_busy_folder_is_refused(small_corpus, tmp_path):
    (slow := tmp_path / "prepare").write_text(f"#!/bin/sh\ntouch {tmp_path}/began\nexec sleep 600\n")
    slow.chmod(0o755)
    first = subprocess.Popen([ROOT / "run.sh", "--work", tmp_path, "--corpus", small_corpus, "--prepare", slow])
    try:
        while not (tmp_path / "began").exists():
            assert first.poll() is None
            time.sleep(0.05)
        before = record(tmp_path)
        assert f"another run (process {first.pid} " in run(tmp_path, "--corpus", small_corpus / "thai", ok=False).stderr
        assert record(tmp_path) == before
    finally:
        first.terminate()
        first.wait()
    run(tmp_path, "--prepare", "", "--stop-stage", "0")


@pytest.mark.parametrize("name", ["exp/run.json", "exp/systems.tsv", "data/sets/targets"])
def test_a_file_in_the_way_stops_the_run_and_stays(name, small_corpus, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text("mine")
    assert name in run(tmp_path, "--corpus", small_corpus, "--stop-stage", "0", ok=False).stderr
    assert (tmp_path / name).read_text() == "mine"


def test_results_of_the_users_own_are_not_replaced(recipe, tmp_path):
    (tmp_path / "results.tsv").write_text("mine")
    command = ["steps/make_results.py", recipe / "exp/cuts/test", recipe / "exp/scores", tmp_path]
    assert "did not write" in call(*command, ok=False).stderr and (tmp_path / "results.tsv").read_text() == "mine"
    (tmp_path / "results.tsv").unlink()
    call(*command)
    assert (tmp_path / "results.tsv").read_text().startswith("system")


def test_only_our_own_unedited_files_are_replaced_or_removed(tmp_path):
    def publish(**files):
        with owned.staging(tmp_path) as staged:
            for name, text in files.items():
                (staged / name).write_text(text)

    def contents():
        return {name: (tmp_path / name).read_text() for name in owned.files_below(tmp_path)}

    publish(a="1", b="1", c="1")
    (tmp_path / "theirs").write_text("0")
    (tmp_path / "c").write_text("edited")
    for clash in ("theirs", "c"):
        with pytest.raises(LidkitError, match=clash):
            publish(a="2", **{clash: "2"})
    assert contents() == {"a": "1", "b": "1", "c": "edited", "theirs": "0"}
    publish(a="2")
    assert contents() == {"a": "2", "c": "edited", "theirs": "0"}


def test_borrowed_front_ends_that_heard_the_test_speakers_are_reported(recipe, tmp_path):
    def notes(model, sets):
        call("steps/import_front_end.py", "--sets", sets, model, "w20", tmp_path / "out")
        return (tmp_path / "out/notes").read_text()

    assert notes(recipe / "exp/model", recipe / "data/sets") == ""
    for ours, theirs in {"dev": "dev", "test": "train"}.items():
        shutil.copytree(recipe / "data/sets" / theirs, tmp_path / "sets" / ours)
    assert "learnt from speakers of the test set" in notes(recipe / "exp/model", tmp_path / "sets")
    assert "may have learnt" in notes(ROOT / "tests/stored/format1", recipe / "data/sets")


def write_vectors(file, data, seed):
    generator, languages = np.random.default_rng(seed), sorted(set(data.utt2lang.values()))
    with ArchiveWriter(file) as writer:
        for name, language in data.utt2lang.items():
            writer.write(name, generator.normal(size=8) + 4 * np.eye(8)[languages.index(language)])
    return writer.offsets


def results(work):
    header, *lines = (line.split("\t") for line in (work / "exp/results.tsv").read_text().splitlines())
    return {(line[0], line[1]): dict(zip(header, line, strict=True)) for line in lines}


def test_own_vectors_need_no_audio_and_identify_says_why_it_cannot_use_them(tmp_path):
    names = [f"s{number:03}-{take}" for number in range(90) for take in range(2)]
    data = DataDir({name: name[:4] for name in names}, {name: "abc"[int(name[1:4]) % 3] for name in names})
    data.write(tmp_path / "mine")
    write_vectors(tmp_path / "x one.ark", data, 0)
    offsets = write_vectors(tmp_path / "y.ark", data.subset(names[1:]), 1)
    write_table(tmp_path / "y.scp", {name: f"y.ark:{offset}" for name, offset in offsets.items()})
    options = ["--vectors", "my_x=x one.ark", "--vectors", "y=y.scp", "--windows", "", "--nj", "1"]
    done = run(tmp_path, "--corpus", "mine", *options, cwd=tmp_path)
    assert "has no vector for it" in done.stderr and not (tmp_path / "exp/mfcc").exists()
    rows = results(tmp_path)
    assert (
        min(float(rows[system, "all"]["accuracy"]) for system in ("my_x_exemplar_cosine", "y_gaussian", "final")) > 0.85
    )
    assert "my_x_gaussian" in (tmp_path / "exp/report.html").read_text()
    clip = ROOT / "tests/stored/format1/clip.wav"
    assert "--vectors my_x=FILE" in call("lidkit", "identify", tmp_path / "exp/model", clip, ok=False).stderr

    write_vectors(tmp_path / "y.ark", data, 2)
    assert "out of date" in run(tmp_path, "--stage", "6", ok=False).stderr


def test_own_vectors_are_fused_with_ivectors_where_both_exist(small_corpus, tmp_path):
    run(tmp_path, "--corpus", small_corpus, *SMALL, "--stop-stage", "0")
    write_vectors(tmp_path / "x.ark", DataDir.read(tmp_path / "data/corpus/all"), 0)
    run(tmp_path, "--vectors", f"x={tmp_path}/x.ark")
    rows = results(tmp_path)
    assert ("w20_gaussian", "3s") in rows and ("final", "3s") not in rows and ("x_gaussian", "3s") not in rows
    assert float(rows["final", "all"]["accuracy"]) > 0.75


def test_the_recipe_for_ready_made_ivectors(shared, tmp_path):
    call("egs/adi5/v1/run.sh", "--corpus", shared / "oracles/adi5", "--work", tmp_path, "--stop-stage", "5")
    run(tmp_path, "--final-systems", "ivector_plda")  # the folder knows its recipe
    assert float(results(tmp_path)["final", "all"]["accuracy"]) > 0.6


def test_sets_without_a_record_are_never_replaced_by_the_demo(small_corpus, tmp_path):
    run(tmp_path, "--corpus", small_corpus, *SMALL, "--stop-stage", "0")
    shutil.rmtree(tmp_path / "exp")
    audio = (tmp_path / "data/sets/train/wav.scp").read_text()
    for options in ([], ["--stage", "6"], ["--windows", "20"]):
        assert "options of the original run once" in run(tmp_path, *options, ok=False).stderr
    assert (tmp_path / "data/sets/train/wav.scp").read_text() == audio and not (tmp_path / "exp/run.json").exists()
    run(tmp_path, "--corpus", small_corpus, "--stop-stage", "0")
    assert record(tmp_path)["options"]["augment"] == "true"  # the default, whatever the old sets had


def test_the_demos_own_sets_need_no_record(recipe, tmp_path):
    shutil.copytree(recipe / "data/sets", tmp_path / "data/sets")
    run(tmp_path, "--stage", "1", "--stop-stage", "0")
    assert record(tmp_path)["command"] == ["./run.sh"]


def run_release(commit, work, *options):
    """Run the run.sh of an earlier commit, which is unpacked beside the work folder."""
    if not (folder := work.with_name(commit)).exists():
        if subprocess.run(["git", "archive", "-o", folder.with_suffix(".tar"), commit], cwd=ROOT).returncode:
            pytest.skip("needs a clone with the history")
        shutil.unpack_archive(folder.with_suffix(".tar"), folder)
    call(folder / "run.sh", "--work", work, *options, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)})


@pytest.mark.slow
def test_a_folder_of_the_first_release_needs_its_options_once(small_corpus, tmp_path):
    work, options = tmp_path / "work", ["--corpus", small_corpus, *SMALL, "--sdc-config", "conf/papers/sdc.conf"]
    run_release(FIRST_RELEASE, work, *options)
    old = results(work)
    (work / "exp/mine").write_text("mine")

    assert "options of the original run once" in run(work, ok=False).stderr
    assert results(work) == old and not (work / "data/demo").exists()
    call("steps/make_model.py", work / "exp/fusion/final", tmp_path / "model")
    run(work, *options, "--stage", "7")
    assert results(work)["w20_gaussian", "all"]["cavg"] == old["w20_gaussian", "all"]["cavg"]
    assert "start from --stage 0" in run(work, "--stage", "6", "--targets", "german thai", ok=False).stderr
    run(work)
    assert (work / "exp/mine").read_text() == "mine"
    assert not (work / "data/demo").exists() and results(work).keys() >= old.keys()
    assert lidkit.load(work / "exp/model").model.front_ends[0].pooling.variability.loadings.shape == (4, 80, 3)


@pytest.mark.slow
@pytest.mark.parametrize("keeps_sets", [False, True])
def test_a_folder_of_the_second_release_needs_no_options(keeps_sets, small_corpus, tmp_path):
    work = tmp_path / "work"
    if keeps_sets:  # it found the sets of the first release, and never learnt their corpus
        run_release(FIRST_RELEASE, work, "--corpus", small_corpus, *SMALL)
    run_release(SECOND_RELEASE, work, *([] if keeps_sets else ["--corpus", small_corpus, *SMALL]))
    old = results(work)
    assert record(work)["keeps_sets"] == keeps_sets

    call("steps/make_model.py", work / "exp/fusion/final", tmp_path / "model")
    run(work, "--stage", "7")
    assert results(work)["w20_gaussian", "all"]["cavg"] == old["w20_gaussian", "all"]["cavg"]
    said = run(work, "--seed", "1", "--stage", "6", ok=False).stderr
    assert ("Give --corpus" if keeps_sets else "start from --stage 0") in said
    run(work)
    assert not (work / "data/demo").exists() and results(work).keys() >= old.keys()
    run(work, "--corpus", small_corpus, "--stop-stage", "0")
    assert not record(work)["keeps_sets"]
