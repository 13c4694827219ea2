"""The daemon's settings file."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from samevoice.daemon.places import default_store
from samevoice.daemon.requests import ExpireDays, FalseAcceptRate, Name, Role
from samevoice.daemon.sources.settings import Section, SourceSettings
from samevoice.scoring.decision import DEFAULT_FALSE_ACCEPT_RATE

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Location = Annotated[str, Meta(extra={"location": True})]  # a path, or a URL that may hold one


class Limits(Section, frozen=True):
    streams: Annotated[int, Meta(ge=1)] = 1000
    message_bytes: Annotated[int, Meta(ge=1024)] = 32 << 20
    idle_seconds: Seconds = 60
    backlog_seconds: Annotated[float, Meta(ge=1, le=600)] = 10
    result_seconds: Seconds = 600


class ClientKey(Section, frozen=True):
    key: Path
    role: Role


class CurveSettings(Section, frozen=True):
    secret_key: Path
    clients: tuple[ClientKey, ...]


class Token(Section, frozen=True):
    name: Name
    role: Role
    token: str | None = None
    token_file: Path | None = None


class HttpSettings(Section, frozen=True):
    tokens: tuple[Token, ...]
    listen: str = "127.0.0.1:9080"
    certificate: Path | None = None
    private_key: Path | None = None
    allow_plaintext: bool = False


class Settings(SourceSettings, frozen=True):
    model: Path | None = None
    store: Location = msgspec.field(default_factory=default_store)
    audit: Path | None = None
    control: Location | None = None
    events: Location | None = None
    curve: CurveSettings | None = None
    http: HttpSettings | None = None
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    score_interval: Annotated[float, Meta(ge=0.05, le=60)] = 0.5
    false_accept_rate: FalseAcceptRate = DEFAULT_FALSE_ACCEPT_RATE
    false_match_rate: FalseAcceptRate = DEFAULT_FALSE_ACCEPT_RATE
    watchlist: Name | None = None  # a group that every stream is checked against
    pause_seconds: Annotated[float, Meta(ge=0.2, le=60)] = 0.7
    keep_audio: bool = True
    expire_days: ExpireDays | None = None
    limits: Limits = Limits()
