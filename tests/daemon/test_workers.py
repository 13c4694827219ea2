"""Streams spread over processes. `SAMEVOICE_TEST_WORKERS=2` runs every other test of a daemon that way too."""

import urllib.request

import msgspec
import psutil
import pytest
from support import clips
from support.daemons import refused, running_daemon, until, wait_until
from support.telephony import listening

from samevoice import Verifier
from samevoice.scoring.model_files import save_model

TOKEN = "a-token-for-the-metrics"
HALF = 160_000  # bytes of a call


@pytest.fixture(scope="module")
def daemon():
    http = listening(tokens=[{"name": "prometheus", "role": "subscribe", "token": TOKEN}])
    with running_daemon(enrolled=True, workers=2, watchlist="fraud", http=http) as running:
        running.client.add_to_group("fraud", "linda")
        yield running


def talking(daemon, names, claim="linda"):
    """Streams that open while others run go to different workers."""
    for name in names:
        daemon.client.open(name, 16000, claim=claim)
    return [daemon.speak(name, clips.pcm("linda-call")[:HALF]) for name in names]


def finished(daemon, name):
    daemon.client.audio(name, clips.pcm("linda-call")[HALF:])
    return daemon.client.close(name)


def test_each_worker_gives_the_file_s_score_and_events_have_one_numbering(daemon):
    events = daemon.client.events("start", "score", "decision", "match", "end", "heartbeat")
    talking(daemon, "ab")
    results = [finished(daemon, name) for name in "ab"]
    expected = Verifier(config=daemon.config).verify("linda", clips.audio("linda-call")).llr
    assert [result["llr"] for result in results] == pytest.approx([expected] * 2, abs=0.01)
    seen = until(events, "end") + until(events, "end")
    assert [event["number"] for event in seen] == list(range(seen[0]["number"], results[1]["number"] + 1))
    for name, result in zip("ab", results, strict=True):
        assert [event["seq"] for event in seen if event.get("stream") == name] == list(range(1, result["seq"] + 1))


def test_a_voice_enrolled_on_one_worker_is_claimed_and_then_deleted_on_all(daemon):
    daemon.client.request("enroll", speaker="live", stream="signup")
    assert daemon.call("signup", "linda-enrol")["enrolment"]["ok"]
    assert [state["decision"] for state in talking(daemon, "ab", "live")] == ["accept"] * 2
    daemon.client.request("delete", speaker="live")
    assert [state["reason"] for state in daemon.client.request("state")["streams"]] == ["not_enrolled"] * 2
    assert [daemon.client.close(name)["decision"] for name in "ab"] == ["undecided"] * 2


def test_a_dead_worker_s_streams_end_in_error_and_it_is_replaced(daemon):
    assert all(state["decision"] == "accept" and state["watchlist"]["member"] for state in talking(daemon, "ab"))
    daemon.client.claim("later", "linda")
    events, victim = daemon.client.events(), daemon.workers[0]
    victim.kill()
    decision, match, end = (event for event in until(events, "end") if event["event"] != "heartbeat")
    assert (decision["decision"], match["member"], match["final"]) == ("undecided", None, True)
    assert (end["cause"], end["decision"], end["llr"], end["watchlist"]["member"]) == ("error", "undecided", None, None)
    with refused("stream_ended"):
        daemon.client.audio(end["stream"], bytes(2))
    (survivor,) = set("ab") - {end["stream"]}
    assert finished(daemon, survivor)["decision"] == "accept"

    (other,) = (worker for worker in daemon.workers if worker.create_time() < end["time"] and worker != victim)
    other.kill()
    wait_until(lambda: not other.is_running() and not daemon.client.status()["overloaded"])
    assert daemon.call("later", "linda-call")["decision"] == "accept"
    wait_until(lambda: len(daemon.workers) == 2)
    url, headers = f"http://{daemon.settings['http']['listen']}/metrics", {"Authorization": f"Bearer {TOKEN}"}
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as reply:
        page = reply.read().decode()
    assert 'samevoice_streams{source="client"} 0.0' in page and page.count("process_cpu_seconds_total{worker=") == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_a_new_model_takes_new_streams_and_a_damaged_one_nothing(daemon, model, tmp_path, workers):
    entries = {
        name: msgspec.structs.replace(entry, settings=msgspec.structs.replace(entry.settings, frame_weight=workers / 7))
        for name, entry in model.manifest.systems.items()
    }
    save_model(tmp_path, {name: (model.systems[name], entry) for name, entry in entries.items()}, "other", "", {})
    before, old_workers = daemon.call("before", "linda-call", claim="linda"), daemon.workers
    talking(daemon, ["running"])
    daemon.client.claim("after", "linda")

    file = next(tmp_path.glob("*.safetensors"))
    whole = file.read_bytes()
    for damaged in (whole[:1000], whole[:-1] + bytes([whole[-1] ^ 1])):
        file.write_bytes(damaged)
        assert "cut short or altered" in daemon.reload(model=str(tmp_path), workers=workers)
        assert daemon.client.status()["model"] == before["model"]
    file.write_bytes(whole)
    assert daemon.reload().endswith("reloaded")

    after = daemon.call("after", "linda-call")
    expected = Verifier(config=daemon.config).verify("linda", clips.audio("linda-call"))
    assert after["model"] == after["watchlist"]["model"] == expected.model != before["model"]
    assert after["llr"] == pytest.approx(expected.llr, abs=0.01) != before["llr"]
    daemon.client.claim("running", "linda")
    running = finished(daemon, "running")
    assert (running["model"], running["llr"]) == (before["model"], pytest.approx(before["llr"], abs=0.01))
    wait_until(lambda: not any(worker.is_running() for worker in old_workers))


def test_workers_outlast_a_signal_to_the_whole_service_but_not_a_killed_daemon(daemon):
    """It comes last, since it kills the module's daemon."""

    def gone(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    workers = daemon.workers
    talking(daemon, "ab")
    for worker in workers:
        worker.terminate()
    assert [finished(daemon, name)["decision"] for name in "ab"] == ["accept"] * len(workers)
    daemon.process.kill()
    wait_until(lambda: all(map(gone, workers)))
