"""A stream as sources and requests see it: audio goes in, and its state comes back from the engine that scores it."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace

import msgspec

from samevoice.daemon import messages
from samevoice.daemon.events import Fields
from samevoice.daemon.intent import Intent
from samevoice.daemon.messages import Update
from samevoice.daemon.settings import Settings
from samevoice.daemon.worker import Worker
from samevoice.dsp.encodings import SAMPLE_BYTES, Decoder, Encoding
from samevoice.scoring.decision import Verdict

log = logging.getLogger(__name__)

_HELD_SECONDS = 0.5  # at most, so that the check of the rate still sees the sender's pace
_ROUNDING_SECONDS = 0.001
_POSITION = "stream", "source", "seq", "utterance", "audio_seconds", "dropped_seconds"
_UNSCORED = {"reason": "internal_error", "llr": None, "threshold": None, "calibration": None, "scorers": ()}


class Inlet:
    """Sources call `feed`, `room` and `end`. All of it happens on the event loop."""

    def __init__(self, opening: messages.Open, worker: Worker, settings: Settings) -> None:
        self.name, self.source, self.format, self.worker = opening.stream, opening.source, opening.form, worker
        self.intent: Intent = replace(opening.intent, enrolment=None)  # the latest claim and group
        self.cause: str | None = None  # why it ended
        self.started = asyncio.Event()
        self.final: asyncio.Future[Fields] = asyncio.get_running_loop().create_future()
        self.before_end: Callable[[], None] | None = None  # lets a source feed the audio that it still holds
        self.dropped_seconds = 0.0  # of audio that was lost on the way, or that there was no room for
        self.active_at = time.monotonic()

        self._state = self._unheard_state()
        self._fed_seconds = self._sent_seconds = self._arrived = 0.0
        self._held: list[bytes] = []
        self._step = 0 if self.format.utterances else settings.score_interval - _ROUNDING_SECONDS
        self._backlog_limit = settings.limits.backlog_seconds + settings.score_interval
        self._floats = Decoder("f32le")
        self._drained = asyncio.Event()

    def relabel(self, encoding: Encoding, rate: int) -> None:
        """Name the format of the bytes that come next."""
        if (encoding, rate) != (self.format.encoding, self.format.rate):
            self.format = replace(self.format, encoding=encoding, rate=rate)
            self._send(messages.Relabel(self.name, encoding, rate))

    def feed(self, data: bytes) -> None:
        if self.format.encoding == "f32le":  # only floats can be invalid, and their sender is told without a round trip
            data = self._floats.push(data).tobytes()
        if not data or self.cause:
            return
        self.active_at = self._arrived = time.monotonic()
        self._fed_seconds += len(data) / (SAMPLE_BYTES[self.format.encoding] * self.format.rate)
        self._held.append(data)
        # A message has a cost however little it holds, and the engine does nothing with audio until a score is due.
        if self._fed_seconds >= min(self._state["audio_seconds"] + self._step, self._sent_seconds + _HELD_SECONDS):
            self._send_audio()

    def feed_silence(self, seconds: float) -> None:
        if not self.cause:
            self.active_at = time.monotonic()
            self._fed_seconds += seconds
            self._send(messages.Silence(self.name, seconds, self.active_at))

    def doubt(self, reason: str, *, holds: bool = True) -> None:
        """No verdict is given while a reason to doubt the audio holds."""
        self._send(messages.Doubt(self.name, reason, holds))

    def reset(self) -> None:
        self._send(messages.Reset(self.name))

    async def ask(self, question: messages.Question) -> Fields:
        """The engine's reply, once it has all the audio so far."""
        self._send_audio()
        return await self.worker.ask(question)

    @property
    def full(self) -> bool:
        """Whether a source should stop feeding: wait for `room` or, if its sender cannot be held back, drop audio."""
        heard: float = self._state["audio_seconds"]
        return self._fed_seconds - heard > self._backlog_limit and not self.cause

    async def room(self) -> None:
        while self.full:
            self._drained.clear()
            await self._drained.wait()

    def end(self, cause: str) -> None:
        """No more audio will come. What has come is still scored, and `final` then holds the result."""
        flush, self.before_end = self.before_end, None
        try:
            if flush:
                flush()
        except Exception:  # many streams may be ended in a row, and one source's failure must not stop that
            log.exception("the last audio of %r was lost", self.name)
        if not self.cause:
            self.cause = cause
            self._drained.set()
            self._send(messages.End(self.name, cause))

    def state(self) -> Fields:
        return self.with_losses(self._state)

    def with_losses(self, fields: Fields) -> Fields:
        """The engine knows only of the audio that it has dropped itself."""
        return fields | {"dropped_seconds": round(fields["dropped_seconds"] + self.dropped_seconds, 3)}

    def follow(self, update: Update) -> None:
        if update.state["audio_seconds"] > self._state["audio_seconds"]:
            self.active_at = time.monotonic()  # a sender that is being held back is not idle
            self._drained.set()
        self._state = update.state
        self.started.set()
        if update.kind == "end":
            self.cause = update.fields["cause"]
            self._drained.set()
            self.end(update.fields["cause"])

    def last_updates(self) -> list[Update]:
        """What a lost engine would have reported had its scoring failed: every verdict withdrawn, and the end."""
        state, updates = dict(self._state), []

        def report(kind: str, **more: object) -> None:
            state["seq"] += 1
            shown = {key: state[key] for key in _POSITION} if kind == "match" else state
            updates.append(Update(self.name, dict(state), kind, shown | more))

        if not self.started.is_set():
            report("start", rate=self.format.rate)
        decided = state["decision"] != "undecided"
        state |= _UNSCORED | {"decision": "undecided", "false_accept_rate": None}
        if decided:
            report("decision")
        for key in ("match", "watchlist"):
            if state[key]:
                state[key] = state[key] | _UNSCORED | {"outcome": "unsure", "member": None}
                report("match", **state[key], final=True)
        report("end", cause="error", enrolment=None)
        return updates

    def _send(self, command: messages.Command) -> None:
        self._send_audio()
        self.worker.send(command)

    def _send_audio(self) -> None:
        held, self._held, self._sent_seconds = self._held, [], self._fed_seconds
        if held:
            self.worker.send(messages.Audio(self.name, b"".join(held), self._arrived))

    def _unheard_state(self) -> Fields:
        position = dict(zip(_POSITION, (self.name, self.source, 0, 0, 0.0, 0.0), strict=True))
        verdict = Verdict(
            decision="undecided",
            reason="too_little_speech",
            speech_seconds=0.0,
            band="narrow",
            channel=self.format.channel or "tel",
            model=self.worker.model,
        )
        claim = {"speaker": self.intent.claim and self.intent.claim.speaker} | msgspec.structs.asdict(verdict)
        return position | claim | {"match": None, "watchlist": None}
