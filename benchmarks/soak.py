"""Do a daemon's memory and descriptors stay flat, and does a very long stream's score stay right?

    python benchmarks/soak.py [--calls 10000] [--hours 24] [--workers 1] [--model DIR]

First come short AudioSocket calls, and then one stream, all as fast as the daemon takes them. The stream's running
score is set beside that of the same audio heard here in large pieces, with its sums made afresh from the statistics.
At the end the daemon is made to derive its own sums afresh too, which tells their drift from that of the statistics.
The speech is the demo's, with noise that never repeats. Needs psutil.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import soxr
import threadpoolctl

from samevoice import Client, SamevoiceError
from samevoice.cli.demo import CLIPS
from samevoice.daemon.events import Fields
from samevoice.dsp.encodings import decode
from samevoice.dsp.files import Audio, Excerpt
from samevoice.models import open_model
from samevoice.scoring.decision import DEFAULT_FALSE_ACCEPT_RATE
from samevoice.scoring.hearing import Hearing, Recording
from samevoice.scoring.model import Model
from samevoice.scoring.trials import Trial, judge
from samevoice.scoring.voice import enrol

RATE, SPEAKER = 8000, "linda"
CALL_SECONDS, CALLS_AT_ONCE, PIECE_SECONDS = 3, 20, 30
RESULT_SECONDS = 10  # kept results would otherwise grow for the first ten minutes, and pass for a leak


class Talker:
    def __init__(self, clip: str) -> None:
        audio = Excerpt(CLIPS / f"{clip}.opus").read()
        self.samples = soxr.resample(audio.samples, audio.rate, RATE)
        self._position, self._random = 0, np.random.default_rng(0)

    def say(self, seconds: int) -> bytes:
        positions = self._position + np.arange(seconds * RATE)
        self._position += len(positions)
        noisy = self.samples.take(positions % len(self.samples)) + self._random.normal(0, 3e-4, len(positions))
        return bytes((noisy.clip(-1, 1) * 32767).astype("<i2").tobytes())


@contextmanager
def serving(settings: Fields) -> Iterator[tuple[psutil.Process, Client]]:
    with tempfile.TemporaryDirectory() as folder:
        places = {"store": "voices.db", "control": f"ipc://{folder}/control", "events": f"ipc://{folder}/events"}
        config = Path(folder, "settings.yaml")
        config.write_text(json.dumps(places | settings))
        with subprocess.Popen([sys.executable, "-m", "samevoice", "serve", "--config", config]) as process:
            try:
                wait_until(lambda: Path(folder, "events").exists() or process.poll() is not None)
                with Client(places["control"], places["events"], timeout=300) as client:
                    yield psutil.Process(process.pid), client
            finally:
                process.terminate()


def wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.05)


def footprint(daemon: psutil.Process) -> str:
    family = [daemon, *daemon.children()]
    memory = sum(each.memory_full_info().pss for each in family) / 2**20
    return f"{memory:9.1f} {sum(each.num_fds() for each in family):11d} {sum(each.num_threads() for each in family):7d}"


def stretches(total: int, rows: int) -> Iterator[range]:
    marks = sorted({total * row // rows for row in range(rows + 1)})
    return (range(start, stop) for start, stop in pairwise(marks))


def ring(client: Client, address: tuple[str, int], speech: list[bytes]) -> list[Fields]:
    """Calls at the same time, each to its result."""
    names = [uuid.uuid4() for _ in speech]
    with ExitStack() as lines:
        opened = []
        for name, data in zip(names, speech, strict=True):
            client.claim(str(name), SPEAKER)
            opened.append(lines.enter_context(socket.create_connection(address, 300)))
            opened[-1].sendall(b"\1\0\x10" + name.bytes + b"\x10" + len(data).to_bytes(2) + data + b"\0\0\0")
        for line in opened:
            line.recv(3)  # the daemon's goodbye
    results = []
    for name in names:
        with suppress(SamevoiceError):  # it was refused
            results.append(client.result(str(name)))
    return results


def short_calls(daemon: psutil.Process, client: Client, address: tuple[str, int], calls: int, rows: int) -> None:
    print("    calls    scored       MiB descriptors threads")
    talkers, scored = [Talker("linda-call"), Talker("cori-call")], 0
    for stretch in stretches(calls, rows):
        for start in range(0, len(stretch), CALLS_AT_ONCE):
            speech = [talkers[n % 2].say(CALL_SECONDS) for n in stretch[start : start + CALLS_AT_ONCE]]
            scored += sum(result["llr"] is not None for result in ring(client, address, speech))
        print(f"{stretch.stop:9d} {scored:9d} {footprint(daemon)}", flush=True)


def long_stream(daemon: psutil.Process, client: Client, model: Model, enrolment: Audio, pieces: int, rows: int) -> None:
    print("    hours       llr     fresh     drift       MiB descriptors threads")
    talker, hearing, voice = Talker("linda-call"), Hearing(model, RATE), enrol(model, [Recording(enrolment)])
    client.open("long", RATE, claim=SPEAKER)
    for stretch in stretches(pieces, rows):
        for _ in stretch:
            client.audio("long", data := talker.say(PIECE_SECONDS))
            hearing.push(decode(data, "s16le"))
            judge([Trial(hearing, None, DEFAULT_FALSE_ACCEPT_RATE, final=False)])  # without a voice, no sums are kept
        fresh = judge([Trial(hearing, voice, DEFAULT_FALSE_ACCEPT_RATE, final=False)])[0].llr or 0
        seconds = stretch.stop * PIECE_SECONDS
        while (state := client.result("long"))["audio_seconds"] < seconds and "cause" not in state:
            time.sleep(0.05)
        llr = state["llr"]
        print(f"{seconds / 3600:9.2f} {llr:9.4f} {fresh:9.4f} {llr - fresh:9.4f} {footprint(daemon)}", flush=True)
    with suppress(SamevoiceError):
        client.claim("long", "nobody")  # which drops the running sums
    again = client.claim("long", SPEAKER)["llr"]
    print(f"with the daemon's own sums made afresh: llr {again:.4f}, a drift of {llr - again:.4f}")
    client.close("long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--rows", type=int, default=12, help="in each table")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--model", type=lambda folder: str(Path(folder).resolve()))
    args = parser.parse_args()
    threadpoolctl.threadpool_limits(1)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    settings = {
        "model": args.model,
        "workers": args.workers,
        "audiosocket": {"listen": f"{host}:{port}"},
        "limits": {"result_seconds": RESULT_SECONDS},
    }
    enrolment = Audio(Talker("linda-enrol").samples, RATE)
    with serving(settings) as (daemon, client):
        client.enroll(SPEAKER, enrolment)
        if args.calls:
            short_calls(daemon, client, (host, port), args.calls, args.rows)
        if pieces := round(args.hours * 3600 / PIECE_SECONDS):
            long_stream(daemon, client, open_model(args.model), enrolment, pieces, args.rows)


if __name__ == "__main__":
    main()
