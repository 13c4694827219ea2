"""Whatever one peer does, another's call gets in and has the scores that it would have had alone."""

import asyncio
import resource
import socket
import threading
import time
import urllib.request
import uuid
from contextlib import ExitStack, contextmanager, suppress

import aiohttp
import msgpack
import psutil
import pytest
import zmq
from support import clips
from support.daemons import running_daemon, until, wait_until
from support.telephony import address, audiosocket_call, ended, listening, message, spoken, state, twilio_start

TOKEN = "a-token-for-the-verify-role"
SILENT = 1000


@pytest.fixture(scope="module")
def daemon():
    sections = {
        "audiosocket": listening(greeting_seconds=600),
        "websocket": listening(greeting_seconds=600),
        "http": listening(tokens=[{"name": "pbx", "role": "verify", "token": TOKEN}]),
    }
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, most))  # for the daemon to inherit, and to raise for itself
    with running_daemon(enrolled=True, limits={"streams": 20}, **sections) as running:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        yield running


@pytest.fixture(scope="module")
def call(daemon):
    """A function that makes a telephone call, and checks its scores against those of the same call made alone."""
    events, data = daemon.client.events("score", "end", "heartbeat"), spoken("linda-call", "s16le")[:80_000]

    def scores():
        name, seen = str(uuid.uuid4()), []
        daemon.client.claim(name, "linda")
        with socket.create_connection(address(daemon, "audiosocket"), 60) as line:
            line.sendall(audiosocket_call(name, data) + message(0))
            assert ended(daemon, name)["decision"] == "accept"
        while not (seen and seen[-1]["event"] == "end"):
            seen += [event for event in until(events, "end") if event.get("stream") == name]
        return [event["llr"] or 0 for event in seen]

    def check():
        assert scores() == pytest.approx(alone, abs=0.01)

    alone = scores()
    return check


@contextmanager
def connected(daemon, kind, place, **options):
    with zmq.Context() as context, context.socket(kind) as peer:
        for name, value in {"linger": 0, "rcvtimeo": 60_000, **options}.items():
            setattr(peer, name, value)
        peer.connect(daemon.settings[place])
        yield peer


@contextmanager
def repeating(action):
    def repeat():
        with suppress(OSError):
            while not stop.is_set():
                action()

    stop, thread = threading.Event(), threading.Thread(target=repeat)
    thread.start()
    try:
        yield
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()


def test_a_subscriber_that_stalls(daemon, call):
    with connected(daemon, zmq.SUB, "events", rcvhwm=1, rcvbuf=1024, subscribe=b"") as stalled:
        stalled.recv_multipart()
        daemon.client.open("talker", 8000)
        for _ in range(1500):  # more events than the kernel holds for it
            daemon.client.request("reset", stream="talker")
        call()
    daemon.client.close("talker")


def test_clients_that_vanish_with_requests_unanswered(daemon, call):
    with connected(daemon, zmq.DEALER, "control") as client:
        client.send(msgpack.packb({"op": "open", "stream": "orphan", "rate": 16000, "encoding": "s16le"}))
        for _ in range(3):
            client.send(msgpack.packb({"op": "audio", "stream": "orphan", "data": clips.pcm("cori-call") * 2}))
        client.recv(), client.recv()
    name = str(uuid.uuid4())
    with socket.create_connection(address(daemon, "audiosocket")) as line:
        line.sendall(audiosocket_call(name, bytes(8000))[:-7])
        wait_until(lambda: state(daemon, name))
        line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")  # closing then sends a reset
    call()
    assert ended(daemon, name)["cause"] == "hangup" and daemon.client.close("orphan")["audio_seconds"] > 10


@pytest.mark.parametrize(("size", "pause"), [(1, 0.001), (1 << 16, 0)], ids=["trickles", "floods"])
def test_a_sender_that(daemon, call, size, pause):
    name, speech = str(uuid.uuid4()), spoken("cori-call", "s16le")
    pieces = clips.cut(b"".join(message(0x10, chunk) for chunk in clips.cut(speech, [320])) * 500, [size])

    def send():
        line.sendall(next(pieces))
        time.sleep(pause)

    daemon.client.claim(name, "linda")
    with socket.create_connection(address(daemon, "audiosocket"), 60) as line:
        line.sendall(audiosocket_call(name, bytes(320)))
        with repeating(send):
            wait_until(lambda: state(daemon, name))
            call()
        assert daemon.client.close(name)["dropped_seconds"] == 0


def test_a_client_that_floods_and_reads_no_replies(daemon, call):
    request = msgpack.packb({"op": "audio", "stream": "flood", "data": spoken("cori-call", "s16le")})
    daemon.client.open("flood", 8000, claim="linda")
    with connected(daemon, zmq.DEALER, "control", rcvhwm=1) as client:
        for _ in range(500):
            client.send(request)
        wait_until(lambda: state(daemon, "flood")["audio_seconds"])
        call()
        assert daemon.client.close("flood")["audio_seconds"] < 500 * clips.audio("cori-call").seconds


@contextmanager
def silent_connections(daemon, source):
    with ExitStack() as lines:
        for _ in range(SILENT):
            lines.enter_context(socket.create_connection(address(daemon, source), 60))
        yield
        wait_until(lambda: psutil.Process(daemon.process.pid).num_fds() < SILENT / 2, 20)


def test_a_thousand_silent_audiosocket_connections(daemon, call):
    with silent_connections(daemon, "audiosocket"):
        call()


def test_a_thousand_silent_websocket_connections(daemon, call):
    async def ring():
        async with aiohttp.ClientSession() as http:
            line = await http.ws_connect(f"ws://{daemon.settings['websocket']['listen']}/twilio")
            await line.send_json(twilio_start("real"))
            await line.close()

    with silent_connections(daemon, "websocket"):
        asyncio.run(ring())
        assert ended(daemon, "real")["cause"] == "hangup"
        call()


def test_a_thousand_silent_http_connections(daemon, call):
    url, headers = f"http://{daemon.settings['http']['listen']}/v1/status?only=ok", {"Authorization": f"Bearer {TOKEN}"}
    with silent_connections(daemon, "http"):
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=60) as reply:
            assert reply.read() == b"true"
        call()


def test_a_thousand_silent_control_connections(daemon, call):
    with ExitStack() as lines:
        for _ in range(SILENT):
            lines.enter_context(socket.socket(socket.AF_UNIX)).connect(str(daemon.folder / "control"))
        with connected(daemon, zmq.REQ, "control") as newcomer:
            newcomer.send(msgpack.packb({"op": "status"}))
            assert msgpack.unpackb(newcomer.recv())["ok"]
        call()
