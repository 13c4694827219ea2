"""A real `samevoice serve`, with its own store and sockets, and what it costs."""

import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from samevoice import Client, SamevoiceError

SAMEVOICE = Path(sys.executable).with_name("samevoice")
_START_SECONDS, _STOP_SECONDS = 300, 20


class Daemon:
    def __init__(self, work: Path, settings: Mapping[str, Any]) -> None:
        folder = Path(tempfile.mkdtemp(dir=work))
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.address: tuple[str, int] = unused.getsockname()
        self._endpoints = {name: f"ipc://{folder / name}" for name in ("control", "events")}
        own = {"store": folder / "voices.db", "audiosocket": {"listen": "{}:{}".format(*self.address)}}
        self.config, self._log = folder / "config.yaml", folder / "log"
        self.config.write_text(json.dumps({**settings, **own, **self._endpoints}, default=str))

    def client(self, timeout: float = 120) -> Client:
        return Client(**self._endpoints, timeout=timeout)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._log.open("w") as log:
            command = [SAMEVOICE, "serve", "--config", self.config]
            self._process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        try:
            self._await_ready()
            yield
        finally:
            if self._process.poll() is None:
                processes = self._processes()
                self._process.terminate()
                for stuck in psutil.wait_procs(processes, _STOP_SECONDS)[1]:
                    stuck.kill()

    def reload(self, **changes: Any) -> None:
        """Returns when they have taken effect."""
        self.config.write_text(json.dumps(json.loads(self.config.read_text()) | changes, default=str))
        self._process.send_signal(signal.SIGHUP)
        while self._process.poll() is None and " reload" not in self._log.read_text():
            time.sleep(0.1)
        if " reloaded\n" not in self._log.read_text():
            raise RuntimeError(f"the daemon did not reload: {self._log.read_text()[-2000:]}")

    def processor_seconds(self) -> float:
        """With its workers, living or ended."""
        return float(sum(sum(each.cpu_times()[:4]) for each in self._processes()))

    def memory(self) -> int:
        """In bytes. Pages that workers share count once."""
        return int(sum(each.memory_full_info().pss for each in self._processes()))

    def _processes(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def _await_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with self.client(timeout=1) as client:
            while self._process.poll() is None and time.monotonic() < deadline:
                try:
                    client.status()
                except SamevoiceError as error:
                    if error.code != "timeout":
                        raise
                else:
                    return
        raise RuntimeError(f"the daemon did not start: {self._log.read_text()[-2000:]}")
