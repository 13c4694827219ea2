"""Holding a stream's final look back for a moment, until the network has answered."""

import asyncio
from collections.abc import Callable, Iterable

from samevoice.scoring.hearing import Hearing

_PATIENCE_SECONDS = 2  # after which JFA has the last word alone


class LastWord:
    def __init__(self, wake: Callable[[], None]) -> None:
        self.held = False  # whether a look is to be taken again before any more audio is heard
        self._wake = wake
        self._deadline: float | None = None
        self._wait: asyncio.Task[object] | None = None

    @property
    def waiting(self) -> bool:
        return self._wait is not None and not self._wait.done()

    def postpone(self, hearings: Iterable[Hearing]) -> bool:
        """Whether the look that has just been taken lacked an answer that is worth waiting for."""
        now = asyncio.get_running_loop().time()
        awaited = [future for each in hearings if each.consultation and (future := each.consultation.take_awaited())]
        self._deadline = self._deadline or now + _PATIENCE_SECONDS
        if not awaited or now >= self._deadline:
            self.drop()
            return False
        self.held = True
        self._wait = asyncio.create_task(
            asyncio.wait([*map(asyncio.wrap_future, awaited)], timeout=self._deadline - now)
        )
        self._wait.add_done_callback(lambda _: self._wake())
        return True

    def drop(self) -> None:
        self.held, self._deadline, self._wait = False, None, None
