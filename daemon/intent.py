"""What is asked of a stream. It names voices and groups without holding them, so it outlasts workers and models."""

from dataclasses import dataclass

from samevoice.daemon.requests import Enroll


@dataclass(frozen=True)
class Claim:
    speaker: str
    false_accept_rate: float


@dataclass(frozen=True)
class Sought:
    group: str
    false_match_rate: float
    watchlist: bool = False


@dataclass(frozen=True)
class Enrolment:
    request: Enroll
    by: str


@dataclass
class Intent:
    claim: Claim | None = None
    sought: Sought | None = None
    enrolment: Enrolment | None = None
