"""All that passes between the switchboard and an engine, in order, whether or not they share a process."""

import msgspec

from samevoice.daemon.events import Fields
from samevoice.daemon.intent import Claim, Enrolment, Intent, Sought
from samevoice.daemon.settings import Settings
from samevoice.daemon.stream import Format
from samevoice.dsp.encodings import Encoding


class Message(msgspec.Struct, tag=True, array_like=True):
    pass


class AboutStream(Message):
    stream: str


class Configure(Message):
    settings: Settings


class Open(AboutStream):
    source: str
    form: Format
    intent: Intent


class Audio(AboutStream):
    data: bytes
    arrived: float  # by the monotonic clock, which all processes share


class Silence(AboutStream):
    seconds: float
    arrived: float


class Relabel(AboutStream):
    encoding: Encoding
    rate: int


class Doubt(AboutStream):
    reason: str
    holds: bool


class Reset(AboutStream):
    pass


class End(AboutStream):
    cause: str


class SetClaim(AboutStream):
    claim: Claim


class SetGroup(AboutStream):
    sought: Sought | None


class Enrol(AboutStream):
    enrolment: Enrolment


class LoadGroup(Message):
    group: str


class FollowStore(Message):
    groups: bool


Question = Reset | SetClaim | SetGroup | Enrol | LoadGroup | FollowStore


class Ask(Message):
    ticket: int
    question: Question


Command = Configure | Open | Audio | Silence | Relabel | Doubt | Reset | End | Ask


class Update(AboutStream):
    """A stream's new state, and the event to publish, if there is one."""

    state: Fields
    kind: str | None = None
    fields: Fields = {}


class Answer(Message):
    ticket: int
    reply: Fields


class Pulse(Message):
    """It comes each second from when the engine is ready, and whenever `overloaded` changes."""

    overloaded: bool


Report = Update | Answer | Pulse
