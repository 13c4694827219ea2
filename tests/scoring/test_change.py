import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import clips

from samevoice.dsp.features import extractor
from samevoice.dsp.listener import Listener
from samevoice.scoring import change
from samevoice.scoring.change import BLOCK_FRAMES, ChangeDetector

RATES = {"narrow": 8000, "wide": 16000}
LINDA = ["linda-enrol", "linda-call"]


def blocks_of(system, names, sizes=(10**7,)):
    rate = RATES[system.settings.band]
    listener, stages = Listener(rate), extractor(system.settings.features, rate)
    samples = np.concatenate([clips.audio(name, rate).samples for name in names])
    spectra = (listener.push(chunk) for chunk in clips.cut(samples, sizes))
    frames = np.concatenate([stages.push(each) for each in spectra if len(each)])
    runs = [run for run in clips.cut(frames, [BLOCK_FRAMES]) if len(run) == BLOCK_FRAMES]
    return system.factors.ubm.increments(runs, system.settings.frame_weight)


def follow(system, blocks):
    """The blocks at which changes are counted, and the departure at every block."""
    detector, counts, departures = ChangeDetector(system), [0], []
    for block in blocks:
        change.follow(system, [(detector, block)])
        counts.append(detector.changes)
        departures.append(detector.departure)
    return np.diff(counts).nonzero()[0].tolist(), departures


@pytest.fixture(params=RATES)
def system(model, request):
    return model.systems[model.names(request.param)[0]]


def test_one_speaker_raises_nothing(system):
    alarms, departures = follow(system, blocks_of(system, LINDA))
    assert alarms == []
    assert max(departures) > 0


# The narrowband system misses many takeovers within a gender, and cori's is one of them.
@pytest.mark.parametrize(("band", "other"), [("narrow", "john-call"), ("wide", "john-call"), ("wide", "cori-call")])
def test_a_takeover_raises_one_change_soon(model, band, other):
    system = model.systems[model.names(band)[0]]
    cut = len(blocks_of(system, ["linda-enrol"]))
    (alarm,), _ = follow(system, blocks_of(system, ["linda-enrol", other]))
    assert cut <= alarm < cut + 12


def test_it_starts_afresh_after_a_change(system):
    blocks = blocks_of(system, ["linda-enrol", "john-call", "linda-call"])
    (first, second), departures = follow(system, blocks)
    assert second >= len(blocks_of(system, ["linda-enrol", "john-call"]))
    assert departures[first + 1 :] == pytest.approx(follow(system, blocks[first + 1 :])[1], abs=1e-3)


@given(sizes=st.lists(st.integers(150, 40000), min_size=1, max_size=5))
def test_any_chunking_gives_the_same_changes(model, sizes):
    system, names = model.systems[model.names("narrow")[0]], ["linda-enrol", "john-call"]
    alarms, departures = follow(system, blocks_of(system, names, sizes))
    expected_alarms, expected = follow(system, blocks_of(system, names))
    assert alarms == expected_alarms != []
    assert departures == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("missing", [["eigenvoices"], ["eigenchannels"], ["eigenvoices", "eigenchannels"]])
def test_it_needs_no_subspace(system, missing):
    factors = replace(system.factors, **{name: getattr(system.factors, name).rows([]) for name in missing})
    bare = replace(system, factors=factors)
    assert follow(bare, blocks_of(bare, LINDA))[0] == []
    assert len(follow(bare, blocks_of(bare, ["linda-enrol", "john-call"]))[0]) == 1


def test_a_sound_that_repeats_exactly_is_no_change(system):
    alarms, departures = follow(system, blocks_of(system, ["linda-call"])[3:4] * 60)
    assert alarms == []
    assert np.abs(departures).max() < 0.1


def test_a_change_is_found_late_in_a_call_that_has_not_grown(system):
    linda, detector = blocks_of(system, LINDA), ChangeDetector(system)
    for block in linda:
        change.follow(system, [(detector, block)])
    tracemalloc.start()
    for block in linda * 20:
        change.follow(system, [(detector, block)])
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 20_000
    assert detector.changes == 0
    for block in blocks_of(system, ["john-call"]):
        change.follow(system, [(detector, block)])
    assert detector.changes == 1


def test_the_running_departure_is_that_of_all_the_remembered_blocks_cosines():
    blocks = np.random.default_rng(0).standard_normal((130, 20), np.float32) + np.float32(0.5)
    blocks /= np.linalg.norm(blocks, axis=1, keepdims=True)
    kept = change._REMEMBERED
    cosines, ring = np.zeros((kept, kept), np.float32), np.zeros((kept, 20), np.float32)
    for age, block in enumerate(blocks):
        ring[age % kept], latest = block, blocks[: age + 1][-kept:]
        found = change._largest_departure(cosines, ring @ block, age % kept, len(latest))
        windows = [each for each in change._WINDOWS if len(latest) - each >= change._LEAST_HISTORY]
        expected = max((change._departure(latest @ latest.T, window) for window in windows), default=0)
        assert found == pytest.approx(expected, abs=1e-3)
