"""An engine as the switchboard sees it, wherever it runs."""

import asyncio
import itertools
from collections.abc import Callable

from samevoice.daemon.events import Fields
from samevoice.daemon.messages import Answer, Ask, Command, Question, Report, Update
from samevoice.dsp.errors import SamevoiceError


class Lost(SamevoiceError):
    def __init__(self) -> None:
        super().__init__("internal_error", "the process that was scoring the stream has died")


class Worker:
    def __init__(self, model: str, follow: Callable[[Update], None]) -> None:
        self.model = model  # its fingerprint
        self.send: Callable[[Command], None] = _discard  # until an engine is connected
        self.pid: int | None = None  # if it has a process of its own
        self.streams: set[str] = set()
        self.ready = asyncio.Event()
        self.overloaded = False
        self._follow = follow
        self._tickets = itertools.count()
        self._asked: dict[int, asyncio.Future[Fields | None]] = {}

    async def ask(self, question: Question) -> Fields:
        """The reply, or the error that the engine met."""
        if not self.ready.is_set():
            raise Lost
        ticket = next(self._tickets)
        self._asked[ticket] = asyncio.get_running_loop().create_future()
        answer = self._asked[ticket]
        self.send(Ask(ticket, question))
        reply: Fields | None = await asyncio.shield(answer)
        if reply is None:
            raise Lost
        if not reply["ok"]:
            raise SamevoiceError(reply["error"], reply["message"])
        return reply

    def receive(self, report: Report) -> None:
        if isinstance(report, Update):
            self._follow(report)
        elif isinstance(report, Answer):
            self._asked.pop(report.ticket).set_result(report.reply)
        else:
            self.overloaded = report.overloaded
            self.ready.set()

    def disconnect(self) -> None:
        self.send, self.pid = _discard, None
        self.ready.clear()
        while self._asked:
            self._asked.popitem()[1].set_result(None)


def _discard(command: Command) -> None:
    pass
