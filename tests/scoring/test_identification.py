import numpy as np
import pytest
from support import clips

from samevoice.dsp.files import Audio
from samevoice.scoring.count_table import CountTable
from samevoice.scoring.group import Group
from samevoice.scoring.hearing import Hearing, Recording, hear
from samevoice.scoring.identification import Replays, Search, prepare
from samevoice.scoring.trials import Trial, judge
from samevoice.scoring.voice import enrol


@pytest.fixture(scope="module")
def voices(model):
    sources = {"linda": ("linda-enrol", 16000), "john": ("john-call", 16000), "by phone": ("linda-enrol", 8000)}
    return {name: enrol(model, [Recording(clips.audio(*source))]) for name, source in sources.items()}


def heard(model, *names):
    samples = np.concatenate([clips.audio(name).samples for name in names])
    return hear(model, Recording(Audio(samples, 16000)))


def search(hearing, members, **options):
    return Search(hearing, "home", Group(members), 0.01, True, Replays(hearing), **options)


def found(hearing, members, **options):
    return judge([search(hearing, members, **options)])[0]


def without(voices, name):
    return {each: voice for each, voice in voices.items() if each != name}


def test_a_member_is_named_and_a_stranger_is_nobody(model, voices):
    home = without(voices, "by phone")
    member, stranger = (found(heard(model, clip), home) for clip in ("linda-call", "cori-call"))
    assert (member.outcome, member.member, member.voices) == ("someone", "linda", 2)
    assert (stranger.outcome, stranger.member, stranger.reason) == ("nobody", None, None)


@pytest.mark.parametrize(("name", "other"), [("linda", "by phone"), ("by phone", "linda")])
def test_each_member_is_scored_as_a_claim_with_a_share_of_the_rate(model, voices, name, other):
    hearing = heard(model, "linda-call")
    match = found(hearing, without(voices, other))
    shared, whole = judge([Trial(hearing, voices[name], rate, True) for rate in (0.005, 0.01)])
    assert match.member == name
    assert (match.llr, match.threshold) == pytest.approx((shared.llr, shared.threshold), abs=0.01)
    assert match.threshold > whole.threshold


def test_a_replay_gets_no_name_but_hits_a_watchlist(model, voices):
    hearing, home = heard(model, "linda-enrol"), without(voices, "by phone")
    match = found(hearing, home)
    assert (match.outcome, match.member, match.reason) == ("unsure", None, "replay")
    assert found(hearing, home, watchlist=True).member == "linda"


def test_twins_get_no_name_but_hit_a_watchlist(model, voices):
    hearing, twins = heard(model, "linda-call"), dict.fromkeys("ab", voices["linda"])
    assert found(hearing, twins).reason == "ambiguous"
    assert found(hearing, twins, watchlist=True).outcome == "someone"


def test_without_speech_or_usable_voices_the_answer_is_unsure(model, voices):
    silent = found(hear(model, Recording(Audio(np.zeros(16000, np.float32), 16000))), voices)
    assert (silent.outcome, silent.reason, silent.llr) == ("unsure", "too_little_speech", None)
    assert found(heard(model, "linda-call"), {}).reason == "needs_enrolment"


def test_a_claim_and_a_search_run_side_by_side_as_each_would_alone(model, voices):
    hearing, samples = Hearing(model, 16000), clips.audio("linda-call").samples
    cases = [Trial(hearing, voices["john"], 0.01, True), search(hearing, voices, watchlist=True)]
    for chunk in clips.cut(samples, [8000]):
        hearing.push(chunk)
        judge(cases)
    hearing.push(samples[:0], last=True)
    verdict, match = judge(cases)
    whole = heard(model, "linda-call")
    assert verdict.llr == pytest.approx(judge([Trial(whole, voices["john"], 0.01, True)])[0].llr, abs=0.05)
    assert match.llr == pytest.approx(found(whole, voices).llr, abs=0.05)


def test_a_prepared_group_derives_no_table_when_it_is_searched(model, voices, monkeypatch):
    hearings = [hear(model, Recording(clips.audio("linda-call", rate))) for rate in (8000, 16000)]
    searches = [search(hearing, voices) for hearing in hearings]
    judge([search(hearing, voices) for hearing in hearings])  # the model's own tables
    for each in searches:
        prepare(each.group, model)
    monkeypatch.delattr(CountTable, "of")
    assert all(match.llr is not None for match in judge(searches))
