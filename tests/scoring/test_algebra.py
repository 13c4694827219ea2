"""The fast paths against dense Gaussian algebra on frames."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from samevoice.offline_train.subspace import Subspace
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.channel_space import ChannelSpace
from samevoice.scoring.compact import Compact
from samevoice.scoring.count_table import CountTable
from samevoice.scoring.enrolment import Enroller
from samevoice.scoring.likelihood import log_likelihood_ratios
from samevoice.scoring.panel import Panel
from samevoice.scoring.posterior import Posterior, pack
from samevoice.scoring.projection import Sums
from samevoice.scoring.shelf import Shelf
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.ubm import Ubm

GAUSSIANS, WIDTH = 5, 3
seeds = st.integers(0, 10**6)


def normal(random, *shape):
    return random.standard_normal(shape).astype(np.float32)


class Frames:
    """Standardised frames with a known alignment. `select` maps a supervector to the frames' means."""

    def __init__(self, random, count):
        self.values = normal(random, count, WIDTH)
        owners = np.eye(GAUSSIANS, dtype=np.float32)[random.integers(GAUSSIANS, size=count)]
        self.statistics = Statistics(owners.sum(axis=0), owners.T @ self.values)
        self.select = np.kron(owners, np.eye(WIDTH))


def columns(basis):
    return basis.reshape(len(basis), GAUSSIANS * WIDTH).T.astype(float)


@given(seeds, st.integers(0, 4), st.integers(1, 20))
def test_the_score_is_the_ratio_of_two_dense_gaussians(seed, rank, count):
    random = np.random.default_rng(seed)
    frames = Frames(random, count)
    basis, offsets = (Compact.of(normal(random, rows, GAUSSIANS, WIDTH) / 2) for rows in (rank, 3))
    eigenchannels, voices = basis[:], offsets[:]
    loading = frames.select @ columns(eigenchannels)
    density = scipy.stats.multivariate_normal(cov=np.eye(count * WIDTH) + loading @ loading.T).logpdf
    observed = frames.values.ravel()
    expected = [density(observed - frames.select @ voice.ravel()) - density(observed) for voice in voices]

    space, statistics = ChannelSpace("tel", basis, Blocks.of(basis), Shelf()), frames.statistics[None]
    overlaps = np.hstack([space.overlaps(voice) for voice in voices])
    exact = Sums(statistics.counts @ overlaps, Blocks.of(offsets).project(statistics.batch()))
    found = log_likelihood_ratios(Subspace(eigenchannels).posterior(statistics), exact)
    np.testing.assert_allclose(found[0], expected, rtol=1e-4, atol=1e-3)

    table = Panel("tel", offsets, None, None).table(space)
    rounded = log_likelihood_ratios(Posterior.of(space.of(statistics.batch())), table.of(statistics.batch()))
    np.testing.assert_allclose(rounded[0], expected, atol=0.02 * count**0.5)


@pytest.mark.parametrize("rank", [1, 63, 64, 65, 200])
def test_the_posterior_and_the_score_hold_across_tiles(rank):
    random = np.random.default_rng(rank)
    root, linear, overlaps = normal(random, rank, 2 * rank), normal(random, 1, rank), normal(random, 3, rank + 1)
    posterior = Posterior.of(Sums(pack(root @ root.T)[None], linear))
    covariance, b = np.linalg.inv(np.eye(rank) + root.astype(float) @ root.T), overlaps[:, :-1]
    np.testing.assert_allclose(posterior.whitener[0].T @ posterior.whitener[0], covariance, atol=1e-6)
    np.testing.assert_allclose(posterior.mean, linear @ covariance, atol=1e-5)
    expected = -overlaps[:, -1] / 2 - b @ covariance @ linear[0] + np.vecdot(b @ covariance, b) / 2
    found = log_likelihood_ratios(posterior, Sums(overlaps.reshape(1, -1), np.zeros((1, 3), np.float32)))
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


@given(seeds, st.integers(0, 3), st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_enrolment_is_the_dense_joint_posterior_mean(seed, speaker_rank, sizes):
    random = np.random.default_rng(seed)
    bases = [Compact.of(normal(random, rank, GAUSSIANS, WIDTH)) for rank in (speaker_rank, 4)]
    eigenvoices, eigenchannels = (basis[:] for basis in bases)
    residual = np.abs(normal(random, GAUSSIANS, WIDTH)) / 2
    recordings = [Frames(random, random.integers(2, 15)) for _ in range(sum(sizes))]
    used = (np.arange(4) < random.choice([0, 2, 4], (len(recordings), 1))).astype(np.float32)
    statistics = Statistics.stack([frames.statistics for frames in recordings])
    found = Enroller(Blocks.of(bases[0]), residual, Blocks.of(bases[1])).offsets(statistics, sizes, used)

    prior = columns(eigenvoices) @ columns(eigenvoices).T + np.diag(residual.ravel() ** 2)
    for offsets, rows in zip(found, np.split(np.arange(len(recordings)), np.cumsum(sizes)[:-1]), strict=True):
        select = np.vstack([recordings[row].select for row in rows])
        loading = scipy.linalg.block_diag(
            *(recordings[row].select @ columns(eigenchannels) * used[row] for row in rows)
        )
        covariance = select @ prior @ select.T + loading @ loading.T + np.eye(len(select))
        observed = np.concatenate([recordings[row].values.ravel() for row in rows])
        np.testing.assert_allclose(offsets.ravel(), prior @ select.T @ np.linalg.solve(covariance, observed), atol=3e-3)


def test_statistics_are_sums_of_posteriors():
    random = np.random.default_rng(0)
    ubm = Ubm(np.full(40, 1 / 40, np.float32), 1.5 * normal(random, 40, 12), np.exp(normal(random, 40, 12) / 4))
    frames = ubm.means[random.integers(40, size=700)] + 1.5 * normal(random, 700, 12)
    joint = scipy.stats.norm.logpdf(frames[:, None], ubm.means, np.sqrt(ubm.variances)).sum(axis=2) - np.log(40)
    posteriors = scipy.special.softmax(joint, axis=1)
    first = np.einsum("tc,tcd->cd", posteriors, (frames[:, None] - ubm.means) / np.sqrt(ubm.variances))

    found = Statistics.zeros(40, 12)
    for increment in ubm.increments([frames[:1], frames[1:300], frames[300:]], 0.5):
        found.add(increment)
    np.testing.assert_allclose(found.counts, posteriors.sum(axis=0) / 2, rtol=0.03)
    assert np.linalg.norm(found.first - first / 2) < 0.03 * np.linalg.norm(first / 2)
    np.testing.assert_allclose(ubm.align(frames).log_likelihoods, scipy.special.logsumexp(joint, axis=1), atol=0.1)


@pytest.mark.parametrize("depth", [5, 6])
@pytest.mark.parametrize("width", [0, 1, 7, 64, 150])
def test_the_sparse_products_equal_the_dense_ones(width, depth):
    random = np.random.default_rng(width)
    touched = random.random((5, 200)) < np.array([[0], [0.02], [0.3], [0.6], [1]])
    items = Statistics(np.abs(normal(random, 5, 200)) * touched, normal(random, 5, 200, depth) * touched[..., None])
    compact, factors = Compact.of(normal(random, width, 200, depth)), normal(random, 3, width)
    blocks, dense = Blocks.of(compact), compact[:]
    np.testing.assert_allclose(blocks.project(items.batch()), np.einsum("rcd,ncd->rn", items.first, dense), atol=1e-3)
    np.testing.assert_allclose(blocks.combine(factors), np.tensordot(factors, dense, 1), atol=1e-3)
    np.testing.assert_allclose(blocks.norms, np.vecdot(dense, dense).T, rtol=1e-4)

    sizes = 10 ** random.uniform(-3, 3, width).astype(np.float32)  # each column keeps its own precision
    parts = normal(random, 2, 200, width) * sizes
    found = CountTable.of(parts, 2, 200, width).product(items.batch()).reshape(5, 2, -1)[..., :width]
    errors = (found - np.einsum("rc,pcn->rpn", items.counts, parts)) / sizes
    assert (np.abs(errors) <= 0.03 * np.linalg.norm(items.counts, axis=1)[:, None, None]).all()
