"""The requests that the daemon answers, whichever transport brings them."""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from samevoice.dsp.encodings import MAX_RATE, MIN_RATE, Encoding
from samevoice.scoring.decision import MAX_FALSE_ACCEPT_RATE, MIN_FALSE_ACCEPT_RATE
from samevoice.scoring.labels import Channel, Gender

PROTOCOL_VERSION = 1
MAX_MEMBERS = 1000  # of a group
MAX_EXPIRE_DAYS = 36500

Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\A[^\x00-\x1f\x7f-\x9f\ud800-\udfff]*\Z")]
Rate = Annotated[int, Meta(ge=MIN_RATE, le=MAX_RATE)]
FalseAcceptRate = Annotated[float, Meta(ge=MIN_FALSE_ACCEPT_RATE, le=MAX_FALSE_ACCEPT_RATE)]
Names = Name | Annotated[list[Name], Meta(min_length=1, max_length=MAX_MEMBERS)]  # a form can hold only one
ExpireDays = Annotated[float, Meta(gt=0, le=MAX_EXPIRE_DAYS)]
Mode = Literal["new", "add", "replace"]
Role = Literal["subscribe", "verify", "admin"]  # each may do all that the one before it may


class Request(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="op"):
    needs: ClassVar[Role] = "admin"


class Status(Request, tag="status", frozen=True):
    needs = "subscribe"


class State(Request, tag="state", frozen=True):
    needs = "subscribe"
    stream: Name | None = None


class Result(Request, tag="result", frozen=True):
    needs = "subscribe"
    stream: Name


class Open(Request, tag="open", frozen=True):
    needs = "verify"
    stream: Name
    rate: Rate
    encoding: Encoding
    claim: Name | None = None
    channel: Channel | None = None
    false_accept_rate: FalseAcceptRate | None = None
    utterances: bool = False
    group: Name | None = None
    false_match_rate: FalseAcceptRate | None = None


class Rtp(Request, tag="rtp", frozen=True):
    """Open a stream for an RTP call: on a port of its own, or on the shared port if its `source` address is given."""

    needs = "verify"
    stream: Name
    source: Name | None = None
    claim: Name | None = None
    false_accept_rate: FalseAcceptRate | None = None
    group: Name | None = None
    false_match_rate: FalseAcceptRate | None = None


class Audio(Request, tag="audio", frozen=True):
    needs = "verify"
    stream: Name
    data: bytes


class Claim(Request, tag="claim", frozen=True):
    needs = "verify"
    stream: Name
    claim: Name
    false_accept_rate: FalseAcceptRate | None = None


class Identify(Request, tag="identify", frozen=True):
    """Put a stream under a group or, without one, take it out."""

    needs = "verify"
    stream: Name
    group: Name | None = None
    false_match_rate: FalseAcceptRate | None = None


class Reset(Request, tag="reset", frozen=True):
    needs = "verify"
    stream: Name


class Close(Request, tag="close", frozen=True):
    needs = "verify"
    stream: Name


class Enroll(Request, tag="enroll", frozen=True):
    """From the audio in `data`, or from a `stream` once it has said `seconds` of speech."""

    speaker: Name
    mode: Mode = "new"
    expire_days: ExpireDays | None = None
    data: bytes | None = None
    rate: Rate | None = None
    encoding: Encoding | None = None
    channel: Channel | None = None
    gender: Gender | None = None
    stream: Name | None = None
    seconds: Annotated[float, Meta(ge=3, le=40)] | None = None


class Speakers(Request, tag="speakers", frozen=True):
    after: str = ""
    limit: Annotated[int, Meta(ge=1, le=10000)] = 1000


class Delete(Request, tag="delete", frozen=True):
    speaker: Name


class OptOut(Request, tag="opt_out", frozen=True):
    speaker: Name


class OptIn(Request, tag="opt_in", frozen=True):
    speaker: Name


class Groups(Request, tag="groups", frozen=True):
    pass


class Members(Request, tag="members", frozen=True):
    group: Name


class GroupAdd(Request, tag="group_add", frozen=True):
    group: Name
    speakers: Names


class GroupRemove(Request, tag="group_remove", frozen=True):
    group: Name
    speakers: Names


class GroupDelete(Request, tag="group_delete", frozen=True):
    group: Name


_AboutStreams = State | Result | Open | Rtp | Audio | Claim | Identify | Reset | Close
_AboutVoices = Enroll | Speakers | Delete | OptOut | OptIn
_AboutGroups = Groups | Members | GroupAdd | GroupRemove | GroupDelete
AnyRequest = Status | _AboutStreams | _AboutVoices | _AboutGroups
