"""Connections to an HTTP server that have not yet shown what they are for. Silent ones must not keep others out."""

import asyncio

from aiohttp import web

from samevoice.daemon.sources.gate import SPARE_CONNECTIONS

_GRACE_SECONDS = 1  # for any connection, or a flood that comes just after a real one would push it out unread


class Strangers:
    def __init__(self, server: web.Server, patience_seconds: float) -> None:
        self._server, self._patience = server, patience_seconds
        self._timers: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    def connection(self) -> web.RequestHandler:
        """The protocol factory for `create_server`."""
        connection, grace = self._server(), min(_GRACE_SECONDS, self._patience)
        self._timers[connection] = asyncio.get_running_loop().call_later(grace, self._review, connection, grace)
        return connection

    def recognise(self, connection: web.RequestHandler) -> None:
        if timer := self._timers.pop(connection, None):
            timer.cancel()

    def _review(self, connection: web.RequestHandler, waited: float) -> None:
        crowded = len(self._timers) > SPARE_CONNECTIONS and connection.transport  # TLS has none until its handshake
        if crowded or waited >= self._patience:
            del self._timers[connection]
            connection.force_close()
        else:
            later = asyncio.get_running_loop().call_later
            self._timers[connection] = later(self._patience - waited, self._review, connection, self._patience)
