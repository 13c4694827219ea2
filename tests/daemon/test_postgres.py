import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest
from support import clips
from support.daemons import refused, running_daemon, wait_until
from support.kills import kill_writers
from support.postgres import PASSWORD, running_postgres
from support.stores import FIRST_RELEASE, SMALL_MODEL, copy_of_store, records

from samevoice import SamevoiceError, Verifier
from samevoice.cli.main import main
from samevoice.daemon.database import Database
from samevoice.daemon.store import Entry, Record, Store


@pytest.fixture(scope="module")
def server():
    with running_postgres() as running:
        yield running


@pytest.fixture
def url(server):
    return server.new_database()


def at_once(work, count=8):
    """Each worker's result, or the code of its refusal."""
    start = threading.Barrier(count)

    def attempt(number):
        start.wait()
        try:
            return work(number)
        except SamevoiceError as error:
            return error.code

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(attempt, range(count)))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "samevoice.daemon.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(SamevoiceError, match=r"pip install '\.\[postgres\]'"):
        Store(f"postgresql:///voices?host={tmp_path}")


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:{secret}@/voices?host={folder}",
        "postgres://me@/voices?host={folder}&password={secret}",
        "postgresql://me:an@{secret}@/voices?host={folder}",
        "postgresql://me:{secret}/voices?host={folder}",
        "postgresql://me:{secret}@/voices?host={folder}&nonsense=1",
        "postgre sql://me:{secret}@/voices?host={folder}",
    ],
)
def test_no_error_shows_the_password(form, tmp_path):
    with pytest.raises(SamevoiceError) as caught:
        Store(form.format(secret=PASSWORD, folder=tmp_path))
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.rig
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_simultaneous_starts_and_writes_keep_the_rules(kind, url, tmp_path, monkeypatch):
    monkeypatch.setattr("samevoice.daemon.store.MAX_MEMBERS", 3)
    stores = at_once(lambda _: Store(url if kind == "postgres" else str(tmp_path / "voices.db")))
    assert all(isinstance(store, Store) for store in stores)

    def put(number, name, replacing=None):
        stores[number].put(Record(Entry(name, "enrolled"), voiceprints={"model": bytes([number])}), replacing)

    for _ in range(2):  # a new name, and then its replacement
        previous = stores[0].entries_of(["contested"]).get("contested")
        outcomes = at_once(lambda number, previous=previous: put(number, "contested", previous))
        assert outcomes.count("conflict") == 7
        assert next(stores[0].records()).voiceprints == {"model": bytes([outcomes.index(None)])}
    assert at_once(lambda number: put(number, str(number))) == [None] * 8
    assert at_once(lambda number: stores[number].join("same", ["0"])) == [1] * 8
    assert at_once(lambda number: stores[number].join("small", [str(number)])).count("too_large") == 5
    assert stores[0].groups() == {"same": 1, "small": 3}
    for store in stores:
        store.close()


@pytest.mark.rig
def test_names_sort_and_page_as_in_sqlite(url, tmp_path):
    names = ["ann", "Bob", "_x", "Émile", "a b", "ab", "Zoe", "10", "9", "李", "😀", "\uff21", "ann "]
    for location in (url, str(tmp_path / "voices.db")):
        with closing(Store(location)) as store:
            for name in names:
                store.put(Record(Entry(name, "enrolled"), groups=[name, "all"]), None)
            paged = []
            while page := store.entries(paged[-1] if paged else "", 3):
                paged += [entry.speaker for entry in page]
            assert paged == [entry.speaker for entry in store.members("all")] == sorted(names)
            assert list(store.groups()) == sorted([*names, "all"])


@pytest.mark.rig
def test_a_move_to_postgres_and_back_loses_nothing(url, tmp_path):
    first, last = copy_of_store(tmp_path), tmp_path / "back.db"
    for source, target, file in ((first, url, tmp_path / "out"), (url, last, tmp_path / "back")):
        assert main(["speakers", "export", str(file), "--store", str(source)]) == 0
        assert main(["speakers", "import", str(file), "--store", str(target)]) == 0
    assert records(first) == records(url) == records(last) != []
    here, there = (Verifier(SMALL_MODEL, each).verify("ann", FIRST_RELEASE / "wide.flac") for each in (first, url))
    assert here == there


@pytest.mark.rig
def test_killed_writers_leave_nothing_half_written(url):
    kill_writers(url, 10)


@pytest.mark.rig
def test_a_commit_whose_answer_is_lost_is_not_called_undone(url):
    with (
        closing(Database(url)) as database,
        psycopg.connect(url) as other,
        pytest.raises(SamevoiceError, match="may or may not"),
        database.writing() as connection,
    ):
        backend = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        other.execute("SELECT pg_terminate_backend(%s, 60000)", [backend])


@pytest.mark.rig
def test_daemons_share_voices_and_their_calls_outlast_the_server(server, url):
    def accepted(client, stream):
        return client.result(stream)["decision"] == "accept"

    def recovered(client):
        with suppress(SamevoiceError):
            return client.request("speakers")

    pcm = clips.pcm("linda-call")
    with running_daemon(store=url, enrolled=True) as first, running_daemon(store=url) as second:
        client = second.client
        expected = first.call("undisturbed", "linda-call", claim="linda")["llr"]
        client.open("long", 16000, claim="linda")
        client.audio("long", pcm)
        for stream, outage in (("frozen", server.frozen()), ("down", server.down())):
            client.open(stream, 16000, claim="linda")
            client.audio(stream, pcm[:100000])
            with outage:
                with refused("store"):
                    client.open("new", 16000, claim="linda")
                client.audio(stream, pcm[100000:])
                assert client.close(stream)["llr"] == pytest.approx(expected, abs=0.05)
            wait_until(lambda: recovered(first.client) and recovered(client))
            assert accepted(client, "long")

        first.client.request("delete", speaker="linda")
        wait_until(lambda: client.result("long")["reason"] == "not_enrolled")
        first.client.enroll("linda", clips.audio("linda-enrol"))
        wait_until(lambda: accepted(client, "long"))
        assert "failed" in first.log and PASSWORD not in first.log + second.log
