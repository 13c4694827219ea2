"""A throw-away PostgreSQL server, on a socket in a folder of its own. It needs root, to become the user postgres."""

import itertools
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from support.daemons import wait_until

PASSWORD = "open-sesame"


class Postgres:
    def __init__(self, folder):
        self._folder, self._numbers = folder, itertools.count()
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        shutil.chown(folder, "postgres")
        (folder / "password").write_text(PASSWORD)
        # English collation, as on most servers, which sorts names otherwise than SQLite does.
        options = "--no-sync -E UTF8 --locale=C --locale-provider=icu --icu-locale=en -A password --pwfile=password"
        assert self._run("initdb", "-D", "data", *options.split()).wait() == 0, (folder / "log").read_text()

    def url(self, database="postgres"):
        return f"postgresql://postgres:{PASSWORD}@/{database}?host={self._folder}"

    def new_database(self):
        """The URL of an empty one."""
        name = f"voices{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        self._process = self._run("postgres", "-D", "data", "-k", self._folder, "-h", "", "-c", "fsync=off")
        wait_until(self._answers)

    def crash(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(60)

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers."""
        server = psutil.Process(self._process.pid)
        server.suspend()
        children = server.children()
        try:
            _signal(children, signal.SIGSTOP)
            yield
        finally:
            _signal([*children, server], signal.SIGCONT)

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True

    def _run(self, program, *arguments):
        with (self._folder / "log").open("a") as log:
            command = [self._programs / program, *arguments]
            return subprocess.Popen(command, user="postgres", cwd=self._folder, stdout=log, stderr=log)


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        server = Postgres(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.crash()
