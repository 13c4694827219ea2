"""The switchboard: it admits streams, hands each to a worker, and publishes what the workers report."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from samevoice.daemon import messages
from samevoice.daemon.crew import Crew
from samevoice.daemon.events import Fields, Publisher
from samevoice.daemon.expiring import Expiring
from samevoice.daemon.inlet import Inlet
from samevoice.daemon.intent import Claim, Intent, Sought
from samevoice.daemon.process import release_memory
from samevoice.daemon.registry import checked_name
from samevoice.daemon.requests import Rtp
from samevoice.daemon.settings import Settings
from samevoice.daemon.stream import Format
from samevoice.daemon.voices import Voices
from samevoice.daemon.worker import Lost, Worker
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.model import Model

log = logging.getLogger(__name__)

_KEPT_RESULTS = 100_000
_UNWINDING_SECONDS = 0.1  # for the last references to a model to go


class Refused(SamevoiceError):
    """A new stream has been turned away, and an event has said so."""


class Switchboard:
    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self.settings, self.publisher = settings, publisher
        self.streams: dict[str, Inlet] = {}
        self.results: Expiring[Fields] = Expiring(_KEPT_RESULTS)
        self.expected: Expiring[Intent] = Expiring(4 * settings.limits.streams)  # for streams yet to open
        self.stopping = False
        self.open_rtp: Callable[[Rtp, Claim | None, Sought | None], Fields] | None = None  # while that source runs
        self._crews: list[Crew] = []  # the last takes new streams, and the others finish theirs

    @property
    def voices(self) -> Voices:
        """Under the model that new streams get."""
        return self._crews[-1].voices

    @property
    def workers(self) -> list[Worker]:
        return [worker for crew in self._crews for worker in crew.workers]

    async def employ(self, model: Model) -> None:
        """Give new streams to this model, and to as many workers as the settings say, once they are ready."""
        if self._crews:
            current = self._crews[-1].workers
            if (current[0].model, len(current)) == (model.fingerprint, self.settings.workers):
                return
        crew = Crew(self)
        try:
            await crew.start(model)
        except BaseException:
            await crew.close()
            raise
        self._crews.append(crew)
        asyncio.get_running_loop().call_later(_UNWINDING_SECONDS, release_memory)  # the crew has its own copy
        for stream in list(self.streams.values()):
            if stream.source == "microphone":  # it would never end otherwise, and its source opens it again
                stream.end("reloaded")

    async def retire_crews(self) -> None:
        for crew in self._crews[:-1]:
            if not any(worker.streams for worker in crew.workers):
                await crew.close()
                self._crews.remove(crew)
                asyncio.get_running_loop().call_later(_UNWINDING_SECONDS, release_memory)

    async def close(self) -> None:
        await asyncio.gather(*(crew.close() for crew in self._crews))

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        for worker in self.workers:
            worker.send(messages.Configure(settings))

    def open(
        self, name: str, source: str, form: Format, claim: Claim | None = None, sought: Sought | None = None
    ) -> Inlet:
        if name in self.streams:
            raise self.refuse(name, source, "stream_exists", f"the stream {name!r} is already open")
        if self.stopping:
            raise self.refuse(name, source, "stopping", "the daemon is shutting down")
        if len(self.streams) >= self.settings.limits.streams or self.overloaded:
            raise self.refuse(name, source, "overloaded", f"the daemon is full with {len(self.streams)} streams")
        worker = min(self._available(), key=lambda each: len(each.streams))
        asked = self.expected.pop(name) or Intent()
        intent = Intent(claim or asked.claim, sought or asked.sought, asked.enrolment)
        opening = messages.Open(name, source, form, intent)
        stream = self.streams[name] = Inlet(opening, worker, self.settings)
        self.results.pop(name)
        worker.streams.add(name)
        worker.send(opening)
        return stream

    def refuse(self, name: str, source: str, reason: str, message: str) -> Refused:
        """Announce that a new stream is turned away. Its name is empty if it has not given one."""
        self.publisher.publish("refused", {"stream": name, "source": source, "reason": reason, "message": message})
        return Refused(reason, message)

    @property
    def overloaded(self) -> bool:
        return not self._available()

    def _available(self) -> list[Worker]:
        ready = [worker for worker in self._crews[-1].workers if worker.ready.is_set()]
        return [worker for worker in ready if not (worker.overloaded and worker.streams)]

    def claim(self, speaker: str, false_accept_rate: float | None = None) -> Claim:
        return Claim(speaker, false_accept_rate or self.settings.false_accept_rate)

    def sought(self, group: str, false_match_rate: float | None = None) -> Sought:
        return Sought(checked_name(group), false_match_rate or self.settings.false_match_rate)

    def intent(self, name: str) -> Intent:
        """The intent of the open stream of this name or else of the next one."""
        if name in self.streams:
            return self.streams[name].intent
        intent = self.expected.get(name) or Intent()
        self.expected.put(name, intent)
        return intent

    async def load_group(self, group: str, name: str) -> None:
        """Have it ready wherever the stream of this name runs or may come to run."""
        workers = [self.streams[name].worker] if name in self.streams else self._crews[-1].workers
        await _ask_all(workers, messages.LoadGroup(group))

    async def follow_store(self, *, groups: bool = True) -> None:
        """Return once a change to the store has taken effect on every stream, or the store has failed since."""
        try:
            await _ask_all(self.workers, messages.FollowStore(groups))
        except SamevoiceError as error:  # the change is made all the same, and the engines try again each second
            log.error("%s", error)

    def follow(self, update: messages.Update) -> None:
        stream = self.streams[update.stream]
        stream.follow(update)
        if not update.kind:
            return
        event = self.publisher.publish(update.kind, stream.with_losses(update.fields))
        if update.kind == "end":
            del self.streams[stream.name]
            stream.worker.streams.remove(stream.name)
            self.results.put(stream.name, event)
            stream.final.set_result(event)

    def lose(self, worker: Worker) -> None:
        for name in list(worker.streams):
            for update in self.streams[name].last_updates():
                self.follow(update)

    def sweep(self) -> None:
        limits = self.settings.limits
        self.results.drop_older_than(limits.result_seconds)
        self.expected.drop_older_than(limits.result_seconds)
        for stream in list(self.streams.values()):
            if time.monotonic() - stream.active_at > limits.idle_seconds:
                stream.end("idle")

    async def stop(self) -> None:
        """End every stream with its final result."""
        self.stopping = True
        for stream in list(self.streams.values()):
            stream.end("shutdown")
        await asyncio.gather(*(stream.final for stream in self.streams.values()))


async def _ask_all(workers: list[Worker], question: messages.Question) -> None:
    async def ask(worker: Worker) -> None:
        with suppress(Lost):  # it has no streams now, and its successor reads the store for itself
            await worker.ask(question)

    await asyncio.gather(*map(ask, workers))
