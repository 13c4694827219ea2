"""Enrolling the speaker of a live stream."""

import asyncio
from collections.abc import Callable

import msgspec

from samevoice.daemon.events import Fields
from samevoice.daemon.intent import Enrolment
from samevoice.daemon.refusals import refusal, stream_ended
from samevoice.daemon.stream import Stream
from samevoice.daemon.voices import Voices
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.hearing import Recording
from samevoice.scoring.voice import GOOD_ENROLMENT_SECONDS, MIN_ENROLMENT_SECONDS


class LiveEnrolment:
    def __init__(self, voices: Voices, publish: Callable[..., None]) -> None:
        self._voices, self._publish = voices, publish

    async def request(self, stream: Stream, enrolment: Enrolment) -> Fields:
        """Enrol now if the stream has said enough, or else once it has. Returns the reply."""
        await stream.caught_up()
        if stream.cause:
            raise stream_ended(stream.name)
        if stream.speech.speech_seconds >= (enrolment.request.seconds or MIN_ENROLMENT_SECONDS + 1) or stream.fault:
            return {"pending": False} | await asyncio.shield(self._begin(stream, enrolment))
        stream.enrolment = enrolment
        return {"pending": True, "speaker": enrolment.request.speaker}

    def follow(self, stream: Stream) -> None:
        """Report a wanted enrolment's progress, and make it once the stream has said enough or all it will."""
        if enrolment := stream.enrolment:
            heard, wanted = stream.speech.speech_seconds, enrolment.request.seconds or GOOD_ENROLMENT_SECONDS
            self._publish("progress", stream, enrolling=enrolment.request.speaker, heard=heard, wanted=wanted)
            if heard >= wanted or stream.speech.full or stream.exhausted or stream.fault:
                self._begin(stream, enrolment)

    def _begin(self, stream: Stream, enrolment: Enrolment) -> asyncio.Task[Fields]:
        stream.enrolment = None
        recording = Recording(stream.speech.audio(), stream.format.channel, enrolment.request.gender)
        stream.enrolling = asyncio.create_task(self._enrol(stream, enrolment, recording))
        return stream.enrolling

    async def _enrol(self, stream: Stream, enrolment: Enrolment, recording: Recording) -> Fields:
        try:
            if stream.fault:
                raise SamevoiceError(stream.fault, f"the stream's audio cannot be trusted: {stream.fault}")
            entry = await self._voices.enrol(enrolment.request, recording, enrolment.by)
            await self._voices.refresh_peers()
            outcome = {"ok": True} | msgspec.structs.asdict(entry)
        except Exception as error:
            outcome = refusal(error) | {"speaker": enrolment.request.speaker}
        self._publish("enrolment", stream, enrolment=outcome)
        return outcome
