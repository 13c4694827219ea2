"""The enrolled voices, under one model: the rules for enrolling, finding and forgetting them."""

import logging
import time
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import msgspec

from samevoice.daemon.audit import AuditLog
from samevoice.daemon.kept_speech import compressed, restored
from samevoice.daemon.requests import MAX_EXPIRE_DAYS, MAX_MEMBERS, Mode, Name
from samevoice.daemon.roster import Roster
from samevoice.daemon.settings import Settings
from samevoice.daemon.store import Entry, Record, Store
from samevoice.daemon.voiceprints import Voiceprints
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.admission import admitted
from samevoice.scoring.calibration import FEW_PEERS
from samevoice.scoring.group import PEERS, Group
from samevoice.scoring.hearing import Recording
from samevoice.scoring.identification import prepare
from samevoice.scoring.model import Model
from samevoice.scoring.voice import Voice, enrol_all

log = logging.getLogger(__name__)

MAX_RECORDINGS = 100
_CACHED_VOICES = 64
_ERASING_SECONDS, _ERASED_AT_ONCE = 0.2, 10
_ABSENCES = {
    "not_enrolled": "is not enrolled",
    "opted_out": "has opted out of voice verification",
    "expired": "has expired and must enrol again",
}


@dataclass(frozen=True)
class Enrolled:
    entry: Entry
    voice: Voice


def checked_name(speaker: str) -> str:
    """The form in which a name is stored, so that one name typed on two systems is one voice."""
    try:
        return unicodedata.normalize("NFC", msgspec.convert(speaker, Name))
    except (msgspec.ValidationError, UnicodeError) as error:
        message = f"{speaker[:40]!r} is not a name: use 1 to 200 characters, none of them a control character"
        raise SamevoiceError("bad_request", message) from error


def absence(code: str, speaker: str) -> SamevoiceError:
    return SamevoiceError(code, f"{speaker!r} {_ABSENCES[code]}")


def _enrolled(entry: Entry | None, speaker: str) -> Entry:
    if entry is None or entry.state != "enrolled":
        raise absence(entry.state if entry else "not_enrolled", speaker)
    return entry


def _unknown_group(group: str) -> SamevoiceError:
    return SamevoiceError("unknown_group", f"there is no group {group!r}")


class Registry:
    """Safe to call from several threads. `by` names whoever asked, for the audit log."""

    def __init__(self, model: Model, settings: Settings, *, prepare_tables: bool = True) -> None:
        """With `prepare_tables`, whoever reads the peers or a group also derives all their tables, so that the thread
        which scores never waits for one. Without it, a table is derived only if a score needs it.
        """
        self.model, self._settings, self._prepare_tables = model, settings, prepare_tables
        self.store = Store(settings.store)
        self.audit = AuditLog(settings.audit, self.store.path)
        self._voiceprints = Voiceprints(self.store, model)
        self._voice = lru_cache(_CACHED_VOICES)(self._voiceprints.voice)
        self._peers = Roster(partial(self.store.lowest_draws, PEERS), self._voiceprints.usable, self._prepare_peers)
        self._rosters: dict[str, Roster] = {}

    def find(self, speaker: str) -> Enrolled:
        entry = _enrolled(self._entry(speaker), speaker)
        return Enrolled(entry, self._voice(entry))

    def peers(self) -> Group:
        """The sample of voices that scores are set against. It is the same object for as long as it is the same."""
        return self._peers.refresh()

    def group(self, name: str) -> Group:
        """The group as it is now, ready to be searched. It stays in memory until `release_group`."""
        name = checked_name(name)
        unread = Roster(partial(self.store.members, name), self._voiceprints.usable, self._prepare)
        roster = self._rosters.setdefault(name, unread)
        group = roster.refresh()
        if not roster.listed:
            self.release_group(name)
            raise _unknown_group(name)
        return group

    def loaded_group(self, name: str) -> Group | None:
        """As `group` last found it. This never waits."""
        roster = self._rosters.get(name)
        return roster.group if roster and roster.listed else None

    def release_group(self, name: str) -> None:
        self._rosters.pop(name, None)

    def members(self, group: str) -> list[str]:
        if entries := self.store.members(checked_name(group)):
            return [entry.speaker for entry in entries]
        raise _unknown_group(group)

    def add_to_group(self, group: str, speakers: Collection[str], by: str) -> int:
        """All of them or none. Returns the group's size."""
        group, names = checked_name(group), sorted(set(map(checked_name, speakers)))
        if len(names) > MAX_MEMBERS:
            raise SamevoiceError("too_large", f"a group can have at most {MAX_MEMBERS} members")
        entries = self.store.entries_of(names)
        for name in names:
            _enrolled(entries.get(name), name)
        size = self.store.join(group, names)
        self.audit.write_done("group_add", group=group, speakers=names, by=by)
        return size

    def remove_from_group(self, group: str, speakers: Collection[str], by: str) -> int:
        """All of them or none. Returns the group's size."""
        group, names = checked_name(group), sorted(set(map(checked_name, speakers)))
        if strangers := set(names).difference(self.members(group)):
            raise SamevoiceError("not_member", f"{min(strangers)!r} is not in the group {group!r}")
        size = self.store.leave(group, names)
        self.audit.write_done("group_remove", group=group, speakers=names, by=by)
        return size

    def delete_group(self, group: str, by: str) -> None:
        group, names = checked_name(group), self.members(group)
        self.store.leave(group, names)
        self.audit.write_done("group_delete", group=group, speakers=names, by=by)

    def revisions(self, speakers: Collection[str]) -> dict[str, str]:
        """For those of the names that are enrolled, a mark that changes whenever any process changes the voice."""
        stored = {speaker: unicodedata.normalize("NFC", speaker) for speaker in speakers}
        entries = self.store.entries_of(set(stored.values()))
        found = {speaker: entries[name] for speaker, name in stored.items() if name in entries}
        return {speaker: entry.revision for speaker, entry in found.items() if entry.state == "enrolled"}

    def check_may_enrol(self, speaker: str, mode: Mode) -> Entry | None:
        entry = self._entry(speaker)
        if entry and entry.state == "opted_out":
            raise absence("opted_out", speaker)
        if entry and entry.state == "enrolled" and mode == "new":
            raise SamevoiceError("exists", f"{speaker!r} is already enrolled; choose add or replace")
        return entry

    def enrol(
        self, speaker: str, recordings: Sequence[Recording], mode: Mode, by: str, expire_days: float | None = None
    ) -> Entry:
        if expire_days is not None and not 0 < expire_days <= MAX_EXPIRE_DAYS:
            raise SamevoiceError("bad_request", f"expire_days must be above 0 and at most {MAX_EXPIRE_DAYS}")
        previous = self.check_may_enrol(speaker, mode)
        earlier = Record(Entry(speaker, "enrolled"))
        if previous and previous.state == "enrolled" and mode == "add":
            earlier = self.store.record(previous)
            if not earlier.recordings:
                raise SamevoiceError("needs_enrolment", f"no speech was kept for {speaker!r}, so use replace, not add")
        # A recording counts once, however often it is given, so an interrupted list can simply be run again.
        fresh = {kept: each for each in recordings if (kept := compressed(each)) not in earlier.recordings}
        if previous and earlier.recordings and not fresh:
            return previous
        count = len(earlier.recordings) + len(fresh)
        if count > MAX_RECORDINGS:
            raise SamevoiceError("too_large", f"a voice can have at most {MAX_RECORDINGS} recordings")
        hearings = admitted(self.model, [*fresh.values()], [*map(restored, earlier.recordings)])
        voiceprint = enrol_all(self.model, [hearings])[0]
        days = expire_days or self._settings.expire_days
        entry = Entry(
            checked_name(speaker),
            "enrolled",
            expires=time.time() + days * 86400 if days else earlier.entry.expires,
            recordings=count,
            speech_seconds=voiceprint.speech_seconds,
        )
        speech = [*earlier.recordings, *fresh] if self._settings.keep_audio else []
        self.store.put(Record(entry, speech, {self.model.fingerprint: voiceprint.to_bytes()}), previous)
        self.audit.write_done("enroll", speaker=entry.speaker, mode=mode, speech_seconds=entry.speech_seconds, by=by)
        return entry

    def adopt(self, record: Record, mode: Mode, by: str) -> None:
        """Take in a record that was exported from another store. An opt-out, here or there, always wins."""
        speaker = checked_name(record.entry.speaker)
        previous = self._entry(speaker) if record.entry.state == "opted_out" else self.check_may_enrol(speaker, mode)
        entry = msgspec.structs.replace(record.entry, speaker=speaker)
        groups = [checked_name(group) for group in record.groups]
        self.store.put(msgspec.structs.replace(record, entry=entry, groups=groups), previous)
        self.audit.write_done("import", speaker=speaker, state=entry.state, groups=groups, by=by)

    def delete(self, speaker: str, by: str) -> None:
        entry = self._entry(speaker)
        if entry is None or entry.state == "opted_out":  # deleting must not lift an opt-out
            raise absence("opted_out" if entry else "not_enrolled", speaker)
        self.store.remove(entry)
        self._erased("delete", entry.speaker, by)

    def opt_out(self, speaker: str, by: str) -> None:
        entry = Entry(checked_name(speaker), "opted_out")
        self.store.put(Record(entry), self._entry(speaker))
        self._erased("opt_out", entry.speaker, by)

    def opt_in(self, speaker: str, by: str) -> None:
        entry = self._entry(speaker)
        if entry is None or entry.state != "opted_out":
            raise SamevoiceError("bad_request", f"{speaker!r} has not opted out")
        self.store.remove(entry)
        self.audit.write_done("opt_in", speaker=entry.speaker, by=by)

    def erase_expired(self) -> None:
        """For a moment only, and not at all if the store refuses. What is left is unusable, and goes next time."""
        deadline = time.monotonic() + _ERASING_SECONDS
        try:
            while speakers := self.store.erase_expired(_ERASED_AT_ONCE):
                for speaker in speakers:
                    self._erased("expire", speaker, "samevoice")
                if time.monotonic() >= deadline:
                    break
        except SamevoiceError as error:
            log.error("cannot erase expired voices for now: %s", error)

    def _erased(self, action: str, speaker: str, by: str) -> None:
        self._voice.cache_clear()
        self.audit.write_done(action, speaker=speaker, by=by)

    def _entry(self, speaker: str) -> Entry | None:
        speaker = checked_name(speaker)
        return self.store.entries_of([speaker]).get(speaker)

    def _prepare(self, group: Group) -> None:
        if self._prepare_tables:
            prepare(group, self.model)

    def _prepare_peers(self, peers: Group) -> None:
        if len(peers) > FEW_PEERS:  # fewer are never scored
            self._prepare(peers)
