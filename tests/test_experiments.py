"""The papers' studies: their mathematics against hand-computed values, their steps, and one whole run."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import call
from simulated import write_front_ends
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator
from test_compare import mean_error

from lidkit.backends.encoding import ENCODERS
from lidkit.backends.exemplar import ExemplarClassifier
from lidkit.backends.fusion import cross_entropy, fit_focal
from lidkit.backends.probabilities import log_posteriors
from lidkit.backends.score_backend import DiscriminativeGaussian, zt_norm
from lidkit.evaluation.metrics import Trials, convex_hull_eer
from lidkit.experiments import exemplar_study, study, window_study, windows
from lidkit.experiments.external_vad import frame_decisions, stretches
from lidkit.experiments.windows import Family
from lidkit.features.mfcc import Mfcc
from lidkit.features.speech import Gaps
from lidkit.io.archive import ArchiveWriter
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.io.tables import read_labels, write_table
from lidkit.recipe.backend_steps import read_examples
from lidkit.recipe.feature_dirs import FeatureDir
from lidkit.report import study_figures
from lidkit.report.typesetting import read_frame

LANGUAGES = ["de", "en", "fr", "th"]


@pytest.fixture(scope="module")
def front_ends(tmp_path_factory):
    """Three windows whose errors are mostly their own, so that fusion must help."""
    sizes = {"train": 6, "dev": 5, "test": 10}
    return write_front_ends(
        tmp_path_factory.mktemp("vectors"), ["w10", "w20", "w30"], LANGUAGES, sizes, durations=[3], own_noise=3
    )


def test_scikit_learns_checks():
    assert sum(result["status"] == "passed" for result in check_estimator(DiscriminativeGaussian())) > 35


def test_zt_norm_by_hand():
    development = np.array([[0, 0, 10, -1], [2, 4, 20, 1]])  # means 1, 2, 15, 0; deviations 1, 2, 5, 1
    first, second = zt_norm(np.array([[2, 4, 20, 5], [1, 2, 15, 0]]), development)
    np.testing.assert_allclose(first, np.array([-1, -1, -1, 3]) / np.sqrt(3))
    np.testing.assert_array_equal(second, 0)


def test_zt_norm_keeps_the_size_of_two_languages_scores():
    normalised = zt_norm(np.array([[1, 0], [6, 0]]), np.array([[-1, -1], [1, 1]]))
    np.testing.assert_allclose(normalised, [[0.5, -0.5], [3, -3]])


def test_the_generative_back_end_by_hand_and_against_lda():
    plain = DiscriminativeGaussian(shrinkage=0, tie=False, deviation=0)
    np.testing.assert_allclose(plain.fit([[-1], [1], [1], [3]], [0, 0, 1, 1]).scores([[3]]), [[0, 4]])  # 2 x - 2

    labels = np.arange(300) % 3
    points = np.random.default_rng(0).standard_normal((300, 3)) + np.eye(3)[labels]
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(points, labels).predict_log_proba(points)
    np.testing.assert_allclose(log_posteriors(plain.fit(points, labels).scores(points)), theirs, atol=0.01)


def test_mutual_information_training_reaches_the_discriminative_optimum():
    # One class has 3 of the 4 points at +1 and the other 3 of 4 at -1, so the best odds at +1 are 3 to 1.
    points, labels = np.array([[1.0]] * 3 + [[-1.0]] * 4 + [[1.0]]), [1] * 4 + [0] * 4
    generative = DiscriminativeGaussian(shrinkage=0, deviation=0).fit(points, labels)
    assert generative.decision_function([[1]]) == pytest.approx(4 / 3)
    odds = DiscriminativeGaussian(deviation=1e3).fit(points, labels).decision_function([[1]])
    assert odds == pytest.approx(np.log(3), abs=1e-3)


def test_the_back_end_survives_singular_scores_and_a_small_development_set():
    generator, labels = np.random.default_rng(0), np.arange(3000) % 13
    raw = generator.standard_normal((3000, 13)) + 2 * np.eye(13)[labels]
    scores = zt_norm(raw, raw)
    assert np.linalg.matrix_rank(np.cov(scores.T)) == 12

    def loss(**options):
        back_end = DiscriminativeGaussian(**options).fit(scores[:150], labels[:150])
        return cross_entropy(back_end.scores(scores[150:]), labels[150:])[0]

    assert loss() < 0.7 * min(loss(shrinkage=0, tie=False, deviation=100), np.log(13))  # the latter is a flat score's


def test_one_segment_of_each_language_gives_modest_scores():
    back_end = DiscriminativeGaussian(deviation=0).fit([[-1.0], [1.0]], [0, 1])  # the variance becomes 1 / 2
    assert back_end.decision_function([[1]]) == pytest.approx(4)


def test_raw_trials_threshold_the_scores_as_they_stand():
    scores, labels = np.array([[1.0, 0], [2, 3]]), np.array([0, 1])  # a non-target's 2 is above a target's 1
    assert convex_hull_eer(*Trials(scores, labels, raw=True).roc()) == pytest.approx(0.25)
    assert convex_hull_eer(*Trials(scores, labels).roc()) == 0


def test_the_t_test_is_paired_and_its_subsets_are_balanced():
    first, second = np.array([[11.0, 53], [10, 50]])  # t is 2, with one degree of freedom: Cauchy's tails
    assert window_study.paired_t_test(first, second) == pytest.approx(1 - 2 * np.arctan(2) / np.pi)
    assert np.isnan(window_study.paired_t_test(first, first))

    labels = np.repeat([0, 1, 2], [40, 65, 21])
    subsets = np.array(window_study.balanced_subsets(labels))
    assert len(subsets) == 20 and (subsets.sum(axis=0) == 1).all()
    assert (np.ptp(subsets @ np.eye(3)[labels], axis=0) <= 1).all()
    assert len(window_study.balanced_subsets(labels[:-14])) == 7


def test_a_gain_is_a_share_of_the_baselines_error_and_needs_speakers():
    speakers = np.repeat(np.arange(6), 10)

    def row(labels):
        errors = np.full(60, 0.4), 0.1 + 0.02 * np.array([1, -1, 2, -2, 0, 0])[speakers]
        return study.gain_row({}, *(mean_error(each, labels, speakers) for each in errors))

    real, few = row(speakers % 2), row(speakers % 3)
    assert real["verdict"] == "appears" and 0.6 < real["gain_low"] < 0.75 < real["gain_high"] < 0.9
    assert (few["verdict"], few["gain"]) == ("too few speakers", pytest.approx(0.75)) and np.isnan(few["gain_low"])


def test_the_papers_gains_are_those_in_their_text():
    assert np.round(study.window_gains("windows", 5, "windows"), 2).tolist() == [0.33, 0.18]
    assert np.round(study.window_gains("external_vad", 2, "external_vad"), 2).tolist() == [0.25, 0.08]
    assert round(study.exemplar_gains("gaussian", "30s")[0], 2) == 0.13


def test_a_languages_only_speaker_is_never_held_out():
    labels, speakers = np.array([0, 0, 1, 1, 2, 2]), np.array(list("abcdee"))
    assert np.sum(windows.speaker_folds(labels, speakers), axis=0).tolist() == [1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("lda", [True, False])
def test_the_comparison_trains_what_the_exemplar_back_end_would(front_ends, lda):
    cuts = read_examples(front_ends[0] / "train", LANGUAGES)
    cuts = cuts[cuts.durations == 3]
    baseline, control, encoder = exemplar_study.train(cuts, ["svm", "gaussian"], lda, None, 0)
    assert (baseline.scorer(cuts.vectors).argmax(axis=1) == cuts.labels).mean() > 0.45  # chance is a quarter
    assert (encoder.exemplars, encoder.shared_cuts) == (8, True)
    for trained in (control, encoder):
        alone = ExemplarClassifier(None if trained.system == "svm" else trained.system, lda=lda)
        expected = alone.fit(cuts.vectors, cuts.labels, cuts.speakers).scores(cuts.vectors)
        np.testing.assert_allclose(trained.scorer(cuts.vectors), expected, atol=1e-5)


def test_fusion_gains_appear_and_test_labels_choose_nothing(front_ends, tmp_path):
    call("local/fuse_windows.py", *front_ends, tmp_path / "true")
    found, subsets, ranges = (read_frame(tmp_path / f"true/{name}.tsv") for name in ("gains", "subsets", "ranges"))
    assert len(subsets.query("family == 'windows' and condition == '3s'")) == 7
    (row,) = found.query("comparison == 'all 3 windows over one' and condition == 'all'").iloc
    assert row["verdict"] == "appears" and row["t_test_p"] < 0.05 and row["t_test_subsets"] == 20
    single = "family == 'windows' and condition == 'all' and size == 1"
    singles, span = subsets.query(single), ranges.query(single)
    assert span[["cavg_min", "cavg_max"]].to_numpy().tolist() == [[singles["cavg"].min(), singles["cavg"].max()]]

    copies = [shutil.copytree(folder, tmp_path / folder.name) for folder in front_ends]
    key = read_labels(copies[0] / "test/utt2lang")
    for copy in copies:
        write_table(copy / "test/utt2lang", dict(zip(key, reversed(key.values()), strict=True)))
    call("local/fuse_windows.py", "--nj", "2", *copies, tmp_path / "false")
    misled = read_frame(tmp_path / "false/subsets.tsv")
    assert misled[["dev_cllr", "picked"]].equals(subsets[["dev_cllr", "picked"]])
    assert misled["cavg"].min() > 0.4 > subsets["cavg"].mean()


def test_a_corpus_too_small_for_any_experiment_gets_reasons(tmp_path):
    (folder,) = write_front_ends(tmp_path, ["w20"], LANGUAGES[:2], {"train": 2, "dev": 1, "test": 1})
    call("local/exemplar_study.py", folder, tmp_path / "exemplars")
    call("local/fuse_windows.py", folder, tmp_path / "windows")
    said = call("local/summarize_experiments.py", tmp_path / "exemplars", tmp_path / "windows", tmp_path / "out").stderr
    assert "leaves out 3 s: a language has 6 training cuts" in said
    assert "'all' is left out" in said and "With one window" in said


@pytest.mark.filterwarnings("error")
def test_with_no_errors_to_remove_no_gain_appears():
    labels = np.arange(8) % 2
    fusions = {subset: fit_focal(np.array([np.eye(2)] * len(subset)), labels[:2]) for subset in [(0,), (1,), (0, 1)]}
    family = Family(["w10", "w20"], np.array([np.eye(2)[labels]] * 2), fusions, dict.fromkeys(fusions, 0.0))
    tables = window_study.score({"windows": family}, "w20", "all", labels, np.array(list("aabbccdd")))
    assert {row["verdict"] for row in tables["gains"]} == {"does not appear"}
    plots = [plot for name, rows in tables.items() for plot in study_figures.FIGURES[name](pd.DataFrame(rows))]
    assert [plot.render()[0][:4] for plot in plots] == ["<svg"] * 3


def test_decisions_follow_frame_centres_and_speed():
    spoken = stretches(np.array([False, True, True, False, True]), 0.02)
    np.testing.assert_allclose(spoken, [[0.02, 0.06], [0.08, 0.1]])
    centred = Mfcc(snip_edges=False)
    assert np.flatnonzero(frame_decisions(spoken, 12, centred)).tolist() == [2, 3, 4, 5, 8, 9]
    assert np.flatnonzero(frame_decisions(spoken, 12, centred, speed=2)).tolist() == [1, 2, 4]
    assert np.flatnonzero(frame_decisions(spoken, 12, Mfcc())).tolist() == [1, 2, 3, 4, 7, 8]  # from 12.5 ms
    gated = frame_decisions(spoken, 9, centred, gaps=Gaps(np.array([[0.03, 0.06]])))  # without frames 3 to 5
    assert np.flatnonzero(gated).tolist() == [2, 5, 6]
    assert frame_decisions(np.array([[0, 0.1], [0.02, 0.03]]), 10, centred).all()


def apply_vad(recipe, vad, out, ok=True):
    folders = [recipe / "exp/mfcc/dev" / window for window in ("w10", "w20")]
    return call("steps/apply_external_vad.py", "--vad", vad, recipe / "data/sets/dev", *folders, out, ok=ok)


def test_a_segments_file_gives_every_window_the_same_decisions(recipe, tmp_path):
    data = DataDir.read(recipe / "data/sets/dev")
    lines = [f"{recording}-1\t{recording} 1.1 2.2\r\n" for recording in data.wav]
    (tmp_path / "speech").write_text("\ufeff" + "".join(lines))
    apply_vad(recipe, tmp_path / "speech", tmp_path / "out")
    name = originals(data)[0]
    for window in ("w10", "w20"):
        features = FeatureDir.read(tmp_path / "out" / window)
        assert features.analysis.vad is None
        assert features[name].cepstra == FeatureDir.read(recipe / "exp/mfcc/dev" / window)[name].cepstra
        assert np.flatnonzero(features[name].speech()).tolist() == list(range(110, 220))
        assert np.flatnonzero(features[f"{name}@speed1.1"].speech()).tolist() == list(range(100, 200))

    (tmp_path / "speech").write_text("a other 0 1\n")
    assert "has no speech in" in apply_vad(recipe, tmp_path / "speech", tmp_path / "out", ok=False).stderr


def test_a_vad_scp_with_snipped_edges_is_centred(recipe, tmp_path):
    features, archive = FeatureDir.read(recipe / "exp/mfcc/dev/w20"), tmp_path / "vad.ark"
    names = originals(features.data)

    def apply(kept, frames, ok):
        with ArchiveWriter(archive) as writer:
            for name in kept:
                writer.write(name, features[name].speech()[frames].astype(np.float32))
        write_table(tmp_path / "vad.scp", {name: f"{archive}:{offset}" for name, offset in writer.offsets.items()})
        return apply_vad(recipe, tmp_path / "vad.scp", tmp_path / "out", ok).stderr

    apply(names, slice(1, -1), ok=True)
    made = FeatureDir.read(tmp_path / "out/w10")[names[0]].speech()
    np.testing.assert_array_equal(made[1:-1], features[names[0]].speech()[1:-1])
    assert f"no decisions for {names[0]}" in apply(names[1:], slice(None), ok=False)
    assert "Give 100 a second" in apply(names, slice(None, None, 3), ok=False)


def test_each_pasted_feature_follows_one_cepstrum(recipe, tmp_path):
    folders = [recipe / "exp/mfcc/test" / window for window in ("w20", "w10")]
    call("steps/paste_feats.py", *folders, tmp_path / "fitted")
    pasted, first = FeatureDir.read(tmp_path / "fitted"), FeatureDir.read(folders[0])
    frames, cepstra = (
        np.vstack([data[name].open().cepstra for name in first.data.utt2spk]) for data in (pasted, first)
    )
    width = first.analysis.mfcc.num_ceps
    likeness = np.abs(np.corrcoef(frames.T, cepstra.T)[:width, width:])
    assert frames.shape == cepstra.shape
    assert sorted(likeness.argmax(axis=1)) == list(range(width)) and likeness.max(axis=1).min() > 0.9
    refused = call("steps/paste_feats.py", "--transform", tmp_path / "fitted", folders[0], tmp_path / "out", ok=False)
    assert "values a frame" in refused.stderr


@pytest.mark.slow
def test_a_run_with_experiments(recipe, tmp_path):
    shutil.copytree(recipe, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.wav", "*.flac"))
    options = ["--work", tmp_path, "--windows", "10 20", "--nj", "1"]
    call("./run.sh", *options, "--stage", "8", "--experiments", "true")
    out = tmp_path / "exp/experiments"
    assert list(read_frame(out / "table1.tsv")["system"].unique()) == ["baseline", "svm", *ENCODERS]
    assert list(read_frame(out / "figure2.tsv")["exemplars"][:3]) == [1, 2, 4]
    subsets = read_frame(out / "subsets.tsv")
    assert set(subsets["family"]) == {"windows", "external_vad", "seeds", "features", "ivectors"}
    assert set(subsets.query("family == 'seeds' and size == 2")["systems"]) == {"w20+w20_seed1"}
    assert subsets.query("condition == 'all' and size == 2")["eer"].max() < 0.4
    summary = (out / "summary.md").read_text()
    assert summary.startswith("- The speech is synthetic") and "leaves out 30 s" in summary
    assert "Figure 3" in (tmp_path / "exp/report.html").read_text()

    dates = {path: path.stat().st_mtime_ns for path in out.rglob("step.json")}
    call("./run.sh", *options, "--stage", "8", "--experiments", "true")
    assert dates and dates == {path: path.stat().st_mtime_ns for path in dates}

    call("./run.sh", *options, "--stage", "9")
    assert "Figure 3" in (tmp_path / "exp/report.html").read_text()
    call("./run.sh", *options, "--stage", "8", "--experiments", "false")
    assert "Figure 3" not in (tmp_path / "exp/report.html").read_text()
    assert not (tmp_path / "exp/report/subsets.svg").exists()
