"""Calibration and fusion, on scores whose true log-likelihoods are known."""

import numpy as np
import pytest

from lidkit.backends.fusion import Fusion, PosteriorSmoothing, cross_entropy, fit_focal, fit_regularized
from lidkit.backends.open_set import OutOfSet
from lidkit.evaluation.metrics import Trials


def evidence(generator, labels, separation, languages=5):
    """True log-likelihoods of a Gaussian observation. `separation` is one number, or one for each segment."""
    separation = np.reshape(separation, (-1, 1))
    return separation * (separation * np.eye(languages)[labels] + generator.normal(size=(len(labels), languages)))


def test_fusion_by_hand():
    fusion = Fusion(weights=np.array([[1.0, 0], [0, 2]]), knees=np.array([0, 10.0]), offsets=np.array([1.0, -1]))
    scores = np.array([[[2.0, 0]] * 3, [[0, 6.0]] * 3])
    np.testing.assert_allclose(fusion(scores, np.array([10.0, 30, 0])), [[-1, 1], [-2.5, 2.5], [0, 0]])


def test_focal_finds_the_optimum_worked_out_by_hand():
    # Right three times in four by a margin of 2: the best posterior is 3/4, so the weight is log(3) / 2.
    scores = np.array([[[1.0, -1]] * 3 + [[-1, 1]] * 4 + [[1, -1]]])
    fusion = fit_focal(scores, np.array([0] * 4 + [1] * 4))
    np.testing.assert_allclose([fusion.weights[0, 0], *fusion.offsets], [np.log(3) / 2, 0, 0], atol=1e-4)


def test_focal_undoes_scales_and_offsets_whatever_the_class_counts():
    generator = np.random.default_rng(0)
    labels, offsets = generator.choice(5, 20_000, p=[0.6, 0.1, 0.1, 0.1, 0.1]), np.array([2, -1, 0, 0, -1])
    fusion = fit_focal(
        np.array([10 * evidence(generator, labels, 1), evidence(generator, labels, 1.5) - offsets]), labels
    )
    np.testing.assert_allclose(fusion.weights[:, 0], [0.1, 1], rtol=0.05)
    np.testing.assert_allclose(fusion.offsets, offsets, atol=0.1)


def test_calibration_is_right_at_each_duration():
    generator = np.random.default_rng(0)
    labels, seconds = generator.integers(5, size=8000), generator.choice([3.0, 30], 8000)
    separation = np.where(seconds > 3, 2.5, 1.0)
    truth = evidence(generator, labels, separation)
    raw = (truth / separation[:, None])[None]  # the same spread at both durations, as after length normalisation
    fused = fit_regularized(raw, labels, seconds, np.arange(8000))(raw, seconds)
    for rows in (seconds == 3, seconds == 30):
        assert cross_entropy(fused[rows], labels[rows])[0] < 1.01 * cross_entropy(truth[rows], labels[rows])[0]


def test_scores_that_favour_a_language_are_levelled_even_on_a_small_set():
    labels, bias = np.arange(100) % 5, np.array([4, -1, -1, -1, -1])
    scores = (evidence(np.random.default_rng(0), labels, 2) + bias)[None]
    fusion = fit_regularized(scores, labels, np.full(100, 9.0), np.arange(100))
    np.testing.assert_allclose(fusion.offsets, -bias, atol=1.2)


def test_two_right_answers_give_no_certainty():
    scores, seconds = np.array([[[1.0, -1], [-1, 1]]]), np.full(2, 5.0)
    fused = fit_regularized(scores, np.arange(2), seconds, np.arange(2))(scores, seconds)
    assert 0 < fused[0, 0] - fused[0, 1] < np.log(0.9 / 0.1)


def test_many_like_systems_do_not_overfit_a_small_set():
    generator = np.random.default_rng(0)

    def draw(count):
        labels = np.arange(count) % 5
        return (
            evidence(generator, labels, 1.2) + 0.5 * generator.normal(size=(20, count, 5)),
            labels,
            np.full(count, 9.0),
        )

    (scores, labels, seconds), (new, truth, durations) = draw(50), draw(5000)
    losses = [
        cross_entropy(fusion(new, durations), truth)[0]
        for fusion in (fit_regularized(scores, labels, seconds, np.arange(50)), fit_focal(scores, labels))
    ]
    assert losses[0] < 1.1 * cross_entropy(new.mean(axis=0), truth)[0] < losses[1]


def test_no_errors_and_a_missing_language_leave_sane_scores():
    labels, seconds = np.arange(40) % 4, np.full(40, 5.0)
    scores = evidence(np.random.default_rng(0), labels, 10)[None]
    fusion = fit_regularized(scores, labels, seconds, np.arange(40))
    assert fusion.offsets[4] == 0
    assert np.abs(fusion(scores, seconds)).max() < 30
    assert Trials(fusion(scores, seconds), labels).cavg() == pytest.approx(0)


def test_a_language_that_training_never_saw_scores_as_out_of_set():
    generator = np.random.default_rng(0)
    labels, seconds = generator.integers(6, size=2000), np.full(2000, 10.0)
    dev, test = (evidence(generator, labels, 4, languages=6)[:, :5] for _ in range(2))  # the sixth has no column
    known = labels < 5
    nothing = np.full((1, 2000), np.nan)
    fitted = OutOfSet.fit(dev[known], labels[known], seconds[known], dev[None, known], nothing[:, known])
    out = fitted(test, seconds, test[None], nothing)
    rejected = out > test.max(axis=1) - np.log(5)
    assert rejected[~known].mean() > 0.85 and rejected[known].mean() < 0.15


def test_weights_grow_no_further_than_the_durations_that_were_heard():
    generator = np.random.default_rng(0)
    labels, seconds = generator.integers(5, size=2000), generator.uniform(0.5, 3, 2000)
    raw = (evidence(generator, labels, seconds) / seconds[:, None])[None]
    fusion = fit_regularized(raw, labels, seconds, np.arange(2000))
    one, three, thirty = (np.ptp(fusion(raw[:, :1], np.array([length]))) for length in (1, 3, 30))
    assert 2 * one < three == thirty


def test_posterior_smoothing_by_hand():
    # Odds of 3 keep three quarters of each likelihood, and take a quarter of their mean.
    mixed = PosteriorSmoothing(np.log([3, 3]))(np.log([[9.0, 1], [1, 1]]))
    np.testing.assert_allclose(np.exp(mixed), [[8, 2], [1, 1]])
