"""Back ends and encoders: by hand, against scikit-learn, and on real i-vectors."""

import logging

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.decomposition import sparse_encode
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import check_estimator

from lidkit.backends.class_moments import ClassMoments
from lidkit.backends.encoding import ENCODERS, Encoding, sparse_codes
from lidkit.backends.exemplar import ExemplarClassifier, fit_templates
from lidkit.backends.layers import Chain, unit_length
from lidkit.backends.linear import CosineClassifier, GaussianClassifier, LogisticClassifier
from lidkit.backends.plda import PldaClassifier
from lidkit.backends.trained import Backend
from lidkit.backends.training import Examples, fit_twice
from lidkit.data.split import speaker_folds
from lidkit.errors import LidkitError
from lidkit.io.datadir import DataDir
from lidkit.recipe.vector_dirs import read_vectors


def clouds(count, classes=3, dim=6, seed=0):
    generator, labels = np.random.default_rng(seed), np.arange(count) % classes
    mixing = np.eye(dim) + 0.3 * np.random.default_rng(99).normal(size=(dim, dim))
    return (generator.normal(size=(count, dim)) + 4 * np.eye(dim)[labels]) @ mixing, labels


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        GaussianClassifier(),
        CosineClassifier(),
        PldaClassifier(),
        LogisticClassifier(1e-3),
        ExemplarClassifier("gaussian", exemplars=2),  # more only split the checks' two-dimensional blobs
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("cosine", [0.6, 0.8, -0.6, 1]),
        ("hard", [0, 0.8, 0, 1]),
        ("soft", [0.1, 0.3, 0.1, 0.5]),
        ("signed_soft", [0.1, 0.3, 0, 0.5]),
        ("gaussian", np.exp([-(20**0.5) / 2, -(13**0.5) / 8, -(32**0.5) / 2, -5 / 18])),
        ("squared_gaussian", np.exp([-20 / 2, -13 / 8, -32 / 2, -25 / 18])),
        ("sparse", [0, 0, 0, 1]),
    ],
)
def test_encoders_by_hand(kind, expected):
    templates = np.array([[[1.0, 0], [0, 2]], [[-1, 0], [6, 8]]])
    encoding = Encoding(kind, templates, np.array([[1.0, 2], [1, 3]]), threshold=0.5)
    np.testing.assert_allclose(encoding(np.array([[3.0, 4]]))[0], expected / np.linalg.norm(expected), atol=1e-6)


def test_sparse_codes_are_the_lassos():
    generator = np.random.default_rng(0)
    vectors, atoms = (unit_length(generator.normal(size=(count, 12))) for count in (20, 40))
    expected = sparse_encode(vectors, atoms, algorithm="lasso_cd", alpha=0.15, positive=True)
    np.testing.assert_allclose(sparse_codes(vectors, atoms, 0.15), expected, atol=5e-3)


def test_templates_are_each_languages_centres():
    points = np.array([[0, 1], [0, -1], [10, 2], [10, -2], [50, 3], [50, -3], [90, 3], [90, -3.0]]) * [1, 0.1]
    templates, spreads = fit_templates(points, np.repeat([0, 1], 4), size=2, seed=1)
    assert sorted(zip(templates[..., 0].ravel(), spreads.ravel().round(6), strict=True)) == [
        (0, 0.1), (10, 0.2), (50, 0.3), (90, 0.3)
    ]  # fmt: skip


@pytest.mark.parametrize("encoder", [*ENCODERS, None])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_encoder_tells_languages_apart(encoder, classes):
    fitted = ExemplarClassifier(encoder).fit(*clouds(150, classes))
    vectors, labels = clouds(300, classes, seed=1)
    # As printed, the soft encoder drops the cosine's sign, and with it some of what parts the languages.
    assert fitted.score(vectors, labels) > (0.8 if encoder == "soft" else 0.9)
    np.testing.assert_allclose(fitted.predict_proba(vectors).sum(axis=1), 1)


def test_templates_and_svm_get_different_speakers_when_data_allows():
    labels, speakers = np.arange(600) % 3, np.arange(600) // 12
    for_svm, for_templates = ExemplarClassifier(svm_vectors=200)._divide(labels, speakers)
    assert len(for_svm) == 192 and len(for_templates) == 408
    assert not set(speakers[for_svm]) & set(speakers[for_templates])


def test_the_gaussian_classifier_is_scikit_learns_lda():
    vectors, labels = clouds(300)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(vectors, labels).predict_proba(vectors)
    ours = GaussianClassifier(shrinkage=0, length_norm=False).fit(vectors, labels)
    np.testing.assert_allclose(ours.predict_proba(vectors), expected, atol=1e-6)


def test_plda_scores_by_the_joint_gaussian_of_a_vector_and_a_languages_mean():
    (vectors, labels), new = clouds(60), clouds(5, seed=1)[0]
    moments, speakers = ClassMoments.of(vectors, labels, Chain([])), np.arange(60) % 6  # two for each language
    between, within, centre = np.cov(moments.means.T), moments.within, moments.means.mean(axis=0)
    joint = multivariate_normal(
        np.tile(centre, 2), np.block([[between + within, between], [between, between + within / 2]])
    )
    enrolled = multivariate_normal(centre, between + within / 2)
    expected = [[joint.logpdf([*x, *mean]) - enrolled.logpdf(mean) for mean in moments.means] for x in new]
    ours = PldaClassifier(shrinkage=0, length_norm=False).fit(vectors, labels, speakers)
    np.testing.assert_allclose(ours.predict_proba(new), softmax(expected, axis=1), atol=1e-6)


def test_lda_and_wccn_leave_a_unit_covariance_within_languages():
    vectors, labels = clouds(400, classes=4)
    projection = ClassMoments.of(vectors, labels, Chain([])).lda_wccn(0)
    np.testing.assert_allclose(ClassMoments.of(vectors, labels, projection).within, np.eye(3), atol=1e-6)


def test_too_few_vectors_are_regularised_or_refused(caplog):
    vectors, labels = clouds(12, dim=50)
    with caplog.at_level(logging.INFO):
        assert np.isfinite(GaussianClassifier().fit(vectors, labels).scores(vectors)).all()
    assert "regularised" in caplog.text
    with pytest.raises(LidkitError, match=r"100 exemplars.* 12 in all"):
        ExemplarClassifier(exemplars=100).fit(vectors, labels)


def test_folds_part_speakers_and_keep_every_language():
    speakers = np.random.default_rng(0).integers(12, size=100)
    masks = list(speaker_folds(speakers % 3, speakers, 4))
    assert np.array_equal(np.sum(masks, axis=0), np.ones(100))
    assert all(not set(speakers[held]) & set(speakers[~held]) for held in masks)


def test_a_segment_goes_to_the_scorer_of_the_nearest_duration():
    scorers = [lambda vectors, value=value: np.full((len(vectors), 2), value) for value in (3, 10, 30)]
    scores = Backend(["a", "b"], scorers, [3, 10, 30]).raw_scores(np.ones((6, 1)), np.array([0, 1, 5, 6, 17, 18]))
    assert scores[:, 0].tolist() == [0, 3, 3, 10, 10, 30]


@pytest.mark.parametrize(
    ("estimator", "least", "most"),
    [
        (GaussianClassifier(shrinkage=0), 0.617, 0.637),  # scikit-learn's LDA: 62.7 %
        (GaussianClassifier(shrinkage=0.5), 0.678, 0.698),  # 68.8 %
        (GaussianClassifier(), 0.678, 1),
        (CosineClassifier(), 0.678, 1),
        (PldaClassifier(), 0.678, 1),
        (LogisticClassifier(1e-3), 0.67, 1),
        (ExemplarClassifier("gaussian"), 0.67, 1),
    ],
    ids=lambda value: repr(value),
)
def test_accuracy_on_real_ivectors(estimator, least, most, shared):
    data = DataDir.read(shared / "oracles/adi5", needs=["utt2lang"])
    vectors = read_vectors(data.path, data)[0]
    labels, groups = (np.array(list(table.values())) for table in (data.utt2lang, data.utt2spk))
    hits = [
        estimator.fit(vectors[train], labels[train], groups[train]).predict(vectors[test]) == labels[test]
        for train, test in GroupKFold(5).split(vectors, labels, groups)
    ]
    assert least < np.concatenate(hits).mean() < most


@pytest.mark.parametrize("estimator", [GaussianClassifier(), LogisticClassifier(), ExemplarClassifier("soft")])
def test_a_refit_keeps_the_settings_that_its_calibration_was_made_for(estimator, monkeypatch):
    vectors, labels = clouds(90)
    names = np.arange(90).astype(str)
    both = Examples(names, vectors, labels, names, np.full(90, 5.0), np.zeros(90), np.zeros(90, bool))
    searched = []

    def search(candidates, fit, data, *_, **__):
        searched.append(len(data[0]))
        return candidates[0]

    for module in ("linear", "exemplar"):
        monkeypatch.setattr(f"lidkit.backends.{module}.cross_validate", search)
    once, refitted = (fit_twice(estimator, both[:60], both[60:], list("abc"), "all", on)[1] for on in (None, both))
    assert set(searched) == {60}
    assert not np.allclose(once(vectors, both.seconds), refitted(vectors, both.seconds))
