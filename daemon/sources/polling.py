"""Reading many sockets on one timer. Waking for each 20 ms packet would cost about as much as scoring it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol

from samevoice.daemon.inlet import Inlet

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.06


class Line(Protocol):
    stream: Inlet | None

    def poll(self) -> None: ...

    def close(self) -> None:
        """Free the sockets and leave the set of lines."""


@asynccontextmanager
async def polled(lines: set[Line], first: Callable[[], None]) -> AsyncIterator[None]:
    """Call `first` and then poll every line, again and again. The lines that remain at the end are closed."""

    async def run() -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                first()
            except Exception:
                log.exception("reading a listening socket failed")
            for line in list(lines):
                poll(line)

    task = asyncio.create_task(run())
    try:
        yield
    finally:
        task.cancel()
        for line in list(lines):
            line.close()


def poll(line: Line) -> None:
    try:
        line.poll()
    except Exception:
        log.exception("reading a call failed; ending it")
        if line.stream:
            line.stream.end("error")
        line.close()
