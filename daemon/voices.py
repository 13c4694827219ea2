"""The registry as the event loop sees it: on threads, so that no call waits for a disk or an enrolment."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from samevoice.daemon.events import Fields
from samevoice.daemon.intent import Claim
from samevoice.daemon.registry import Enrolled, Registry
from samevoice.daemon.requests import Enroll
from samevoice.daemon.store import Entry
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.group import NOBODY
from samevoice.scoring.hearing import Recording

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_AUDITED = (
    "stream",
    "source",
    "speaker",
    "decision",
    "reason",
    "llr",
    "threshold",
    "scorers",
    "speech_seconds",
    "model",
)
_AUDITED_OF_MATCH = (
    *("stream", "source", "group", "watchlist", "outcome", "member", "reason", "final"),
    *("llr", "threshold", "scorers", "speech_seconds", "model"),
)
_GROUP_KEPT_SECONDS = 600  # after its last use, because a large one is slow to load


@dataclass(frozen=True)
class Claimed:
    """A claim, with the voice behind it or else the reason why there is none."""

    speaker: str | None = None
    enrolled: Enrolled | None = None
    false_accept_rate: float = 0.0
    reason: str = "no_claim"
    message: str = ""


class Voices:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.peers = NOBODY  # as last read, so that a stream can open without waiting
        self._lookups = ThreadPoolExecutor(2, "lookup")
        self._enrolments = ThreadPoolExecutor(1, "enrol")
        self._loading = ThreadPoolExecutor(4, "group")  # apart, so that no claim waits for a large group
        self._groups_used: dict[str, float] = {}
        self._audit = ThreadPoolExecutor(1, "audit")

    def close(self) -> None:
        for threads in (self._lookups, self._enrolments, self._loading, self._audit):
            threads.shutdown()
        self.registry.store.close()

    async def ask(self, work: Callable[[Registry], Answer]) -> Answer:
        return await asyncio.wrap_future(self._lookups.submit(work, self.registry))

    async def enrol(self, request: Enroll, recording: Recording, by: str) -> Entry:
        arguments = request.speaker, [recording], request.mode, by, request.expire_days
        return await asyncio.wrap_future(self._enrolments.submit(self.registry.enrol, *arguments))

    async def refresh_peers(self) -> None:
        self.peers = await self.ask(Registry.peers)

    async def claimed(self, claim: Claim) -> Claimed:
        speaker, false_accept_rate = claim.speaker, claim.false_accept_rate
        try:
            await self.refresh_peers()
            return Claimed(speaker, await self.ask(lambda registry: registry.find(speaker)), false_accept_rate)
        except SamevoiceError as error:
            return Claimed(speaker, None, false_accept_rate, error.code, error.message)
        except Exception:  # such as running out of memory, which must not end the other streams
            log.exception("a voice could not be loaded")
            return Claimed(speaker, None, false_accept_rate, "internal_error", "the voice could not be loaded")

    async def refreshed(self, claims: dict[str, Claimed]) -> dict[str, Claimed]:
        """New versions of those claims whose name now stands for another voice, or for none, or at last for one."""
        await self.refresh_peers()
        speakers = {claimed.speaker for claimed in claims.values() if claimed.speaker}
        revisions = await self.ask(lambda registry: registry.revisions(speakers))
        fresh = {}
        for stream, claimed in claims.items():
            known = claimed.enrolled.entry.revision if claimed.enrolled else None
            if claimed.speaker and revisions.get(claimed.speaker) != known and claimed.reason != "needs_enrolment":
                fresh[stream] = await self.claimed(Claim(claimed.speaker, claimed.false_accept_rate))
        return fresh

    async def load_group(self, name: str) -> SamevoiceError | None:
        """Bring `registry.loaded_group` up to date, or return the reason why not."""
        if not (error := await self._read_group(name)):
            self._groups_used[name] = time.monotonic()
        return error

    async def refresh_groups(self, in_use: Collection[str]) -> None:
        now = time.monotonic()
        self._groups_used |= dict.fromkeys(in_use, now)
        for name, used in list(self._groups_used.items()):
            if now - used > _GROUP_KEPT_SECONDS:
                del self._groups_used[name]
                self.registry.release_group(name)
        for error in await asyncio.gather(*map(self._read_group, self._groups_used)):
            if error and error.code != "unknown_group":
                log.error("%s", error)

    async def _read_group(self, name: str) -> SamevoiceError | None:
        try:
            await asyncio.wrap_future(self._loading.submit(self.registry.group, name))
        except SamevoiceError as error:
            return error
        except Exception:  # such as running out of memory, which must not end the streams
            log.exception("a group could not be loaded")
            return SamevoiceError("internal_error", f"the group {name!r} could not be loaded; the log has the cause")
        return None

    def audit(self, event: Fields) -> None:
        if event["event"] in ("decision", "utterance", "end") and event["speaker"]:
            self._audit.submit(self._write_audit, event, _AUDITED)
        elif event["event"] == "match" and (event["member"] or event["final"]):
            self._audit.submit(self._write_audit, event, _AUDITED_OF_MATCH)

    def _write_audit(self, event: Fields, keys: Collection[str]) -> None:
        try:
            self.registry.audit.write(event["event"], **{key: event[key] for key in keys})
        except SamevoiceError as error:
            log.error("%s", error)
