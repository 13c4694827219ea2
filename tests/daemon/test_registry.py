import json
import sqlite3
import time
from contextlib import closing

import pytest
import soundfile
import sqlalchemy as sql
from support import clips
from support.daemons import refused
from support.stores import SMALL_MODEL, copy_of_store

from samevoice import Verifier
from samevoice.cli.main import main
from samevoice.daemon.registry import Registry
from samevoice.daemon.store import Entry, Record
from samevoice.scoring import fitness

ENROLMENT, CALL = clips.audio("linda-enrol"), clips.audio("linda-call")


@pytest.fixture
def verifier():
    verifier = Verifier()
    verifier.enroll("linda", ENROLMENT)
    return verifier


def stored_bytes(verifier):
    return b"".join(
        path.read_bytes() for path in verifier.registry.store.path.parent.glob("*.db*") if path.suffix != ".jsonl"
    )


def test_enrolling_over_a_name_must_be_explicit(verifier):
    with refused("exists"):
        verifier.enroll("linda", clips.audio("john-call"))
    assert verifier.enroll("linda", (CALL.samples[:64000], CALL.rate), mode="add").recordings == 2
    with refused("too_little_speech"):
        verifier.enroll("linda", ([0] * 8000, 8000), mode="replace")
    assert verifier.verify("linda", (CALL.samples[64000:], CALL.rate)).decision == "accept"
    assert verifier.enroll("linda", clips.audio("john-call"), mode="replace").recordings == 1
    assert verifier.verify("linda", CALL).decision == "reject"


@pytest.mark.parametrize("erase", [Verifier.delete, Verifier.opt_out])
def test_erasing_leaves_none_of_the_voice_s_bytes(verifier, erase):
    record = verifier.registry.store.record(verifier.speakers()[0])
    blobs = [record.recordings[0].flac, *record.voiceprints.values()]
    scraps = [blob[start : start + 24] for blob in blobs for start in range(2000, len(blob) - 24, 1999)]
    scraps = [scrap for scrap in scraps if len(set(scrap)) > 8]
    before = stored_bytes(verifier)
    assert sum(scrap in before for scrap in scraps) > 0.9 * len(scraps) > 100
    erase(verifier, "linda")
    after = stored_bytes(verifier)
    assert not any(scrap in after for scrap in scraps)


def test_an_opt_out_lasts_and_blocks_every_way_in(verifier, tmp_path, capsys):
    assert main(["speakers", "export", str(tmp_path / "backup")]) == 0
    verifier.opt_out("linda")
    for mode in ("new", "add", "replace"):
        with refused("opted_out"):
            verifier.enroll("linda", ENROLMENT, mode=mode)
    with refused("opted_out"):
        verifier.delete("linda")
    main(["speakers", "import", "--replace", str(tmp_path / "backup")])
    assert "opted out" in capsys.readouterr().out
    with refused("opted_out"):
        verifier.verify("linda", CALL)
    verifier.opt_in("linda")
    with refused("not_enrolled"):
        verifier.verify("linda", CALL)


def test_an_expired_voice_says_so_and_is_erased(verifier, monkeypatch):
    verifier.enroll("guest", ENROLMENT, expire_days=1)
    assert verifier.verify("guest", CALL).decision == "accept"
    later = time.time() + 2 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    with refused("expired"):
        verifier.verify("guest", CALL)
    assert [entry.state for entry in Verifier().speakers()] == ["expired", "enrolled"]
    with closing(sqlite3.connect(verifier.registry.store.path)) as database:
        held = database.execute("select speaker from recordings union select speaker from voiceprints").fetchall()
    assert held == [("linda",)]


def test_export_and_import_lose_nothing_and_a_cut_file_changes_nothing(verifier, tmp_path):
    verifier.opt_out("shy")
    backup, cut, other = tmp_path / "backup", tmp_path / "cut", tmp_path / "other.db"
    assert main(["speakers", "export", str(backup)]) == 0
    cut.write_bytes(backup.read_bytes()[:-10])
    assert main(["speakers", "import", str(cut), "--store", str(other)]) == 2
    assert Verifier(store=other).speakers() == []
    assert main(["speakers", "import", str(backup), "--store", str(other)]) == 0
    stores = verifier.registry.store, Verifier(store=other).registry.store
    here, there = ([store.record(entry) for entry in store.entries()] for store in stores)
    assert here == there and len(here) == 2
    assert backup.stat().st_mode & 0o077 == 0


def test_files_are_private_and_the_audit_log_tells_what_happened(verifier):
    verifier.verify("linda", CALL)
    verifier.delete("linda")
    store, audit = verifier.registry.store.path, verifier.registry.audit.path
    assert [path.stat().st_mode & 0o077 for path in (store, store.parent, audit)] == [0, 0, 0]
    lines = [json.loads(line) for line in audit.read_text().splitlines()]
    assert [(line["action"], line["speaker"]) for line in lines] == [
        (each, "linda") for each in ("enroll", "verify", "delete")
    ]


def test_names_stay_text(verifier):
    name = "../O'Brien; DROP TABLE voices [red] Zoe\u0308 李"
    verifier.enroll(name, CALL)
    assert verifier.verify(name.replace("e\u0308", "ë"), ENROLMENT).decision == "accept"
    with refused("bad_request"):
        verifier.enroll("two\nlines", CALL)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes " * 100)
    with refused("store"):
        Verifier(store=tmp_path / "notes.txt").speakers()
    assert (tmp_path / "notes.txt").read_text() == "my notes " * 100


def test_the_peers_are_read_in_one_query(tmp_path):
    registry, statements = Verifier(SMALL_MODEL, copy_of_store(tmp_path)).registry, []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    sql.event.listen(sql.Engine, "before_cursor_execute", note)
    try:
        assert len(registry.peers()) == 15
    finally:
        sql.event.remove(sql.Engine, "before_cursor_execute", note)
    assert sum("voiceprints" in statement for statement in statements) == 1


def test_the_peers_tables_are_prepared_once_and_only_if_wanted(tmp_path, monkeypatch):
    prepared = []
    monkeypatch.setattr("samevoice.daemon.registry.prepare", lambda group, model: prepared.append(group))
    verifier = Verifier(SMALL_MODEL, copy_of_store(tmp_path))
    Registry(verifier.model, verifier.settings, prepare_tables=False).peers()
    assert prepared == []
    registry = Registry(verifier.model, verifier.settings)
    assert [registry.peers()] == [registry.peers()] == prepared


def test_an_export_goes_on_while_others_write(tmp_path):
    verifier = Verifier(SMALL_MODEL, copy_of_store(tmp_path))
    exporting = verifier.registry.store.records()
    first = next(exporting)
    verifier.delete("ann")
    verifier.opt_out("bob")
    assert [first, *exporting] == list(verifier.registry.store.records())


def test_a_list_checks_a_good_row_once_and_loses_only_the_unfit_rows(tmp_path, monkeypatch):
    checked, check = [], fitness.speech_cepstra
    monkeypatch.setattr(fitness, "speech_cepstra", lambda audio: checked.append(audio.seconds) or check(audio))
    monkeypatch.chdir(tmp_path)
    soundfile.write("loud.wav", (CALL.samples * 50).clip(-1, 1), CALL.rate)
    rows = f"john,{clips.path('john-call')}", "linda,loud.wav", f"linda,{clips.path('linda-enrol')}"
    (tmp_path / "rows.csv").write_text("\n".join(["speaker,path", *rows]))
    assert main(["enroll", "--list", "rows.csv"]) == 2
    report = (tmp_path / "rows.report.tsv").read_text().splitlines()[1:]
    assert [line.split("\t")[2] for line in report] == ["enrolled", "clipped", "enrolled"]
    assert checked.count(clips.audio("john-call").seconds) == 1


def test_a_backlog_of_expired_voices_is_erased_by_degrees_and_displaces_no_peer(tmp_path, monkeypatch):
    registry = Verifier(SMALL_MODEL, copy_of_store(tmp_path)).registry
    store, peers = registry.store, registry.store.lowest_draws(15)
    for number in range(25):
        store.put(Record(Entry(str(number), "enrolled", expires=1)), None)
    assert store.lowest_draws(15) == peers
    with monkeypatch.context() as patch:
        patch.setattr("samevoice.daemon.registry._ERASING_SECONDS", 0)
        registry.erase_expired()
    assert 0 < len(store.erase_expired()) < 25
