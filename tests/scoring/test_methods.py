"""Each of the papers' scoring methods against a naive twin, and live against its file."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from support import clips

from samevoice.dsp.features import FeatureSettings
from samevoice.scoring.compact import Compact
from samevoice.scoring.evidence import Evidence, settle
from samevoice.scoring.factor_model import FactorModel
from samevoice.scoring.frame_domain import GRID, ChannelFilter
from samevoice.scoring.labels import CHANNELS
from samevoice.scoring.panel import Panel
from samevoice.scoring.recordings import Recordings
from samevoice.scoring.scores import Question, scores
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.system import System, SystemSettings
from samevoice.scoring.ubm import Ubm

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape).astype(np.float32)


# The Gaussians lie far apart, so a frame's alignment is certain and pruning changes nothing.
UBM = Ubm(np.full(6, 1 / 6, np.float32), 30 * normal(6, 4), np.exp(normal(6, 4) / 3))
SIGMA = np.sqrt(UBM.variances)
FACTORS = FactorModel(
    UBM, Compact.of(normal(2, 6, 4) / 3), SIGMA * 0 + 0.3, Compact.of(normal(3, 6, 4) / 3), np.array([[0, 2], [0, 3]])
)
BASES = {"tel": FACTORS.eigenchannels[:2], "mic": FACTORS.eigenchannels[:]}


def recording(count=120, offsets=None):
    owners = random.integers(6, size=count)
    offsets = normal(6, 4) / 2 if offsets is None else offsets
    return (UBM.means + SIGMA * offsets)[owners] + SIGMA[owners] * normal(count, 4)


def system_with(**method):
    settings = SystemSettings(band="narrow", features=FeatureSettings(), frame_weight=1, channels=CHANNELS, **method)
    return System(settings, FACTORS)


def heard(system, frames, channel="mic"):
    evidence = Evidence(system, channel)
    evidence.push(frames)
    settle([evidence])
    return evidence


def enrolled(system, frames, channel="mic"):
    return system.enrol(heard(system, frames, channel).totals[None], [1], [channel])[0]


def score(system, panel, frames, channel="mic"):
    return scores([Question(heard(system, frames, channel), channel, panel)])[0].values


def log_density(frames, offsets):
    parts = scipy.stats.norm.logpdf(frames[:, None], UBM.means + SIGMA * offsets, SIGMA).sum(axis=2)
    return scipy.special.logsumexp(parts + np.log(UBM.weights), axis=1).mean()


def owners_of(frames):
    return ((frames[:, None] - UBM.means) ** 2).sum(axis=2).argmin(axis=1)


def channel_offsets(frames, basis):
    """U x, with x from ridge regression on the standardised frames."""
    owners = owners_of(frames)
    design, residuals = basis[:, owners].reshape(len(basis), -1).T, (frames - UBM.means[owners]) / SIGMA[owners]
    return np.tensordot(np.linalg.solve(np.eye(len(basis)) + design.T @ design, design.T @ residuals.ravel()), basis, 1)


@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("scoring", ["point", "frames"])
def test_the_point_estimate_is_the_ratio_of_two_compensated_mixtures(scoring, channel):
    system, test = system_with(scoring=scoring), recording()
    panel, shift = enrolled(system, recording()), channel_offsets(test, BASES[channel])
    expected = log_density(test, panel.offsets[:][0] + shift) - log_density(test, shift)
    assert score(system, panel, test, channel)[0] == pytest.approx(expected, abs=1e-3)


def test_the_linear_form_is_that_ratio_s_slope_at_the_ubm():
    system, test = system_with(scoring="linear"), recording()
    panel, shift = enrolled(system, recording()), channel_offsets(test, BASES["mic"])
    step = panel.offsets[:][0] * 0.1
    slope = (log_density(test, shift + step) - log_density(test, shift - step)) / 0.2
    assert score(system, panel, test)[0] == pytest.approx(slope, abs=1e-3)


def test_without_eigenvoices_or_channel_enrolment_is_relevance_map():
    factors = FactorModel(
        UBM, Compact.of(normal(0, 6, 4)), SIGMA * 0 + 0.25, FACTORS.eigenchannels, FACTORS.channel_rows
    )
    system, frames = System(system_with(channel_in_enrolment=False).settings, factors), recording()
    own = [frames[owners_of(frames) == gaussian] for gaussian in range(6)]
    adapted = [(each.sum(axis=0) + 16 * mean) / (len(each) + 16) for each, mean in zip(own, UBM.means, strict=True)]
    np.testing.assert_allclose(UBM.means + SIGMA * enrolled(system, frames).offsets[:][0], adapted, atol=0.01)


def test_the_feature_filter_subtracts_the_channel_known_at_the_last_grid_point():
    frames = recording(4 * GRID + 7)
    expected = frames.copy()
    for start in range(GRID, len(frames), GRID):
        rows = slice(start, start + GRID)
        expected[rows] -= (SIGMA * channel_offsets(frames[:start], BASES["mic"]))[owners_of(frames[rows])]
    filtering = ChannelFilter(UBM, FACTORS.channel_space("mic"), 1)
    np.testing.assert_allclose(np.concatenate([*map(filtering.push, clips.cut(frames, [3, 60]))]), expected, atol=3e-3)


def with_cohorts(system):
    """The frames behind each channel's impostor recordings are returned, for the twin."""
    impostors = {channel: [recording() for _ in range(9)] for channel in CHANNELS}
    for channel, runs in impostors.items():
        system.impostors[channel] = Recordings.of(
            Statistics.stack([heard(system, run, channel).totals for run in runs])
        )
    for channel in CHANNELS:
        runs = Statistics.stack([heard(system, recording(), channel).totals for _ in range(8)])
        system.cohorts[channel] = Panel.joined(system.voices(runs, [1] * 8, [channel] * 8))
    return impostors


@pytest.mark.parametrize("test_channel", CHANNELS)
@pytest.mark.parametrize("enrolment_channel", CHANNELS)
def test_z_norm_follows_the_test_s_channel_and_t_norm_the_enrolment_s(enrolment_channel, test_channel):
    system, plain, test = system_with(), system_with(), recording()
    impostors = with_cohorts(system)[test_channel]
    panel = enrolled(system, recording(), enrolment_channel)

    def z_normed(voices):
        raw = Panel(voices.channel, voices.offsets, voices.speech_seconds, voices.z_norm * 0 + [0, 1])
        background = np.array([score(plain, raw, run, test_channel) for run in impostors])
        return (score(plain, raw, test, test_channel) - background.mean(axis=0)) / background.std(axis=0)

    cohort = z_normed(system.cohorts[enrolment_channel])
    expected = (z_normed(panel) - cohort.mean()) / cohort.std()
    assert score(system, panel, test, test_channel) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("normalised", [False, True])
def test_the_symmetric_score_is_the_sum_of_both_directions(normalised):
    both, one, first, second = system_with(symmetric=True), system_with(), recording(), recording(170)
    if normalised:
        with_cohorts(both)
        one.impostors, one.cohorts = both.impostors, both.cohorts
    expected = score(one, enrolled(one, first, "tel"), second, "mic") + score(
        one, enrolled(one, second, "mic"), first, "tel"
    )
    assert score(both, enrolled(both, first, "tel"), second, "mic") == pytest.approx(expected, abs=0.02)


@given(
    st.sampled_from(["integrate", "point", "linear", "frames", "features"]),
    st.booleans(),
    st.lists(st.integers(1, 150), min_size=1),
)
def test_every_look_at_a_stream_is_independent_of_its_chunks(scoring, final, sizes):
    system, test = system_with(scoring=scoring, symmetric=True, equalise_seconds=None), recording(330)
    panel, live, at_once = enrolled(system, recording()), Evidence(system, "mic"), heard(system, test)
    for chunk in clips.cut(test, sizes):
        live.push(chunk)
        if live.snapshot:
            scores([Question(live, "mic", panel, final=False)])
    found, expected = scores([Question(each, "mic", panel, final) for each in (live, at_once)])
    assert found.values == pytest.approx(expected.values, abs=0.01)
    assert live.snapshot.frames == (330 if final else 200)
