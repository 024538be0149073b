"""`lidkit adapt`: a new channel or further languages, from a few clips."""

import shutil
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest
from conftest import ROOT, call
from test_evaluate import lay_out, manual_commands

import lidkit
from lidkit.backends import adaptation as backend_adaptation
from lidkit.backends.class_moments import ClassStatistics
from lidkit.backends.linear import GaussianClassifier
from lidkit.backends.registry import BACKENDS
from lidkit.backends.trained import Backend
from lidkit.backends.training import Examples, fit_twice
from lidkit.evaluation.metrics import Trials
from lidkit.io.datadir import DataDir
from lidkit.model import FinalFusion, Model, System
from lidkit.recipe.adapt import adapt, has_statistics
from lidkit.report.typesetting import read_frame

LANGUAGES = list("abcde")
MEANS = 3 * np.eye(20)[:5]
MOVED = MEANS @ (np.eye(20) + 1.5 * np.eye(20, k=5) + np.eye(20, k=1)) / 2  # by another channel


def speech(labels, count, seed, means=MEANS):
    """One clip each from so many speakers of each language."""
    labels = np.repeat(labels, count)
    vectors, ones = means[labels] + np.random.default_rng(seed).normal(size=(len(labels), 20)), np.ones(len(labels))
    names = np.array([f"{seed}-{number}" for number in range(len(labels))])
    return Examples(names, vectors, labels, names, 10 * ones, 0 * ones, ones == 0)


def trained(backend="gaussian", count=4):
    train, dev, (name, options) = speech(range(count), 60, 0), speech(range(count), 30, 1), BACKENDS[backend]
    fitted = fit_twice(resolve_name(name)(**options), train, dev, LANGUAGES[:count], "all", None)[1]
    scores = fitted(dev.vectors, dev.seconds)
    system = System("x", "f", replace(fitted, statistics=ClassStatistics.of(train.vectors, train.labels)))
    return Model(
        ["f"], [], [system], FinalFusion.fit(fitted.languages, scores[None], dev.labels, dev.seconds, dev.speakers)
    )


def measures(model, clips):
    return Trials(model.score_vectors({"f": (clips.vectors, clips.seconds)})[0], clips.labels).measures()


def test_a_gaussian_back_end_becomes_that_of_the_pooled_means():
    old, clips = speech(range(3), 40, 0), speech([0, 1], 10, 1, MEANS + 1)
    scorer = GaussianClassifier(backend_adaptation.DEFAULTS.shrinkage).fit(old.vectors, old.labels).scorer_
    backend = Backend(
        list("abc"), [scorer], [0], statistics=(statistics := ClassStatistics.of(old.vectors, old.labels))
    )
    adapted = backend_adaptation.adapt(backend, clips, list("abc"), backend_adaptation.MapSettings(known=40))
    both = old + clips
    points = statistics.first(both.vectors)
    means = np.array([points[both.labels == label].mean(axis=0) for label in range(3)])
    expected = replace(adapted.statistics.moments, means=means).log_likelihoods(backend_adaptation.DEFAULTS.shrinkage)
    assert adapted(both.vectors, both.seconds) == pytest.approx(expected(points), abs=1e-3)


def test_other_languages_keep_their_odds_against_one_without_clips_unless_a_language_is_added():
    old, (system,) = speech(range(4), 60, 0), trained().systems
    others = GaussianClassifier().fit(old.vectors, old.labels).others(speech([4], 60, 1).vectors)
    backend = replace(system.backend, others=others)
    adapted = backend_adaptation.adapt(backend, speech([0, 1], 20, 2, MOVED), backend.languages)
    odds = [
        each.score_others(old.vectors, old.seconds) - each(old.vectors, old.seconds)[:, 3]
        for each in (backend, adapted)
    ]
    assert odds[1] == pytest.approx(odds[0], abs=1e-4)
    assert backend_adaptation.adapt(backend, speech([4], 5, 2), LANGUAGES).others is None


@pytest.mark.parametrize("backend", ["gaussian", "cosine", "logistic", "plda", "mapping", "exemplar_gaussian"])
def test_any_back_end_learns_a_language_and_keeps_the_others(backend):
    model = trained(backend)
    outcome = adapt(model, {"f": speech([4], 12, 2)}, LANGUAGES)
    assert outcome.model.languages == LANGUAGES and outcome.accuracy["e"] > 0.6
    assert measures(outcome.model, speech([4], 200, 3))["accuracy"] > 0.75
    old = speech(range(4), 200, 4)
    loss = measures(model, old)["accuracy"] - measures(outcome.model, old)["accuracy"]
    assert loss < (0.12 if backend == "cosine" else 0.06)  # whose scores are least like a Gaussian classifier's


def test_a_channel_is_learnt_and_the_reported_gain_is_near_the_real_one():
    model = trained()
    outcome, asked = adapt(model, {"f": speech([0, 1], 30, 2, MOVED)}, model.languages), speech([0, 1], 500, 3, MOVED)
    before, after = measures(model, asked)["cllr"], measures(outcome.model, asked)["cllr"]
    assert outcome.adapted and after < 0.8 * before
    assert (outcome.before, outcome.after) == pytest.approx((before, after), rel=0.3)
    assert measures(outcome.model, speech([2, 3], 500, 4))["accuracy"] > 0.85


def test_clips_that_teach_nothing_are_held_back():
    model = trained()
    outcomes = [adapt(model, {"f": speech(range(4), 10, seed)}, model.languages) for seed in range(2, 22)]
    held = [outcome for outcome in outcomes if not outcome.adapted]
    assert len(held) >= 15
    assert measures(held[0].model, asked := speech(range(4), 50, 30)) == measures(model, asked)


def without_statistics(model, name):
    return replace(model, systems=[System(name, "f", replace(model.systems[0].backend, statistics=None))])


def test_an_older_models_gaussian_back_end_follows_a_channel_on_a_guess_that_is_not_kept():
    model, clips, asked = without_statistics(trained(), "f_gaussian"), *(speech([0, 1], n, n, MOVED) for n in (30, 500))
    adapted = adapt(model, {"f": clips}, model.languages).model
    assert measures(adapted, asked)["accuracy"] > measures(model, asked)["accuracy"] + 0.05
    assert not has_statistics(adapted)


def test_with_nothing_to_guess_from_only_confidence_changes():
    model = without_statistics(trained("logistic"), "f_logistic")
    clips, asked = (speech([0, 1], count, count, MEANS / 4) for count in (20, 300))
    before, after = measures(model, asked), measures(adapt(model, {"f": clips}, model.languages).model, asked)
    assert after["cllr"] < 0.9 * before["cllr"] and after["accuracy"] == before["accuracy"]


def test_the_manuals_commands_add_a_language_and_leave_the_old_model(recipe, tmp_path):
    """The model is made without the demo's Thai, so that there is a language to add."""
    targets = tmp_path / "targets"
    targets.write_text("english\ngerman\n")
    exp, vectors = tmp_path / "exp", recipe / "exp/vectors/w20"
    call("steps/train_backend.py", "--targets", targets, "--dev", vectors / "dev", vectors / "train", exp / "backend")
    call("steps/train_fusion.py", recipe / "exp/cuts/dev", exp / "backend/dev/scores.tsv", exp / "fusion")
    call("steps/make_model.py", exp / "fusion", exp / "model")
    lay_out(DataDir.read(recipe / "data/demo/train"), tmp_path / "clips", 8, {"thai": "central thai"})
    lay_out(DataDir.read(recipe / "data/demo/test"), tmp_path / "calls", 4, {"thai": "central thai"})
    shutil.rmtree(tmp_path / "clips/german")
    old = {path: path.read_bytes() for path in (exp / "model").iterdir() if path.is_file()}

    (command,) = manual_commands("lidkit adapt")
    printed = call(*command, cwd=tmp_path).stdout
    assert "Added 1" in printed and "held-out speakers of english" in printed and "no clips of german" in printed
    assert lidkit.load(tmp_path / "adapted").languages == ["central_thai", "english", "german"]
    assert old == {path: path.read_bytes() for path in (exp / "model").iterdir() if path.is_file()}
    call(*manual_commands("lidkit evaluate adapted")[0], cwd=tmp_path)
    assert read_frame(tmp_path / "adapted-on-calls/results.tsv")["accuracy"][0] > 0.7

    def refusal(model, out):
        return call("lidkit", "adapt", model, "clips", out, cwd=tmp_path, ok=False).stderr

    assert "holds this command's input" in refusal("adapted", "adapted")
    assert "what another command wrote" in refusal("adapted", "exp/model")
    assert "has no class statistics" in refusal(ROOT / "tests/stored/format1", "new")
    for speaker in sorted((tmp_path / "clips/central thai").iterdir())[1:]:
        shutil.rmtree(speaker)
    assert "fewer than 2 speakers in central_thai" in refusal("exp/model", "new")
