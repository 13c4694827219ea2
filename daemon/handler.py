"""What each request does. Every transport brings its requests here."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, get_args

import msgspec

from samevoice.daemon import messages, requests
from samevoice.daemon.events import Fields
from samevoice.daemon.inlet import Inlet
from samevoice.daemon.intent import Claim, Enrolment, Sought
from samevoice.daemon.refusals import refusal, stream_ended
from samevoice.daemon.registry import Registry
from samevoice.daemon.stream import Format
from samevoice.daemon.switchboard import Switchboard
from samevoice.dsp.encodings import Encoding, decode
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Audio
from samevoice.dsp.mislabelling import evidently_not
from samevoice.scoring.hearing import Recording

_ROLES = get_args(requests.Role)


@dataclass(frozen=True)
class Caller:
    name: str  # for the audit log
    role: requests.Role


class Handler:
    """A request with the op `name` is answered by the method `_name`."""

    def __init__(self, board: Switchboard) -> None:
        self._board = board
        self._version = version("samevoice")

    async def answer(self, parse: Callable[[], requests.AnyRequest], caller: Caller) -> Fields:
        """The reply to the request that `parse` returns. Whatever goes wrong, parsing included, is a reply too."""
        try:
            try:
                request = parse()
            except (ValueError, RecursionError) as error:
                raise SamevoiceError("bad_request", f"not a valid request: {str(error)[:300]}") from error
            op = request.__struct_config__.tag
            if _ROLES.index(caller.role) < _ROLES.index(request.needs):
                raise SamevoiceError("forbidden", f"{op} needs the role {request.needs}, and yours is {caller.role}")
            method: Callable[[Any, Caller], Awaitable[Fields]] = getattr(self, f"_{op}")
            return {"ok": True} | await method(request, caller)
        except Exception as error:
            return refusal(error)

    async def _status(self, request: requests.Status, caller: Caller) -> Fields:
        return {
            "protocol": requests.PROTOCOL_VERSION,
            "version": self._version,
            "instance": self._board.publisher.instance,
            "model": self._board.voices.registry.model.fingerprint,
            "streams": len(self._board.streams),
            "overloaded": self._board.overloaded,
        }

    async def _state(self, request: requests.State, caller: Caller) -> Fields:
        chosen = [stream for name, stream in self._board.streams.items() if request.stream in (None, name)]
        return {
            "instance": self._board.publisher.instance,
            "number": self._board.publisher.number,
            "streams": [stream.state() for stream in chosen if stream.started.is_set()],
        }

    async def _open(self, request: requests.Open, caller: Caller) -> Fields:
        sought, claim = await self._opening_group(request), await self._opening_claim(request)
        form = Format(request.rate, request.encoding, request.channel, request.utterances)
        await self._board.open(request.stream, "client", form, claim, sought).started.wait()
        return {"stream": request.stream}

    async def _rtp(self, request: requests.Rtp, caller: Caller) -> Fields:
        sought, claim = await self._opening_group(request), await self._opening_claim(request)
        if not self._board.open_rtp:
            raise SamevoiceError("bad_request", "the daemon's settings have no rtp section")
        reply = self._board.open_rtp(request, claim, sought)
        await self._board.streams[request.stream].started.wait()
        return reply

    async def _audio(self, request: requests.Audio, caller: Caller) -> Fields:
        stream = self._running(request.stream)
        if stream.source != "client":
            raise SamevoiceError("forbidden", f"{request.stream!r} takes its audio from its {stream.source} source")
        await stream.room()
        self._running(request.stream).feed(request.data)
        return {}

    async def _claim(self, request: requests.Claim, caller: Caller) -> Fields:
        name, claim = request.stream, self._board.claim(request.claim, request.false_accept_rate)
        self._board.intent(name).claim = claim  # even a failed claim ends the one before it
        if stream := self._board.streams.get(name):
            await stream.ask(messages.SetClaim(name, claim))
            return stream.state()
        await self._check(claim)
        return await self._state_if_open(name)

    async def _identify(self, request: requests.Identify, caller: Caller) -> Fields:
        name = request.stream
        sought = self._board.sought(request.group, request.false_match_rate) if request.group else None
        try:
            if sought:
                await self._board.load_group(sought.group, name)
        finally:  # as with claims, even a failure ends the one before it
            self._board.intent(name).sought = sought
            if stream := self._board.streams.get(name):
                await stream.ask(messages.SetGroup(name, sought))
        return await self._state_if_open(name)

    async def _reset(self, request: requests.Reset, caller: Caller) -> Fields:
        stream = self._running(request.stream)
        await stream.ask(messages.Reset(stream.name))
        return stream.state()

    async def _close(self, request: requests.Close, caller: Caller) -> Fields:
        if stream := self._board.streams.get(request.stream):
            stream.end("closed")
        return await self._result(requests.Result(stream=request.stream), caller)

    async def _result(self, request: requests.Result, caller: Caller) -> Fields:
        if stream := self._board.streams.get(request.stream):
            await stream.started.wait()
            return await asyncio.shield(stream.final) if stream.cause else stream.state()
        if result := self._board.results.get(request.stream):
            return result
        raise self._missing(request.stream)

    async def _enroll(self, request: requests.Enroll, caller: Caller) -> Fields:
        if request.stream and request.data is None:
            return await self._enroll_stream(request.stream, Enrolment(request, caller.name))
        if request.stream or request.data is None or not request.rate or not request.encoding:
            raise SamevoiceError("bad_request", "enroll needs either data, rate and encoding, or else a stream")
        audio = await asyncio.to_thread(_audio_to_enrol, request.data, request.encoding, request.rate)
        entry = await self._board.voices.enrol(request, Recording(audio, request.channel, request.gender), caller.name)
        await self._board.follow_store(groups=False)
        return msgspec.structs.asdict(entry)

    async def _enroll_stream(self, name: str, enrolment: Enrolment) -> Fields:
        request = enrolment.request
        await self._board.voices.ask(lambda registry: registry.check_may_enrol(request.speaker, request.mode))
        if name in self._board.streams or self._board.results.get(name):
            return await self._running(name).ask(messages.Enrol(name, enrolment))
        self._board.intent(name).enrolment = enrolment
        return {"pending": True, "speaker": request.speaker}

    async def _speakers(self, request: requests.Speakers, caller: Caller) -> Fields:
        entries = await self._board.voices.ask(lambda registry: registry.store.entries(request.after, request.limit))
        return {"speakers": entries}

    async def _delete(self, request: requests.Delete, caller: Caller) -> Fields:
        await self._board.voices.ask(lambda registry: registry.delete(request.speaker, caller.name))
        await self._board.follow_store()
        return {}

    async def _opt_out(self, request: requests.OptOut, caller: Caller) -> Fields:
        await self._board.voices.ask(lambda registry: registry.opt_out(request.speaker, caller.name))
        await self._board.follow_store()
        return {}

    async def _opt_in(self, request: requests.OptIn, caller: Caller) -> Fields:
        await self._board.voices.ask(lambda registry: registry.opt_in(request.speaker, caller.name))
        return {}

    async def _groups(self, request: requests.Groups, caller: Caller) -> Fields:
        return {"groups": await self._board.voices.ask(lambda registry: registry.store.groups())}

    async def _members(self, request: requests.Members, caller: Caller) -> Fields:
        return {"members": await self._board.voices.ask(lambda registry: registry.members(request.group))}

    async def _group_add(self, request: requests.GroupAdd, caller: Caller) -> Fields:
        return await self._regroup(Registry.add_to_group, request, caller)

    async def _group_remove(self, request: requests.GroupRemove, caller: Caller) -> Fields:
        return await self._regroup(Registry.remove_from_group, request, caller)

    async def _group_delete(self, request: requests.GroupDelete, caller: Caller) -> Fields:
        await self._board.voices.ask(lambda registry: registry.delete_group(request.group, caller.name))
        await self._board.follow_store()
        return {}

    async def _regroup(
        self,
        change: Callable[[Registry, str, list[str], str], int],
        request: requests.GroupAdd | requests.GroupRemove,
        caller: Caller,
    ) -> Fields:
        speakers = [request.speakers] if isinstance(request.speakers, str) else request.speakers
        size = await self._board.voices.ask(lambda registry: change(registry, request.group, speakers, caller.name))
        await self._board.follow_store()
        return {"group": request.group, "size": size}

    async def _opening_group(self, request: requests.Open | requests.Rtp) -> Sought | None:
        if not request.group:
            return None
        sought = self._board.sought(request.group, request.false_match_rate)
        await self._board.load_group(sought.group, request.stream)
        return sought

    async def _opening_claim(self, request: requests.Open | requests.Rtp) -> Claim | None:
        if not request.claim:
            return None
        claim = self._board.claim(request.claim, request.false_accept_rate)
        await self._check(claim)
        return claim

    async def _check(self, claim: Claim) -> None:
        await self._board.voices.ask(lambda registry: registry.find(claim.speaker))

    async def _state_if_open(self, name: str) -> Fields:
        if stream := self._board.streams.get(name):
            await stream.started.wait()
            return stream.state()
        return {"stream": name}

    def _running(self, name: str) -> Inlet:
        stream = self._board.streams.get(name)
        if stream is None or stream.cause:
            raise self._missing(name)
        return stream

    def _missing(self, name: str) -> SamevoiceError:
        if name in self._board.streams or self._board.results.get(name):
            return stream_ended(name)
        return SamevoiceError("unknown_stream", f"there is no stream {name!r}")


def _audio_to_enrol(data: bytes, encoding: Encoding, rate: int) -> Audio:
    if evidently_not(encoding, data, rate):
        raise SamevoiceError("wrong_encoding", f"the audio is evidently not {encoding}")
    return Audio(decode(data, encoding), rate)
