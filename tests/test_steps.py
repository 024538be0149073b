"""The step scripts one at a time: freshness, resuming, and what they say to bad input."""

import importlib.util
import json
import shutil

import numpy as np
import pytest
import soundfile
from conftest import ROOT, call, require
from test_features import babble

from lidkit.frontends.protocol import FrontEnd
from lidkit.io import models
from lidkit.io.archive import ArchiveWriter, read_archive
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.io.tables import read_table, write_table
from lidkit.recipe import systems

MFCC = ["steps/make_mfcc.py", "--mfcc-config", "conf/mfcc.conf", "--vad-config", "conf/vad.conf", "--windows", "20"]


def audio_dir(folder, count=10, **others):
    """A data directory of `count` good files, and the named float signals."""
    folder.mkdir(parents=True, exist_ok=True)
    signals = {f"u{number}": babble(4, seed=number) / 32768 for number in range(count)} | others
    for name, samples in signals.items():
        soundfile.write(folder / f"{name}.wav", samples, 8000, subtype="FLOAT")
    languages = {name: "ab"[number % 2] for number, name in enumerate(signals)}
    DataDir(dict.fromkeys(signals, "s"), languages, {name: f"{folder}/{name}.wav" for name in signals}).write(folder)
    return folder


def arrays(scp):
    return dict(read_archive(f"scp:{scp}"))


def runner(folder, body):
    """A --cmd that runs these lines of Bash, and then the local runner."""
    (folder / "cmd").write_text(f'#!/bin/bash\n{body}\nexec {ROOT}/utils/run.py "$@"\n')
    (folder / "cmd").chmod(0o755)
    return folder / "cmd"


@pytest.fixture(scope="module")
def exp(tmp_path_factory):
    """Features at 20 and 30 ms, and a UBM and an extractor for the first. Read only."""
    folder = tmp_path_factory.mktemp("exp")
    call(*MFCC[:-1], "20 30", audio_dir(folder / "data"), folder / "mfcc")
    call("steps/train_ubm.py", "--num-gauss", 8, "--num-iters", 1, folder / "mfcc/w20", folder / "ubm")
    call("steps/train_extractor.py", "--ivector-dim", 3, folder / "ubm", folder / "mfcc/w20", folder / "extractor")
    return folder


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("steps/*.py")) + sorted(ROOT.glob("local/*.py")), ids=lambda p: p.name
)
def test_help_shows_an_example(script):
    assert f"{script.parent.name}/{script.name} " in call(script, "--help").stdout


def test_bad_utterances_are_listed_with_their_reasons(tmp_path):
    data = audio_dir(tmp_path / "data", zeros=np.zeros(8000), blip=babble(0.005), nan=np.full(8000, np.nan))
    said = call(*MFCC, data, tmp_path / "mfcc").stderr
    skipped = read_table(tmp_path / "mfcc/skipped")
    assert "silent" in skipped["zeros"] and "5 ms" in skipped["blip"] and "NaN" in skipped["nan"]
    assert all(name in said for name in skipped)
    features = arrays(tmp_path / "mfcc/w20/feats.scp")
    assert len(features) == 10 and all(np.isfinite(matrix).all() for matrix in features.values())


def test_too_many_bad_utterances_stop_the_step_until_they_are_mended(tmp_path):
    data = audio_dir(tmp_path / "data")
    for number in range(4):
        (data / f"u{number}.wav").unlink()
    assert "4 of the 10" in call(*MFCC, data, tmp_path / "mfcc", ok=False).stderr
    assert not (tmp_path / "mfcc/w20").exists()
    call(*MFCC, audio_dir(data), tmp_path / "mfcc")
    assert not (tmp_path / "mfcc/skipped").exists()


def test_features_depend_on_the_audio_alone(exp, tmp_path):
    samples = babble(4, seed=2).astype(np.int16)
    for name in ("pcm.wav", "lossless.flac"):
        soundfile.write(tmp_path / name, samples, 8000)
    wav = {"a": f"{tmp_path}/pcm.wav", "b": f"{tmp_path}/lossless.flac", "c": f"cat {tmp_path}/pcm.wav |"}
    DataDir(dict.fromkeys(wav, "s"), wav=wav).write(tmp_path / "data")
    assert "using 3 jobs, not 8" in call(*MFCC, "--nj", 8, tmp_path / "data", tmp_path / "mfcc").stderr
    for table in ("feats.scp", "vad.scp"):
        expected = arrays(exp / "mfcc/w20" / table)["u2"]
        assert [np.array_equal(array, expected) for array in arrays(tmp_path / "mfcc/w20" / table).values()] == [
            True
        ] * 3


def test_only_a_change_makes_a_step_run_again(tmp_path):
    data, out = audio_dir(tmp_path / "data", 2), tmp_path / "mfcc"
    counting = runner(tmp_path, f"echo >>{tmp_path}/runs")

    def runs(*options):
        (tmp_path / "runs").write_text("")
        call(*MFCC, "--cmd", counting, *options, data, out)
        return len((tmp_path / "runs").read_text())

    assert [runs(), runs(), runs("--nj", 2)] == [1, 0, 0]
    (data / "wav.scp").touch()
    assert runs() == 0
    soundfile.write(data / "u0.wav", babble(2) / 32768, 8000)
    assert runs() == 1 and len(arrays(out / "w20/feats.scp")["u0"]) == 200
    (data / "segments").write_text("u0 u0 0 1\nu1 u1 0.5 -1\n")
    assert runs() == 1 and list(map(len, arrays(out / "w20/feats.scp").values())) == [100, 350]
    (out / "w20/vad.1.ark").unlink()
    assert [runs(), runs("--sample-rate", 16000)] == [1, 1]


def test_features_of_another_window_are_refused(exp, tmp_path):
    said = call("steps/extract_vectors.py", exp / "extractor", exp / "mfcc/w30", tmp_path / "out", ok=False).stderr
    assert "w30/feats.scp" in said and "extractor/final.json" in said and "--frame-length 30.0 against 20.0" in said


def test_an_extractor_is_not_used_once_its_ubm_has_changed(exp, tmp_path):
    ubm, extractor, features = tmp_path / "ubm", tmp_path / "extractor", exp / "mfcc/w20"
    train = ["steps/train_extractor.py", "--ivector-dim", 3, "--num-iters", 1, ubm, features, extractor]
    call("steps/train_ubm.py", "--num-gauss", 8, "--num-iters", 1, features, ubm)
    call(*train)
    call("steps/train_ubm.py", "--num-gauss", 16, "--num-iters", 1, features, ubm)
    said = call("steps/extract_vectors.py", extractor, features, tmp_path / "out", ok=False).stderr
    assert str(extractor) in said and str(ubm / "final.json") in said
    call(*train)
    assert models.load(extractor / "final.json", FrontEnd).pooling.variability.loadings.shape[0] == 16


def test_no_frames_to_train_on(exp, tmp_path):
    shutil.copytree(exp / "mfcc/w20", features := tmp_path / "features")
    with ArchiveWriter(tmp_path / "vad.ark") as writer:
        for name, speech in arrays(features / "vad.scp").items():
            writer.write(name, 0 * speech)
    write_table(features / "vad.scp", {name: f"{tmp_path}/vad.ark:{at}" for name, at in writer.offsets.items()})
    for table in ("vad.scp", "feats.scp"):
        (line,) = call("steps/train_ubm.py", "--num-gauss", 4, features, tmp_path / "ubm", ok=False).stderr.splitlines()
        assert table in line and "steps/make_mfcc.py" in line
        (features / "feats.scp").write_text("")


def test_a_model_too_large_for_the_memory_is_refused_at_once(exp, tmp_path):
    options = ["--ivector-dim", 2000, "--max-memory", "1G", "--nj", 8]
    said = call("steps/train_extractor.py", *options, exp / "ubm", exp / "mfcc/w20", tmp_path / "out", ok=False).stderr
    assert "GB of memory a job" in said and "--ivector-dim " in said
    assert not (tmp_path / "out").exists()


def test_the_extractor_iterates_further_only_where_the_speech_outnumbers_its_matrix(exp, tmp_path):
    def objectives(rank):
        call("steps/train_extractor.py", "--ivector-dim", rank, "--ridge", 0, exp / "ubm", exp / "mfcc/w20", tmp_path)
        return [float(line.split()[2]) for line in (tmp_path / "log/objective.log").read_text().splitlines()]

    assert len(objectives(9)) == 1
    *_, before, last = objectives(2)
    assert 0 <= last - before < 0.01 * last


def test_a_killed_job_is_named_and_the_rerun_resumes_to_the_same_model(exp, tmp_path):
    # In the third iteration, the second job is killed as the kernel kills one that runs out of memory.
    killer = runner(
        tmp_path,
        f"""echo "$*" >>{tmp_path}/calls
        if [[ $* == *acc.3* && ! -e {tmp_path}/killed ]]; then
          touch {tmp_path}/killed; set -- "${{@:1:4}}" '[' JOB = 2 ']' '&&' kill -9 '$$' ';' "${{@:5}}"
        fi""",
    )
    out = tmp_path / "extractor"
    train = [
        "steps/train_extractor.py",
        "--ivector-dim",
        3,
        "--num-iters",
        5,
        "--nj",
        2,
        "--cmd",
        killer,
        exp / "ubm",
        exp / "mfcc/w20",
        out,
    ]
    said = call(*train, ok=False).stderr
    assert "acc.3.2.log" in said and "KILL" in said and "memory" in said
    assert not (out / "final.json").exists()

    (tmp_path / "calls").write_text("")
    assert "resuming after iteration 2" in call(*train).stderr
    first, *rest = (tmp_path / "calls").read_text().splitlines()
    assert "JOB=2:2" in first and "acc.3" in first and len(rest) == 6
    call(*train[:5], *train[-3:-1], tmp_path / "alone")
    resumed, whole = (models.load(folder / "final.json", FrontEnd).pooling for folder in (out, tmp_path / "alone"))
    np.testing.assert_allclose(resumed.variability.loadings, whole.variability.loadings, atol=1e-4)


@pytest.mark.parametrize("jobs", [1, 2])
def test_statistics_beyond_the_disk_limit_are_made_afresh_to_the_same_model(jobs, exp, tmp_path):
    sizes = runner(tmp_path, f"cat {tmp_path}/out/.partial/*/*/statistics.* 2>/dev/null | wc -c >{tmp_path}/size")
    options = ["--ivector-dim", 3, "--max-disk", "4K", "--nj", jobs, "--cmd", sizes]
    call("steps/train_extractor.py", *options, exp / "ubm", exp / "mfcc/w20", tmp_path / "out")
    ours, whole = (
        models.load(folder / "final.json", FrontEnd).pooling for folder in (tmp_path / "out", exp / "extractor")
    )
    np.testing.assert_allclose(ours.variability.loadings, whole.variability.loadings, atol=1e-4)
    assert int((tmp_path / "size").read_text()) == 2 * 4 * (1 + 8 * 81)  # two utterances of the ten


def test_back_ends_trained_together_are_those_trained_alone(recipe, tmp_path):
    vectors, together = recipe / "exp/vectors/w20", tmp_path / "backends"
    call("local/run_backends.py", "--backends", "cosine", vectors, tmp_path)
    date = (together / "w20_cosine/step.json").stat().st_mtime_ns
    call("local/run_backends.py", "--backends", "cosine logistic exemplar_soft", vectors, tmp_path)
    assert (together / "w20_cosine/step.json").stat().st_mtime_ns == date
    for name, trainer in {
        "logistic": ["steps/train_backend.py", "--type", "logistic"],
        "exemplar_soft": ["local/train_exemplars.py", "--encoder", "soft"],
    }.items():
        call(*trainer, "--dev", vectors / "dev", vectors / "train", tmp_path / name)
        call("steps/apply_backend.py", tmp_path / name, vectors / "test", tmp_path / f"{name}-scores")
        alone, shared = (ScoreTable.read(tmp_path / f / "scores.tsv") for f in (f"{name}-scores", f"scores/w20_{name}"))
        np.testing.assert_allclose(shared.values, alone.values, atol=1e-4)
    assert "exemplar_soft" in call("local/run_backends.py", "--backends", "soft", vectors, tmp_path, ok=False).stderr


def test_a_failed_write_is_named_and_leaves_nothing_to_trust(exp, tmp_path):
    command = [*MFCC, exp / "data", tmp_path / "mfcc"]
    limited = runner(tmp_path, "trap '' XFSZ; ulimit -f 20")  # writes fail part of the way through an archive
    said = call(*command, "--cmd", limited, ok=False).stderr
    assert ".1.ark: File too large" in said
    assert not (tmp_path / "mfcc/w20").exists()
    call(*command)
    assert len(arrays(tmp_path / "mfcc/w20/feats.scp")) == 10


def test_kaldis_features_go_in_and_our_vectors_come_out(exp, kaldi, tmp_path):
    data = tmp_path / "data"
    shutil.copytree(exp / "data", data)
    for name in read_table(data / "wav.scp"):
        soundfile.write(data / f"{name}.wav", soundfile.read(data / f"{name}.wav")[0], 8000, subtype="PCM_16")
    (data / "wav.scp").write_text((data / "wav.scp").read_text().replace(str(exp), str(tmp_path)))
    kaldi("compute-mfcc-feats", "--config=conf/kaldi/mfcc.conf", f"scp:{data}/wav.scp", f"ark:{data}/raw.ark")
    kaldi("copy-feats", "--compress=true", f"ark:{data}/raw.ark", f"ark,scp:{data}/feats.ark,{data}/feats.scp")
    kaldi("compute-vad", f"scp:{data}/feats.scp", f"ark,scp:{data}/vad.ark,{data}/vad.scp")
    call("steps/train_ubm.py", "--num-gauss", 4, "--num-iters", 1, data, tmp_path / "ubm")
    call(
        "steps/train_extractor.py", "--ivector-dim", 3, "--num-iters", 1, tmp_path / "ubm", data, tmp_path / "extractor"
    )
    call("steps/extract_vectors.py", tmp_path / "extractor", data, tmp_path / "vectors")
    kaldi("copy-vector", f"scp:{tmp_path}/vectors/ivector.scp", f"ark,t:{tmp_path}/text.ark")
    ours, theirs = arrays(tmp_path / "vectors/ivector.scp"), dict(read_archive(tmp_path / "text.ark"))
    np.testing.assert_allclose(list(theirs.values()), list(ours.values()), rtol=1e-5)
    assert kaldi("feat-to-dim", f"scp:{exp}/mfcc/w20/feats.scp", "-").stdout.strip() == "10"


@pytest.mark.slow
def test_the_gpus_code_trains_and_extracts_as_numpy_does(exp, tmp_path):
    require(importlib.util.find_spec("torch"), "needs torch")
    device, features = ["--device", "torch-cpu"], exp / "mfcc/w20"
    call("steps/train_ubm.py", *device, "--num-gauss", 8, "--num-iters", 1, features, tmp_path / "ubm")
    for name, options in {"numpy": [], "torch": device}.items():
        ubm, extractor = (tmp_path if options else exp) / "ubm", tmp_path / name / "extractor"
        call("steps/train_extractor.py", *options, "--ivector-dim", 3, "--num-iters", 1, ubm, features, extractor)
        call("steps/extract_vectors.py", *options, extractor, features, tmp_path / name / "vectors")
    ours, torchs = (list(arrays(tmp_path / name / "vectors/ivector.scp").values()) for name in ("numpy", "torch"))
    np.testing.assert_allclose(torchs, ours, atol=5e-3)


def test_a_gpu_is_asked_of_the_runner(exp, tmp_path):
    refusing = runner(tmp_path, 'echo "$@" >&2; exit 1')
    command = ["steps/extract_vectors.py", "--device", "cuda", "--cmd", refusing, exp / "extractor", exp / "data"]
    assert "--gpu 1" in call(*command, tmp_path / "out", ok=False).stderr


def test_back_ends_work_alone_on_anyones_vectors(shared, tmp_path):
    vectors = shared / "oracles/adi5"
    call("steps/train_backend.py", vectors, tmp_path / "backend")
    held_out = ScoreTable.read(tmp_path / "backend/dev/scores.tsv").segments
    key = read_table(vectors / "utt2lang")
    write_table(tmp_path / "key", {segment: key[segment] for segment in held_out})
    result = json.loads(call("steps/score.py", "--json", tmp_path / "backend/dev/scores.tsv", tmp_path / "key").stdout)
    assert result["accuracy"] > 0.6
    call("steps/apply_backend.py", tmp_path / "backend", vectors, tmp_path / "scores")
    assert ScoreTable.read(tmp_path / "scores/scores.tsv").values.shape == (1524, 5)


def test_fusion_matches_rows_and_columns_by_name(recipe, tmp_path):
    tables = [row.scores(recipe / "exp") for row in systems.fused(recipe / "exp/systems.tsv")]
    last = ScoreTable.read(tables[-1])
    shutil.copy(tables[-1].with_name("utt2speech"), tmp_path)
    last.select(last.segments[::-1], last.languages[::-1]).write(tmp_path / "scores.tsv")
    apply = [
        "steps/apply_fusion.py",
        recipe / "exp/fusion/final",
        *tables[:-1],
        tmp_path / "scores.tsv",
        tmp_path / "out",
    ]
    call(*apply)
    assert (tmp_path / "out/scores.tsv").read_text() == (recipe / "exp/scores/final/scores.tsv").read_text()
    last.select(last.segments[1:]).write(tmp_path / "scores.tsv")
    assert last.segments[0] in call(*apply, ok=False).stderr


def test_fusion_matches_tables_by_system_whatever_their_order_and_folders(recipe, tmp_path):
    tables = [row.scores(recipe / "exp") for row in systems.fused(recipe / "exp/systems.tsv")][::-1]
    tables[0] = shutil.copytree(tables[0].parent, tmp_path / "renamed") / "scores.tsv"
    call("steps/apply_fusion.py", recipe / "exp/fusion/final", *tables, tmp_path / "out")
    assert (tmp_path / "out/scores.tsv").read_text() == (recipe / "exp/scores/final/scores.tsv").read_text()
    for stranger in (recipe / "exp/scores/w20_cosine/scores.tsv", tables[1]):
        command = ["steps/apply_fusion.py", recipe / "exp/fusion/final", stranger, *tables[1:], tmp_path / "out"]
        assert "one table of each" in call(*command, ok=False).stderr


def test_a_model_is_not_made_of_parts_that_do_not_belong_together(recipe, tmp_path):
    features, vectors, backend = recipe / "exp/mfcc/dev/w20", tmp_path / "vectors", tmp_path / "backend"
    train = ["steps/train_extractor.py", "--ivector-dim", 3, "--num-iters", 1, recipe / "exp/ubm/w20", features]
    call(*train, tmp_path / "extractor")
    call("steps/extract_vectors.py", tmp_path / "extractor", features, vectors)
    call("steps/train_backend.py", "--dev", vectors, vectors, backend)
    call("steps/train_fusion.py", vectors, backend / "dev/scores.tsv", tmp_path / "fusion")
    call(*train, "--seed", 1, tmp_path / "extractor")
    shutil.rmtree(vectors)
    assert "trained again" in call("steps/make_model.py", tmp_path / "fusion", tmp_path / "model", ok=False).stderr
    assert not (tmp_path / "model/model.json").exists()


def test_a_back_end_that_was_trained_again_outdates_its_fusion(recipe, tmp_path):
    vectors, backend = recipe / "exp/vectors/w20", tmp_path / "backend"
    train = ["steps/train_backend.py", "--dev", vectors / "dev", vectors / "train", backend]
    call(*train)
    call("steps/train_fusion.py", vectors / "dev", backend / "dev/scores.tsv", tmp_path / "fusion")
    scores = (backend / "dev/scores.tsv").read_text()
    call(*train, "--refit", "false")
    assert (backend / "dev/scores.tsv").read_text() == scores  # so only the back end's own file can tell
    assert "out of date" in call("steps/make_model.py", tmp_path / "fusion", tmp_path / "model", ok=False).stderr


def test_vectors_of_another_extractor_are_refused(recipe, tmp_path):
    inputs = recipe / "exp/backends/w20_gaussian", recipe / "exp/vectors/w10/test"
    assert "different extractors" in call("steps/apply_backend.py", *inputs, tmp_path / "out", ok=False).stderr


def test_fusion_trains_on_the_segments_that_every_system_scored(recipe, tmp_path):
    whole = recipe / "exp/backends/w20_gaussian/dev/scores.tsv"
    table = ScoreTable.read(whole)
    table.select(table.segments[1:]).write(tmp_path / "scores.tsv")
    done = call("steps/train_fusion.py", recipe / "exp/cuts/dev", whole, tmp_path / "scores.tsv", tmp_path / "fusion")
    assert table.segments[0] in done.stderr


def test_files_that_reach_the_submitting_host_late_are_waited_for(exp, tmp_path):
    out = tmp_path / "mfcc"
    late = runner(
        tmp_path,
        f"""{ROOT}/utils/run.py "$@"
        archive=$(echo {out}/.partial/*/*/staged/w20/mfcc.1.ark); mv "$archive" {tmp_path}/hidden
        (sleep 1; mv {tmp_path}/hidden "$archive") >/dev/null 2>&1 & exit""",
    )
    call(*MFCC, "--cmd", late, exp / "data", out)
    assert len(arrays(out / "w20/feats.scp")) == 10
