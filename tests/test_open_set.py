"""The score for unknown languages, with other training languages and with another recogniser's scores."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import call
from scipy.stats import multivariate_normal

import lidkit
from lidkit.backends.linear import GaussianClassifier, MappingClassifier
from lidkit.backends.open_set import OutOfSet
from lidkit.backends.probabilities import log_mean_exp, log_posteriors
from lidkit.backends.training import Examples, fit_twice
from lidkit.io.datadir import DataDir
from lidkit.io.scores import ScoreTable
from lidkit.model import FinalFusion
from lidkit.recipe.score_dirs import read_aligned

TARGETS = list("abcd")


def examples(generator, means, count=400):
    labels, names, zeros = np.arange(count) % len(means), np.arange(count).astype(str), np.zeros(count)
    vectors = means[labels] + generator.normal(size=(count, means.shape[1]))
    return Examples(names, vectors, labels, names, zeros + 10, zeros, zeros > 0)


def accuracies(estimator, train, dev, known, unknown, others=None):
    """The mean of the known accepted and the unknown rejected: by the scores' shape alone, and with all evidence."""
    backend = fit_twice(estimator, train, dev, TARGETS, "all", None, others)[0]

    def heard(part):
        return backend(part.vectors, part.seconds)[None], backend.score_others(part.vectors, part.seconds)[None]

    (scores, evidence), shares = heard(dev), np.array([backend.others.share])
    final = FinalFusion.fit(TARGETS, scores, dev.labels, dev.seconds, dev.speakers, evidence, shares)

    def rejected(part, informed):
        scores, evidence = heard(part)
        fused, out = final(scores, part.seconds[None], evidence if informed else None)
        return np.mean(out > log_mean_exp(fused))

    return [(1 - rejected(known, informed) + rejected(unknown, informed)) / 2 for informed in (False, True)]


def test_the_other_languages_are_one_more_gaussian():
    generator = np.random.default_rng(0)
    train, sample = examples(generator, 2 * np.eye(4)), generator.normal(1, size=(50, 4))
    fitted = GaussianClassifier(shrinkage=0, length_norm=False).fit(train.vectors, train.labels)
    means = [train.vectors[train.labels == label].mean(axis=0) for label in range(4)]
    within = np.cov((train.vectors - np.array(means)[train.labels]).T, bias=True)
    other, *own = (multivariate_normal(mean, within).logpdf(sample) for mean in [sample.mean(axis=0), *means])
    np.testing.assert_allclose(fitted.others(sample).scorer(sample)[:, 0], other - np.mean(own, axis=0), atol=1e-5)
    assert fitted.others(None) is None


def test_other_training_languages_help_to_reject_languages_that_are_not_among_them():
    generator = np.random.default_rng(1)
    means = generator.normal(scale=0.5, size=(44, 40))
    parts = [examples(generator, part) for part in (means[:4], means[:4], means[:4], means[4:24], means[24:])]
    plain, informed = accuracies(GaussianClassifier(0.1), *parts[:4], others=parts[4].vectors)
    assert informed > plain + 0.02


def test_the_languages_of_another_recogniser_that_no_class_claims_are_unknown():
    generator = np.random.default_rng(2)
    means = 4 * np.eye(8)
    means[4:, :4] = 3 * np.eye(4)  # each unknown language is a close relative of a target
    parts = [examples(generator, part) for part in (means[:4], means[:4], means[:4], means[4:])]
    parts = [replace(part, vectors=log_posteriors(3 * part.vectors)) for part in parts]
    plain, informed = accuracies(MappingClassifier(), *parts)
    assert plain < 0.75 and informed > plain + 0.15
    assert MappingClassifier().fit(parts[0].vectors[:, :4], parts[0].labels).others(None) is None


@pytest.mark.parametrize("kind", ["absent", "misleading", "lost"])
def test_without_good_evidence_the_shape_of_the_scores_decides(kind):
    generator = np.random.default_rng(3)
    dev = examples(generator, 3 * np.eye(4))
    scores, nothing = 3 * dev.vectors, np.full((1, 400), np.nan)
    # Odds that fall where the true language is struck: those of a system that scores that language lowest.
    said = -scores[None] if kind == "misleading" else scores[None]
    others = nothing if kind == "absent" else np.zeros((1, 400))
    fitted = OutOfSet.fit(scores, dev.labels, dev.seconds, said, others)
    assert (fitted.informed is not None) == (kind == "lost")
    plain = OutOfSet.fit(scores, dev.labels, dev.seconds, said, nothing)(scores, dev.seconds, said, nothing)
    np.testing.assert_allclose(fitted(scores, dev.seconds, said, nothing), plain)


@pytest.mark.slow
def test_a_run_learns_from_its_other_languages_and_its_model_agrees(tmp_path):
    demo = ["--", "--languages", "english german thai tamil", "--voices", "12"]
    run = ["./run.sh", "--work", tmp_path, "--windows", "20", "--augment", "false", "--final-backends", "gaussian"]
    call(*run, "--stop-stage", "7", "--targets", "english german thai", *demo)
    exp = tmp_path / "exp"
    assert set(DataDir.read(exp / "vectors/w20/others", ["utt2lang"]).utt2lang.values()) == {"tamil"}
    call("lidkit", "evaluate", exp / "model", tmp_path / "data/sets/test", tmp_path / "out")
    ours, theirs = (ScoreTable.read(folder / "open_set.tsv") for folder in (exp / "scores/final", tmp_path / "out"))
    np.testing.assert_allclose(theirs.select(ours.segments).out, ours.out, atol=0.02)
    _, scores, seconds = read_aligned([exp / "scores/w20_gaussian/scores.tsv"])
    closed, plain = lidkit.load(exp / "model").model.final(scores, seconds)
    np.testing.assert_allclose(closed, ours.values, atol=1e-5)
    assert np.abs(plain - ours.out).max() > 0.1

    call(*run, "--stop-stage", "7", "--targets", "", *demo)  # the earlier vectors of other languages are left unused
    assert lidkit.load(exp / "model").model.final.out_of_set.informed is None
    assert not (exp / "scores/w20_gaussian/utt2others").exists()
