"""Transactions on an SQLite file or a PostgreSQL server, made to behave alike. Every failure is a `store` error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from samevoice.daemon.places import make_private_folder
from samevoice.dsp.errors import SamevoiceError, missing_extra

_SQLITE_WAIT_SECONDS = 10  # for another process to finish writing
_REST_SECONDS = 1
_WRITERS_LOCK = int.from_bytes(b"voices")


class Database:
    def __init__(self, location: str) -> None:
        """`location` is a path or a URL. A file is created if need be."""
        url = _url(location)
        self.path = Path(url.database or "").expanduser() if url.get_backend_name() == "sqlite" else None
        self.name = str(self.path or url.difference_update_query(["password", "sslpassword"]))  # str hides the other
        try:
            self._engine = _sqlite_engine(url, self.path) if self.path else _postgres_engine(url)
        except (OSError, ValueError, sql.exc.ArgumentError) as error:
            raise SamevoiceError("store", f"cannot open the store {self.name}: {error}") from error
        self._engine.hide_parameters = True
        self._resting = 0.0, ""  # until when, and why

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """Each statement sees all that was committed before it began."""
        try:
            with self._connect() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            raise SamevoiceError("store", self._failure(error)) from error

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """All or nothing, and one writer at a time among all processes, so that what a writer has read stays true."""
        with self.reading() as connection:
            lock = "BEGIN IMMEDIATE" if self.path else f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
            connection.exec_driver_sql(lock)
            yield connection
            try:
                connection.commit()
            except sql.exc.DBAPIError as error:
                doubt = "; the change may or may not have been made" if error.connection_invalidated else ""
                raise SamevoiceError("store", self._failure(error) + doubt) from error

    def _connect(self) -> sql.Connection:
        """After a wait in vain, the requests that have queued up behind it fail at once, and do not each wait too."""
        began = time.monotonic()
        until, failure = self._resting
        if began < until:
            raise SamevoiceError("store", failure)
        try:
            return self._engine.connect()
        except sql.exc.DBAPIError as error:
            if time.monotonic() - began > _REST_SECONDS:
                self._resting = time.monotonic() + _REST_SECONDS, self._failure(error)
            raise

    def _failure(self, error: sql.exc.DBAPIError) -> str:
        cause = str(error.orig).partition("\n")[0]  # later lines may quote the data
        return f"the store {self.name} failed: {cause}"


def _url(location: str) -> sql.URL:
    """No message quotes a URL that is not understood, since any part of it may be the password."""
    if "://" not in location:
        return sql.URL.create("sqlite", database=location)
    form = "the store must be a path or postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for any other @"
    try:
        url = sql.make_url(location)
    except (ValueError, sql.exc.ArgumentError):
        raise SamevoiceError("store", form) from None
    backend = url.get_backend_name()
    if backend != "sqlite" and (backend not in ("postgresql", "postgres") or location.count("@") > 1):
        raise SamevoiceError("store", form)
    return url


def _sqlite_engine(url: sql.URL, path: Path) -> sql.Engine:
    make_private_folder(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
    engine = sql.create_engine(url.set(database=str(path)), connect_args={"timeout": _SQLITE_WAIT_SECONDS})
    sql.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    # The default rollback journal is deleted at each commit. A write-ahead log would keep erased voices' pages.
    connection.execute("PRAGMA secure_delete = ON")
    # That deletion is the commit, and only EXTRA waits for it to reach the disk.
    connection.execute("PRAGMA synchronous = EXTRA")


def _postgres_engine(url: sql.URL) -> sql.Engine:
    try:
        from samevoice.daemon.postgres import postgres_engine
    except ImportError as error:
        raise missing_extra("a PostgreSQL store", "postgres") from error
    return postgres_engine(url)
