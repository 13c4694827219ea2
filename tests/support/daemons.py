"""Real samevoice processes."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from samevoice import Client, SamevoiceError
from support import clips

COMMAND = [sys.executable, "-m", "samevoice"]
WORKERS = int(os.environ.get("SAMEVOICE_TEST_WORKERS", 1))  # every test of a daemon must pass with any number


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=180, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def until(events, kind):
    """The events up to and including the next one of this kind."""
    taken, deadline = [], time.monotonic() + 60
    while not taken or taken[-1]["event"] != kind:
        assert time.monotonic() < deadline, f"no {kind} event"
        taken.append(next(events))
    return taken


@dataclass
class Daemon:
    process: subprocess.Popen
    folder: Path
    settings: dict
    client: Client

    @property
    def config(self):
        return self.folder / "settings.yaml"

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def reload(self, **changes):
        """Returns the log's line about the outcome."""

        def outcomes():
            return [line for line in self.log.splitlines() if " reload" in line]

        earlier = len(outcomes())
        self.settings |= changes
        self.config.write_text(json.dumps(self.settings))
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: outcomes()[earlier:], 180)[0]

    def events(self, stream=None):
        """With heartbeats, so that a test that waits in vain wakes to see its deadline."""
        kinds = "start score decision speaker_change utterance progress enrolment reset end heartbeat"
        return self.client.events(*kinds.split(), stream=stream)

    def speak(self, stream, data):
        """16 kHz PCM. Returns the state once all but the last step of it has been scored."""
        goal = self.client.result(stream)["audio_seconds"] + len(data) / 32000 - 0.5
        self.client.audio(stream, data)
        return wait_until(lambda: (state := self.client.result(stream))["audio_seconds"] >= goal and state)

    def call(self, stream, clip, rate=16000, **options):
        self.client.open(stream, rate, **options)
        self.client.audio(stream, clips.pcm(clip, rate))
        return self.client.close(stream)


@contextmanager
def running_daemon(*, enrolled=False, env=None, **settings):
    with tempfile.TemporaryDirectory(prefix="sv") as name:
        folder = Path(name)
        places = {"store": f"{name}/voices.db", "control": f"ipc://{name}/control", "events": f"ipc://{name}/events"}
        settings = places | {"workers": WORKERS} | settings
        (folder / "settings.yaml").write_text(json.dumps(settings))
        with (folder / "log").open("w") as log, Client(settings["control"], settings["events"], timeout=60) as client:
            process = subprocess.Popen([*COMMAND, "serve", "--config", folder / "settings.yaml"], stderr=log, env=env)
            daemon = Daemon(process, folder, settings, client)
            try:
                wait_until(lambda: "ready:" in daemon.log or process.poll() is not None, 180)
                assert process.poll() is None, daemon.log
                if enrolled:
                    client.enroll("linda", clips.audio("linda-enrol"))
                yield daemon
            finally:
                process.terminate()
                try:
                    process.wait(30)
                finally:
                    process.kill()
            assert "Traceback" not in daemon.log, daemon.log


@contextmanager
def refused(code):
    try:
        yield
    except SamevoiceError as error:
        assert error.code == code, error
    else:
        raise AssertionError(f"expected the error {code}")
