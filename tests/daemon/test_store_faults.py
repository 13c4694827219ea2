import json
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest
from support import clips, daemons
from support.daemons import refused, run, running_daemon
from support.kills import kill_writers
from support.stores import FIRST_RELEASE, SMALL_MODEL, copy_of_store, records

from samevoice import Verifier
from samevoice.cli.main import main
from samevoice.daemon.audit import AuditLog


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "small", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def bound_by_modes(monkeypatch):
    """Child processes lose root's right to ignore a file's mode."""
    monkeypatch.setattr(daemons, "COMMAND", ["setpriv", "--bounding-set=-dac_override", *daemons.COMMAND])


@contextmanager
def full(folder, room=0):
    with (folder / "filler").open("wb", buffering=0) as filler:
        with suppress(OSError):
            while True:
                filler.write(bytes(4096))
        filler.truncate(filler.tell() - room)
    yield
    (folder / "filler").unlink()


@contextmanager
def read_only(folder):
    folder.chmod(0o500)
    yield
    folder.chmod(0o700)


def test_a_hundred_kills_lose_nothing_acknowledged_and_leave_nothing_half_written(tmp_path):
    kill_writers(tmp_path / "voices.db", 100)
    with closing(sqlite3.connect(tmp_path / "voices.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        held = "select speaker from recordings union select speaker from voiceprints except select speaker from voices"
        assert database.execute(held).fetchall() == []


@pytest.mark.rig
def test_calls_go_on_and_nothing_is_lost_while_the_store_cannot_be_written(disk, bound_by_modes):
    store, pcm = disk / "voices.db", clips.pcm("linda-call")
    with running_daemon(enrolled=True, store=str(store)) as daemon:
        client, before = daemon.client, records(store)
        expected = daemon.call("undisturbed", "linda-call", claim="linda")["llr"]
        for number, fault in enumerate([full(disk), full(disk, room=100_000), read_only(disk)]):
            client.open(stream := f"call {number}", 16000, claim="linda")
            client.audio(stream, pcm[:100000])
            with fault:
                with refused("store"):
                    client.enroll("linda", clips.audio("john-call"), mode="replace")
                with refused("store"):
                    client.request("delete", speaker="linda")
                client.audio(stream, pcm[100000:])
                assert client.close(stream)["llr"] == pytest.approx(expected, abs=0.05)
            assert records(store) == before
        client.request("delete", speaker="linda")
        assert records(store) == []


@pytest.mark.rig
def test_a_store_that_cannot_be_written_still_verifies_under_a_new_model(disk, bound_by_modes):
    store = copy_of_store(disk)
    Verifier(SMALL_MODEL, store).enroll("lapsed", FIRST_RELEASE / "wide.flac", expire_days=1e-12)
    before = store.read_bytes()
    with read_only(disk):
        done = run("verify", "ann", FIRST_RELEASE / "wide.flac", "--store", store, "--json", text=True)
    assert json.loads(done.stdout)["llr"] is not None
    assert "not saved" in done.stderr and "cannot erase expired voices" in done.stderr
    assert store.read_bytes() == before


@pytest.mark.rig
def test_a_failed_export_leaves_no_file_and_none_is_overwritten(disk, tmp_path, capsys):
    export = ["speakers", "export", str(disk / "backup"), "--store", str(copy_of_store(tmp_path))]
    with full(disk, room=100_000):
        assert main(export) == 2
    assert "backup: No space left" in capsys.readouterr().err
    assert list(disk.iterdir()) == []
    (disk / "backup").write_text("older")
    assert main(export) == 2
    assert (disk / "backup").read_text() == "older"


@pytest.mark.rig
def test_a_change_that_the_audit_log_misses_is_still_reported_as_made(disk, tmp_path, caplog):
    verifier = Verifier(SMALL_MODEL, copy_of_store(tmp_path), audit=disk / "audit")
    assert "bob" in verifier.members("home")
    with full(disk):
        verifier.delete("bob")
        with refused("audit"):
            verifier.verify("ann", FIRST_RELEASE / "wide.flac")
    assert "bob" not in verifier.members("home")
    assert "No space left" in caplog.text and "delete {'speaker': 'bob'" in caplog.text


@pytest.mark.rig
def test_a_full_disk_leaves_no_half_line_in_the_audit_log(disk):
    audit = AuditLog(disk / "audit", None)
    audit.write("first")
    with full(disk), refused("audit"):
        audit.write("long", speakers=["someone"] * 10000)
    audit.write("last")
    assert [json.loads(line)["action"] for line in audit.path.read_text().splitlines()] == ["first", "last"]
