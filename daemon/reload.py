"""SIGHUP: read the settings again, and apply what can change under running calls."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from samevoice.daemon.access import Access
from samevoice.daemon.notify import notify
from samevoice.daemon.settings import Settings
from samevoice.daemon.switchboard import Switchboard
from samevoice.daemon.tls import Certificate
from samevoice.daemon.zeromq import Sockets
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.model import Model

log = logging.getLogger(__name__)

_LIVE = {
    "model",
    "workers",
    "score_interval",
    "false_accept_rate",
    "false_match_rate",
    "watchlist",
    "pause_seconds",
    "curve.clients",
    "http.tokens",
    "limits.streams",
    "limits.idle_seconds",
    "limits.backlog_seconds",
    "limits.result_seconds",
}


@dataclass(frozen=True)
class Reloader:
    read: Callable[[], Settings]
    open_model: Callable[[Path | None], Model]
    board: Switchboard
    access: Access
    sockets: Sockets
    certificate: Certificate | None

    async def follow(self, asked: asyncio.Event) -> None:
        while await asked.wait():
            asked.clear()
            if not self.board.stopping:
                notify(reloading=1)
                notify(ready=1, status=await self._reload())

    async def _reload(self) -> str:
        """Returns the outcome in a line."""
        keys = self.access.keys
        try:
            wanted = self.read()
            renewed = self.certificate.read() if self.certificate else None
            self.access.load(wanted)  # last, because it is the only one of the three that changes anything
        except Exception as error:  # whatever is wrong with the files, the calls must go on
            log.error("%s", outcome := f"reload failed, and nothing changed: {_cause(error)}")
            return outcome
        if self.certificate and renewed:
            self.certificate.use(renewed)
        waiting: list[str] = []
        self.board.configure(_applied(self.board.settings, wanted, "", waiting))
        if keys.keys() - self.access.keys.keys():
            await self.sockets.drop_subscribers()
        shortfalls = [f"these changes need a restart: {', '.join(waiting)}"] if waiting else []
        try:  # last and apart, so that a model that is slow or damaged cannot keep a revoked key in use
            await self.board.employ(await asyncio.to_thread(self.open_model, wanted.model))
        except Exception as error:
            shortfalls.append(f"the model and workers stay as they were: {_cause(error)}")
        outcome = f"reloaded, but {', and '.join(shortfalls)}" if shortfalls else "reloaded"
        log.log(logging.WARNING if shortfalls else logging.INFO, "%s", outcome)
        return outcome


def _cause(error: Exception) -> object:
    """Another library's message might quote a secret."""
    return error if isinstance(error, SamevoiceError | OSError) else type(error).__name__


def _applied(running: Any, wanted: Any, name: str, waiting: list[str]) -> Any:
    """`running`, with the live settings of `wanted`. The names of its other changes are added to `waiting`."""
    if name in _LIVE or running == wanted:
        return wanted
    if isinstance(running, msgspec.Struct) and type(running) is type(wanted):
        changes = {
            field: _applied(getattr(running, field), getattr(wanted, field), f"{name}.{field}".lstrip("."), waiting)
            for field in running.__struct_fields__
        }
        return msgspec.structs.replace(running, **changes)
    waiting.append(name)
    return running
