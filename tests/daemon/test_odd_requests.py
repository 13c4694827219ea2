"""Whatever a request holds, a real daemon answers it, and the names in it come back as they were sent."""

import csv
import http.client
import json
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlencode

import msgpack
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st
from support import clips
from support.daemons import running_daemon, until
from support.fuzzing import altered, damaged, json_values, many, names
from support.telephony import listening

from samevoice.cli.main import main

TOKEN = "0123456789abcdef"
FORM, JSON = "application/x-www-form-urlencoded", "application/json"
requests = st.sampled_from(
    [
        {"op": "open", "stream": "s", "rate": 8000, "encoding": "ulaw", "false_accept_rate": 0.01, "utterances": True},
        {"op": "audio", "stream": "s", "data": b"abcd"},
        {"op": "claim", "stream": "s", "claim": "jo"},
        {"op": "identify", "stream": "s", "group": "staff"},
        {"op": "close", "stream": "s"},
        {"op": "enroll", "speaker": "jo", "data": b"abcd", "rate": 8000, "encoding": "f32le", "expire_days": 1},
        {"op": "speakers", "after": "a", "limit": 5},
        {"op": "group_add", "group": "staff", "speakers": ["jo"]},
    ]
)


@pytest.fixture(scope="module")
def daemon():
    with running_daemon(http=listening(tokens=[{"name": "tester", "role": "admin", "token": TOKEN}])) as running:
        yield running


@pytest.fixture(scope="module")
def control(daemon):
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 60_000, 0
        socket.connect(daemon.settings["control"])

        def ask(data):
            socket.send(data)
            return msgpack.unpackb(socket.recv())

        yield ask


def post(daemon, path, body, content_type=FORM):
    with closing(http.client.HTTPConnection(daemon.settings["http"]["listen"], timeout=60)) as connection:
        connection.request(
            "POST", f"/v1/{path}", body, {"Authorization": f"Bearer {TOKEN}", "Content-Type": content_type}
        )
        return json.loads(connection.getresponse().read())


def check_answered(reply):
    assert reply["ok"] or (reply["error"] not in ("internal_error", "store") and reply["message"]), reply


@many
@given(requests, st.data())
def test_any_msgpack_is_answered(control, request, data):
    odd = altered(request, json_values | st.binary(max_size=9)).map(msgpack.packb)
    check_answered(control(data.draw(odd | damaged(msgpack.packb(request), [b"\xc1", b"\xd6\xff", b"\xdd\xff"]))))


@many
@given(requests, st.sampled_from([FORM, JSON]), st.data())
def test_any_form_or_json_is_answered(daemon, request, content_type, data):
    def encoded(fields):
        return (urlencode(fields) if content_type == FORM else json.dumps(fields, default=bytes.decode)).encode()

    fields = {key: value for key, value in request.items() if key != "op"}
    body = altered(fields).map(encoded) | damaged(encoded(fields), [b"%", b"%ff", b"%00", b"&", b"=", b"{", b"\\ud800"])
    check_answered(post(daemon, request["op"], data.draw(body), content_type))


def test_deep_nesting_and_countless_fields_are_refused(daemon, control):
    replies = [
        control(b"\x82\xa1x" + b"\x91" * 1_000_000),
        post(daemon, "status", '{"x": ' + "[" * 1_000_000, JSON),
        post(daemon, "status", "x=1&" * 1_000_000),
    ]
    assert [reply["error"] for reply in replies] == ["bad_request"] * 3


@given(names.map("call {}".format))
def test_a_name_is_the_same_in_msgpack_json_a_form_and_a_query(daemon, name):
    assert post(daemon, "open", urlencode({"stream": name, "rate": 8000, "encoding": "ulaw"}))["stream"] == name
    assert post(daemon, f"result?stream={quote(name, safe='')}", "")["stream"] == name
    assert post(daemon, "close", json.dumps({"stream": name}), JSON)["stream"] == name
    assert daemon.client.result(name)["stream"] == name


@pytest.mark.parametrize("name", ['../O\'Brien, "Zoë" %2F [red] 李 ع\\', "007"])
def test_a_name_stays_text_from_the_command_line_to_events_the_audit_log_and_tables(daemon, name, tmp_path, capsys):
    def command(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    store = "--store", daemon.settings["store"]
    command("enroll", name, clips.path("linda-call"), *store)
    assert name in [entry["speaker"] for entry in command("speakers", "list", *store)]
    assert name in [entry["speaker"] for entry in post(daemon, "speakers", "")["speakers"]]

    events = daemon.events(name)
    for stream in (f"{name}/other", name):  # the first must not reach a subscriber to the second
        assert post(daemon, "open", urlencode({"stream": stream, "claim": name, "rate": 8000, "encoding": "ulaw"}))[
            "ok"
        ]
        daemon.client.close(stream)
    end = until(events, "end")[-1]
    assert (end["stream"], end["speaker"]) == (name, name)

    audit = map(json.loads, Path(daemon.settings["store"] + ".audit.jsonl").read_bytes().splitlines())
    assert ("enroll", name) in [(line["action"], line.get("speaker")) for line in audit]

    with (tmp_path / "list.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("speaker", "path"), (name, clips.path("linda-call"))])
    command("enroll", "--list", tmp_path / "list.csv", "--report", tmp_path / "report.csv", *store)
    [row] = csv.DictReader((tmp_path / "report.csv").read_text("utf-8").splitlines())
    assert (row["speaker"], row["status"]) == (name, "already_enrolled")
