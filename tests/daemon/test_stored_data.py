"""What earlier releases stored. A failure here means that users' data would break: mend the code, not the fixtures."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.daemons import refused
from support.stores import FIRST_RELEASE, FIXTURES, SMALL_MODEL, copy_of_store, records, summary

from samevoice import Verifier
from samevoice.cli.main import main

CALL = FIRST_RELEASE / "wide.flac"


def alter(store, statement):
    with closing(sqlite3.connect(store)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize("kind", ["store", "export"])
@pytest.mark.parametrize("release", sorted(FIXTURES.glob("[0-9]*")), ids=lambda path: path.name)
def test_a_release_s_data_opens_whole_and_scores_as_recorded(release, kind, tmp_path):
    store = copy_of_store(tmp_path, release) if kind == "store" else tmp_path / "imported.db"
    if kind == "export":
        assert main(["speakers", "import", str(release / "voices.export"), "--store", str(store)]) == 0
    recorded, verifier = json.loads((release / "recorded.json").read_text()), Verifier(release / "model", store)
    for call, llrs in recorded["llrs"].items():
        assert {name: verifier.verify(name, release / call).llr for name in llrs} == pytest.approx(llrs, abs=0.1)
    assert [summary(record) for record in records(store)] == recorded["records"]


def test_a_change_of_model_only_adds_voiceprints(tmp_path, model):
    store = copy_of_store(tmp_path)
    before, later = records(store), Verifier(store=store)
    llr = later.verify("ann", CALL).llr
    assert later.identify("home", CALL).voices == 2
    with refused("needs_enrolment"):
        later.verify("Zoë 李", CALL)
    assert Verifier(store=store).verify("ann", CALL).llr == pytest.approx(llr, abs=0.01)
    after = records(store)
    assert [each.entry.speaker for each in after if each.voiceprints.pop(model.fingerprint, None)] == ["ann", "bob"]
    assert after == before


def test_damage_to_one_voice_is_mended_or_stays_with_that_voice(tmp_path):
    store = copy_of_store(tmp_path)
    undamaged = Verifier(SMALL_MODEL, store).verify("ann", CALL).llr
    alter(store, "update voiceprints set data = substr(data, 1, 200) where speaker = 'ann'")
    assert Verifier(SMALL_MODEL, store).verify("ann", CALL).llr == pytest.approx(undamaged, abs=0.1)

    alter(store, "update voiceprints set data = substr(data, 1, 200) where speaker in ('bob', 'Zoë 李')")
    alter(store, "update recordings set flac = substr(flac, 9) where speaker in ('ann', 'bob')")
    verifier = Verifier(SMALL_MODEL, store)
    assert verifier.verify("ann", CALL).llr > 0  # from the mended voiceprint, and with two damaged peers
    for name in ("bob", "Zoë 李"):
        with refused("needs_enrolment"):
            verifier.verify(name, CALL)


def test_a_later_format_is_refused_untouched(tmp_path):
    store = copy_of_store(tmp_path)
    alter(store, "update samevoice_format set version = 99")
    before = store.read_bytes()
    with refused("store"):
        records(store)
    assert store.read_bytes() == before
