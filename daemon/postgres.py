"""Connections to PostgreSQL that never wait long, whatever becomes of the server or the network."""

import time
from contextlib import closing
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sql
from psycopg.abc import PQGen

Result = TypeVar("Result")

_CONNECT_SECONDS = 3
_SILENCE_SECONDS = 5
_SESSION = {
    "lock_timeout": "4s",  # less than the silence, so that the server can name the cause
    # A daemon that freezes or is cut off in the middle of a write must not keep the others from writing.
    "idle_in_transaction_session_timeout": "10s",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
}


def postgres_engine(url: sql.URL) -> sql.Engine:
    query = {"connect_timeout": str(_CONNECT_SECONDS), "application_name": "samevoice", **url.query}
    engine = sql.create_engine(
        url.set(drivername="postgresql+psycopg", query=query | {"client_encoding": "utf8"}),
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        max_overflow=-1,  # the callers' threads are the limit
    )
    sql.event.listen(engine, "do_connect", _connect)
    return engine


def _connect(dialect: object, record: object, arguments: list[Any], options: dict[str, Any]) -> "_ImpatientConnection":
    connection = _ImpatientConnection.connect(*arguments, **options)
    connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in _SESSION.items()))
    connection.commit()
    return connection


class _ImpatientConnection(psycopg.Connection[Any]):
    """libpq has no timeout for an answer. TCP's own do not fire for a frozen server, whose kernel still replies."""

    def wait(self, gen: PQGen[Result], *arguments: Any, **options: Any) -> Result:
        try:
            return super().wait(_until_silence(gen), *arguments, **options)
        except TimeoutError:
            self.close()
            raise psycopg.OperationalError(f"no answer from the server in {_SILENCE_SECONDS} s") from None


def _until_silence(exchange: PQGen[Result]) -> PQGen[Result]:
    """psycopg resumes an exchange several times a second, with what the socket is ready for, if anything."""
    with closing(exchange):
        try:
            awaited, heard = next(exchange), time.monotonic()
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() - heard > _SILENCE_SECONDS:
                    raise TimeoutError
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result
