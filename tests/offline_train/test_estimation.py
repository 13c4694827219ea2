import numpy as np

from samevoice.offline_train import factors, mixture
from samevoice.offline_train.subspace import Subspace, pack
from samevoice.scoring.statistics import Statistics, combine, supervectors


def items_with(offsets, random):
    counts = random.uniform(5, 40, offsets.shape[:2])
    first = counts[..., None] * offsets + np.sqrt(counts)[..., None] * random.standard_normal(offsets.shape)
    return Statistics(counts.astype(np.float32), first.astype(np.float32))


def test_the_mixture_climbs_to_the_true_components():
    random = np.random.default_rng(0)
    means = np.array([[-9, 0], [-3, 1], [3, -1], [9, 0]])
    frames = (means[random.integers(4, size=20000)] + random.standard_normal((20000, 2))).astype(np.float32)
    ubm = mixture.maximised(mixture.moments(mixture.single_gaussian(2), frames))
    for size in (2, 4):
        ubm, likelihoods = mixture.grown(ubm, size, random), []
        for _ in range(150):
            moments = mixture.moments(ubm, frames[:5000]) + mixture.moments(ubm, frames[5000:])
            likelihoods.append(moments.log_likelihood / len(frames))
            ubm = mixture.maximised(moments)
        assert np.diff(likelihoods).min() > -1e-3
    np.testing.assert_allclose(ubm.means[ubm.means[:, 0].argsort()], means, atol=0.1)
    np.testing.assert_allclose(ubm.variances, 1, atol=0.1)


def test_a_basis_climbs_to_the_true_covariance():
    random = np.random.default_rng(0)
    truth = random.standard_normal((3, 6, 4)) / 2
    items = items_with(combine(random.standard_normal((3000, 3)), truth), random)
    basis, likelihoods = factors.random_basis((3, 6, 4), random), []
    for _ in range(8):
        totals = factors.expectations(Subspace(basis), items[:1000])
        totals += factors.expectations(Subspace(basis), items[1000:])
        likelihoods.append(totals.log_likelihood / len(items))
        basis = factors.maximised(totals, np.full(6, 1 / 6, np.float32))
    assert np.diff(likelihoods).min() > -1e-3
    found, expected = supervectors(basis), supervectors(truth)
    assert np.linalg.norm(found.T @ found - expected.T @ expected) < 0.06 * np.linalg.norm(expected.T @ expected)


def test_the_residual_finds_each_dimension_s_deviation():
    random = np.random.default_rng(0)
    truth = random.uniform(0.2, 0.8, (6, 4))
    items = items_with(truth * random.standard_normal((4000, 6, 4)), random)
    residual = np.full((6, 4), 0.1, np.float32)
    for _ in range(10):
        residual = factors.maximised_residual(factors.residual_sums(residual, items))
    np.testing.assert_allclose(residual, truth, rtol=0.06)


def test_a_pass_in_batches_and_blocks_equals_the_plain_equations(monkeypatch):
    monkeypatch.setattr(factors, "_COLUMNS", 5)
    random = np.random.default_rng(0)
    basis, items = factors.random_basis((3, 6, 4), random) * 10, items_with(random.standard_normal((9, 6, 4)), random)
    totals = factors.expectations(Subspace(basis), items[:4])
    totals.add(Subspace(basis), items[4:])
    weights = random.dirichlet(np.ones(6)).astype(np.float32)
    found = supervectors(factors.maximised(totals, weights))

    covariances = np.linalg.inv(np.eye(3) + np.einsum("nc,rcd,scd->nrs", items.counts, basis, basis))
    means = np.einsum("nrs,scd,ncd->nr", covariances, basis, items.first)
    second = covariances + means[:, None] * means[..., None]
    blocks = np.linalg.solve(
        np.einsum("nc,nrs->crs", items.counts, second), np.einsum("nr,ncd->crd", means, items.first)
    )
    expected = supervectors(blocks.transpose(1, 0, 2))
    np.testing.assert_allclose(found.T @ found, expected.T @ second.mean(0) @ expected, atol=1e-3)
    overlaps = found * np.repeat(weights, 4) @ found.T
    np.testing.assert_allclose(overlaps, np.diag(np.sort(overlaps.diagonal())[::-1]), atol=1e-4)


def test_a_gaussian_that_one_long_item_alone_touched_is_still_solved():
    random = np.random.default_rng(0)
    mean, first = 300 * random.standard_normal(40, np.float32), random.standard_normal(4, np.float32)
    sums = np.outer(mean, first), pack(np.outer(mean, mean))[None], pack(np.eye(40, dtype=np.float32))
    basis = factors.maximised(factors.Expectations(1, 0, *sums), np.ones(1, np.float32))
    assert np.isclose(np.linalg.norm(basis), np.linalg.norm(first) / np.linalg.norm(mean), rtol=0.02)
