"""The fast paths against dense Gaussian algebra on frames."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from samevoice.offline_train.subspace import Subspace
from samevoice.scoring.enrolment import Enroller
from samevoice.scoring.likelihood import VoiceTable, log_likelihood_ratios
from samevoice.scoring.projection import Projection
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
    eigenchannels, voices = normal(random, rank, GAUSSIANS, WIDTH), normal(random, 3, GAUSSIANS, WIDTH)
    loading = frames.select @ columns(eigenchannels)
    density = scipy.stats.multivariate_normal(cov=np.eye(count * WIDTH) + loading @ loading.T).logpdf
    observed = frames.values.ravel()
    expected = [density(observed - frames.select @ voice.ravel()) - density(observed) for voice in voices]

    space, statistics = Subspace(eigenchannels), frames.statistics[None]
    sums = VoiceTable(voices, eigenchannels).of_recordings(statistics)
    found = log_likelihood_ratios(space.posterior(space.of_recordings(statistics)), sums)
    np.testing.assert_allclose(found[0], expected, rtol=1e-4, atol=1e-3)


@given(seeds, st.integers(0, 3), st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_enrolment_is_the_dense_joint_posterior_mean(seed, speaker_rank, sizes):
    random = np.random.default_rng(seed)
    eigenvoices, eigenchannels = normal(random, speaker_rank, GAUSSIANS, WIDTH), normal(random, 4, GAUSSIANS, WIDTH)
    residual = np.abs(normal(random, GAUSSIANS, WIDTH)) / 2
    recordings = [Frames(random, random.integers(2, 15)) for _ in range(sum(sizes))]
    used = (np.arange(4) < random.choice([0, 2, 4], (len(recordings), 1))).astype(np.float32)
    statistics = Statistics.stack([frames.statistics for frames in recordings])
    found = Enroller(eigenvoices, residual, eigenchannels).offsets(statistics, sizes, used)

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


@pytest.mark.parametrize("width", [0, 1, 7, 1500])
def test_the_sparse_product_equals_the_dense_one(width):
    random = np.random.default_rng(width)
    projection = Projection(normal(random, 200, width), normal(random, 200, 6, width))
    touched = random.random((5, 200)) < np.array([[0], [0.02], [0.3], [0.6], [1]])
    statistics = Statistics(np.abs(normal(random, 5, 200)) * touched, normal(random, 5, 200, 6) * touched[..., None])
    sparse = projection.of_increments([statistics[row].as_increment() for row in range(5)])
    dense = projection.of_recordings(statistics)
    np.testing.assert_allclose(sparse.of_counts, dense.of_counts, atol=1e-3)
    np.testing.assert_allclose(sparse.of_first, dense.of_first, atol=1e-3)
