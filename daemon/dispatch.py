"""The switchboard's commands, carried out on an engine."""

import asyncio
import logging
from collections.abc import Callable

from samevoice.daemon import messages
from samevoice.daemon.engine import Engine
from samevoice.daemon.events import Fields
from samevoice.daemon.messages import AboutStream, Command, Question, Report
from samevoice.daemon.refusals import refusal, stream_ended
from samevoice.daemon.settings import Settings
from samevoice.daemon.stream import Stream
from samevoice.daemon.voices import Claimed, Voices
from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, voices: Voices, settings: Settings, report: Callable[[Report], None]) -> None:
        self._engine, self._voices, self._report = Engine(voices, settings, report), voices, report
        self._held: dict[str, list[Command]] = {}  # for streams whose voice or group is still being read
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """It is ready for streams from its first pulse."""
        await self._engine.prepare()
        async with self._tasks:
            await self._engine.run()

    def take(self, command: Command) -> None:
        about = command.question if isinstance(command, messages.Ask) else command
        if isinstance(about, AboutStream) and about.stream in self._held:
            self._held[about.stream].append(command)
        elif isinstance(command, messages.Configure):
            self._engine.settings = command.settings
        elif isinstance(command, messages.Ask):
            self._tasks.create_task(self._answer(command))
        elif isinstance(command, messages.Open):
            if command.intent.claim or command.intent.sought:
                self._held[command.stream] = []
                self._tasks.create_task(self._open(command))
            else:
                self._engine.open(command, Claimed())
        elif stream := self._engine.streams.get(command.stream):  # or else word of its end is on its way
            try:
                self._apply(command, stream)
            except Exception:
                log.exception("taking a stream's audio failed; ending it")
                self._engine.fail(stream)

    def _apply(self, command: AboutStream, stream: Stream) -> None:
        match command:
            case messages.Audio():
                stream.feed(command.data, command.arrived)
            case messages.Silence():
                stream.feed_silence(command.seconds, command.arrived)
            case messages.Relabel():
                stream.relabel(command.encoding, command.rate)
            case messages.Doubt() if command.holds or stream.fault == command.reason:
                stream.fault = command.reason if command.holds else None
            case messages.Reset():
                self._engine.reset(stream)
            case messages.End():
                stream.end(command.cause)

    async def _open(self, command: messages.Open) -> None:
        claim, sought = command.intent.claim, command.intent.sought
        if sought and self._voices.registry.loaded_group(sought.group) is None:
            await self._engine.matching.preload(sought)
        self._engine.open(command, await self._voices.claimed(claim) if claim else Claimed())
        for held in self._held.pop(command.stream):
            self.take(held)

    async def _answer(self, ask: messages.Ask) -> None:
        try:
            reply = {"ok": True} | await self._reply(ask.question)
        except Exception as error:
            reply = refusal(error)
        self._report(messages.Answer(ask.ticket, reply))

    async def _reply(self, question: Question) -> Fields:
        if isinstance(question, messages.LoadGroup):
            await self._voices.refresh_peers()
            if error := await self._voices.load_group(question.group):
                raise error
        elif isinstance(question, messages.FollowStore):
            await self._engine.withdraw_outdated_claims()
            if question.groups:
                await self._engine.follow_groups()
        elif stream := self._engine.streams.get(question.stream):
            return await self._reply_about(question, stream)
        elif isinstance(question, messages.Enrol | messages.Reset):
            raise stream_ended(question.stream)
        return {}

    async def _reply_about(self, question: AboutStream, stream: Stream) -> Fields:
        match question:
            case messages.Enrol():
                return await self._engine.enrolment.request(stream, question.enrolment)
            case messages.SetClaim():
                claimed = await self._voices.claimed(question.claim)
                self._engine.claim(stream, claimed)  # even a failed claim ends the one before it
                if not claimed.enrolled:
                    raise SamevoiceError(claimed.reason, claimed.message)
            case messages.SetGroup():
                self._engine.identify(stream, question.sought)
            case _:
                self._apply(question, stream)
        return {}
