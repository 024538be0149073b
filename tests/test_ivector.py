"""The fast mixture and i-vector code against the equations, written plainly in float64."""

import importlib.util

import numpy as np
import pytest
from conftest import require
from scipy.special import logsumexp
from scipy.stats import norm

from lidkit.frontends import devices
from lidkit.frontends.devices.blas import packed_places
from lidkit.frontends.ivector import gmm as mixtures
from lidkit.frontends.ivector.gmm import Gmm
from lidkit.frontends.ivector.trainer import Trainer
from lidkit.frontends.ivector.variability import TotalVariability, maximize, objective


@pytest.fixture(params=["cpu", "torch-cpu"])
def device(request):
    require(request.param == "cpu" or importlib.util.find_spec("torch"), "needs torch")
    return request.param


def random_gmm(generator, size=24, dim=6):
    arrays = (
        generator.dirichlet(np.full(size, 5)),
        generator.normal(size=(size, dim)),
        generator.uniform(0.3, 2, (size, dim)),
    )
    return Gmm(*(array.astype(np.float32) for array in arrays))


def plain_moments(gmm, frames):
    scores = np.log(gmm.weights) + norm.logpdf(frames[:, None].astype(float), gmm.means, np.sqrt(gmm.variances)).sum(2)
    totals = logsumexp(scores, axis=1, keepdims=True)
    return np.exp(scores - totals).T @ np.column_stack([np.ones(len(frames)), frames, frames**2]), totals.sum()


def random_statistics(generator, segments, gaussians, dim):
    counts = generator.gamma(0.5, 20, (segments, gaussians, 1))
    shifts = generator.normal(size=(segments, 3)) @ generator.normal(size=(3, gaussians * dim)) / 3
    sums = counts * shifts.reshape(segments, gaussians, dim) + np.sqrt(counts) * generator.normal(
        size=(segments, gaussians, dim)
    )
    return np.concatenate([counts, sums], axis=2).astype(np.float32)


def plain_posteriors(loadings, statistics):
    loadings, statistics = loadings.astype(float), statistics.astype(float)
    precisions = np.eye(loadings.shape[2]) + np.einsum("nc,cdr,cds->nrs", statistics[..., 0], loadings, loadings)
    covariances = np.linalg.inv(precisions)
    return np.einsum("nrs,cds,ncd->nr", covariances, loadings, statistics[..., 1:]), covariances


@pytest.mark.parametrize("frames", [1, 300, 12_000])
def test_mixture_statistics_follow_the_equations(frames, device):
    generator = np.random.default_rng(frames)
    gmm, data = random_gmm(generator), generator.normal(size=(frames, 6)).astype(np.float32)
    moments, log_likelihood = plain_moments(gmm, data)
    exact = gmm.accumulate([data], beam=80, device=device)
    np.testing.assert_allclose(exact.moments, moments, rtol=1e-4, atol=1e-3)
    assert exact.log_likelihood == pytest.approx(log_likelihood, rel=1e-5)
    pruned = gmm.first_order(data, device=device)
    assert pruned[:, 0].sum() == pytest.approx(frames, rel=1e-5)
    assert np.abs(pruned[:, 0] - moments[:, 0]).sum() < 0.005 * frames


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (24, 301)])
@pytest.mark.parametrize("density", [0, 0.02, 0.5, 1])
def test_true_places_are_numpys(shape, density, device):
    mask, ops = np.random.default_rng(0).random(shape) < density, devices.get(device)
    np.testing.assert_array_equal(ops.numpy(ops.true_places(ops.array(mask))), np.flatnonzero(mask))


def test_mixture_em_rises_and_finds_the_clusters():
    generator = np.random.default_rng(0)
    centres = np.array([[-6, 0], [0, 6], [6, 0], [0, -6]])
    data = (centres[generator.integers(4, size=8000)] + generator.normal(size=(8000, 2))).astype(np.float32)
    gmm, objectives = mixtures.initialize(data, 4, seed=0, passes=40), []
    gmm = Gmm(gmm.weights, gmm.means + 2, 3 * gmm.variances)  # away from the optimum, so that there is a rise to see
    for _ in range(12):
        statistics = gmm.accumulate([data], beam=80)
        gmm, objectives = gmm.update(statistics), [*objectives, statistics.objective]
    assert np.diff(objectives).min() > -1e-5 and objectives[-1] > objectives[0] + 1
    assert np.linalg.norm(gmm.means[:, None] - centres, axis=2).min(axis=0).max() < 0.15
    np.testing.assert_allclose(gmm.variances, 1, atol=0.15)


def test_stepwise_em_fits_new_frames_as_well_as_full_passes(device):
    generator = np.random.default_rng(0)
    truth = random_gmm(generator, size=60)
    chosen = generator.integers(60, size=42_000)
    data = 2 * truth.means[chosen] + np.sqrt(truth.variances[chosen]) * generator.normal(size=(len(chosen), 6))
    held, data = np.split(data.astype(np.float32), [10_000])
    full = mixtures.initialize(data, 32, seed=0)
    for _ in range(mixtures.ITERATIONS):
        full = full.update(full.accumulate([data]))
    first, second = (mixtures.fit_stepwise(data, 32, seed, device) for seed in (0, 1))
    assert first.accumulate([held]).objective > full.accumulate([held]).objective - 0.03
    assert np.abs(first.means - second.means).max() > 1


@pytest.mark.parametrize("fit", [mixtures.initialize, mixtures.fit_stepwise])
def test_a_constant_feature_and_unused_gaussians_stay_finite(fit):
    data = np.column_stack([np.random.default_rng(0).integers(2, size=500), np.zeros(500)]).astype(np.float32)
    gmm = fit(data, 7, seed=0)
    assert len(gmm.weights) == 7
    assert np.isfinite(gmm.accumulate([data]).objective)


@pytest.mark.parametrize("rank", [1, 2, 7, 40])
@pytest.mark.parametrize("scale", [1, 0.3])
def test_extraction_and_one_em_step_follow_the_equations(rank, scale, device):
    generator = np.random.default_rng(rank)
    statistics = random_statistics(generator, 50, 20, 5)
    model = TotalVariability(generator.normal(size=(20, 5, rank)).astype(np.float32) / 5, scale)
    scaled = scale * statistics.astype(float)
    means, covariances = plain_posteriors(model.loadings, scaled)
    np.testing.assert_allclose(model.extract(statistics, device), means, atol=2e-4)

    moments = covariances + means[:, :, None] * means[:, None]
    second = np.einsum("nc,nrs->crs", scaled[..., 0], moments)
    jobs = [[statistics[:30]], [statistics[30:31], statistics[31:]], []]
    parts = [model.accumulate(batches, device) for batches in jobs]
    total = sum(part.second for part in parts)
    np.testing.assert_allclose(total[:, packed_places(rank)], second, rtol=1e-3, atol=1e-2)
    solved = np.einsum("ncd,nr->cdr", scaled[..., 1:], means) @ np.linalg.inv(second + 5 * scale * np.eye(rank))
    expected = solved @ np.linalg.cholesky(moments.mean(axis=0))
    pieces = [maximize(parts, gaussians, 5 * scale, device) for gaussians in (range(3), range(3, 3), range(3, 20))]
    np.testing.assert_allclose(np.concatenate(pieces), expected, atol=2e-4)


def test_a_gaussian_that_one_long_segment_fills_is_solved_in_float32():
    generator = np.random.default_rng(0)
    loadings, vectors = generator.normal(size=(8, 56, 200)), generator.normal(size=(300, 200))
    counts = np.full((300, 8, 1), 3000.0)
    counts[1:, 0] = 0
    statistics = np.concatenate([counts, counts * np.einsum("cdr,nr->ncd", loadings, vectors)], axis=2)
    total = TotalVariability(loadings.astype(np.float32)).accumulate([statistics.astype(np.float32)])
    model = TotalVariability(maximize([total], range(8)))
    first = model.extract(statistics[:2].astype(np.float32))[0]
    np.testing.assert_allclose(model.loadings[0] @ first, loadings[0] @ vectors[0], atol=0.1)


def test_the_objective_is_the_likelihood_gain_and_em_raises_it():
    statistics = random_statistics(np.random.default_rng(0), 80, 8, 4)
    model, objectives = TotalVariability.random((8, 4, 5), seed=0), []
    for _ in range(8):
        total = model.accumulate([statistics])
        last, model, objectives = (
            model,
            TotalVariability(maximize([total], range(8))),
            [*objectives, objective([total])],
        )
    assert np.diff(objectives).min() > 0

    gain, loadings = 0, last.loadings.reshape(32, 5).astype(float)
    for segment in statistics.astype(float):  # the scaled sums are N(0, I + AA') under the model, and N(0, I) without
        roots = np.repeat(np.sqrt(segment[:, 0]), 4)
        observed, mixing = segment[:, 1:].ravel() / roots, roots[:, None] * loadings
        covariance = np.eye(32) + mixing @ mixing.T
        gain += (
            observed @ observed - observed @ np.linalg.solve(covariance, observed) - np.linalg.slogdet(covariance)[1]
        ) / 2
    assert total.gain == pytest.approx(gain, rel=1e-4)


def test_principal_components_and_one_iteration_do_as_well_as_five_from_noise():
    held, statistics = np.split(random_statistics(np.random.default_rng(0), 500, 8, 4), [200])
    slow, quick = (Trainer((8, 4, 3), 0, iterations, 1, 0).fit(statistics) for iterations in (5, None))
    assert objective([quick.accumulate([held])]) > 0.995 * objective([slow.accumulate([held])])


def test_a_start_from_fewer_segments_than_dimensions_gives_finite_vectors():
    statistics = random_statistics(np.random.default_rng(0), 3, 4, 3)
    vectors = Trainer((4, 3, 7), 0, None, 1, 0).fit(statistics).extract(statistics)
    assert vectors.shape == (3, 7) and np.linalg.matrix_rank(vectors) == 3


def test_a_large_corpus_gets_iterations_until_the_objective_settles():
    small, large = (Trainer((1024, 56, 400), frames) for frames in (3_000_000, 300_000_000))
    objectives = [0.5, 0.6, 0.62, 0.621]
    assert [small.ended(objectives[:done]) for done in range(2)] == [False, True]
    assert [large.ended(objectives[:done]) for done in range(5)] == [False, False, False, False, True]
    assert large.ended([2.0**done for done in range(10)])


def test_no_speech_gives_the_prior_mean_and_an_unused_gaussian_a_finite_model():
    statistics = random_statistics(np.random.default_rng(0), 10, 4, 3)
    statistics[0], statistics[:, 2] = 0, 0
    model = TotalVariability.random((4, 3, 2), seed=0)
    model = TotalVariability(maximize([model.accumulate([statistics])], range(4)))
    assert np.isfinite(model.loadings).all()
    assert not model.extract(statistics)[0].any()
