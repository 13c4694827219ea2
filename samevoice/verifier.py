"""Enrolment, verification and identification in this process, with no daemon."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec
from numpy.typing import ArrayLike

from samevoice.daemon.requests import Mode
from samevoice.daemon.settings import Settings
from samevoice.dsp.errors import SamevoiceError
from samevoice.models import open_model
from samevoice.scoring.admission import admitted, refusal_reason
from samevoice.scoring.assessment import Case
from samevoice.scoring.decision import Verdict, check_false_accept_rate
from samevoice.scoring.hearing import Hearing, Recording, hear
from samevoice.scoring.identification import Match, Replays, Search
from samevoice.scoring.labels import Channel, Gender
from samevoice.scoring.trials import Trial, judge
from samevoice.scoring.voice import enrol_all
from samevoice.scoring.warm_up import warm_up
from samevoice.settings_file import read_settings
from samevoice.sounds import Sound, as_audio, as_samples

if TYPE_CHECKING:
    from samevoice.daemon.registry import Registry
    from samevoice.daemon.store import Entry

Finding = TypeVar("Finding", Verdict, Match)


class Verifier:
    """By default it uses the starter model and the same store as the command line and the daemon.

    A sound is a path, an `Excerpt` of a file, or `(samples, rate)`. Every refusal is a `SamevoiceError`.
    """

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        store: str | PathLike[str] | None = None,
        *,
        config: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        """`config` is the daemon's settings file. Any of its keys can be given too, such as `false_accept_rate`."""
        places = {"model": model and Path(model), "store": store and str(store)}
        self.settings = read_settings(Settings, Path(config) if config else None, **places, **settings)
        self.model = open_model(self.settings.model)
        self.user = f"uid {os.getuid()}"  # as the audit log has it

    @cached_property
    def registry(self) -> "Registry":
        """Opened on first use: `compare` needs no store."""
        from samevoice.daemon.registry import Registry

        registry = Registry(self.model, self.settings, prepare_tables=False)
        registry.erase_expired()
        return registry

    def warm_up(self) -> None:
        """Pay the first-time costs now, rather than while someone is speaking."""
        warm_up(self.model)

    def enroll(
        self,
        speaker: str,
        *sounds: Sound,
        channel: Channel | None = None,
        gender: Gender | None = None,
        mode: Mode = "new",
        expire_days: float | None = None,
    ) -> "Entry":
        """`mode` is "add" or "replace" for a name that is already enrolled."""
        recordings = [Recording(as_audio(sound), channel, gender) for sound in sounds]
        return self.registry.enrol(speaker, recordings, mode, self.user, expire_days)

    def verify(
        self, speaker: str, sound: Sound, *, channel: Channel | None = None, false_accept_rate: float | None = None
    ) -> Verdict:
        audio = as_audio(sound)
        stream = self.stream(speaker, audio.rate, channel=channel, false_accept_rate=false_accept_rate)
        return stream.finish(audio.samples)

    def stream(
        self, speaker: str, rate: int, *, channel: Channel | None = None, false_accept_rate: float | None = None
    ) -> "Listening[Verdict]":
        """Verify audio as it arrives."""
        false_accept_rate = self.settings.false_accept_rate if false_accept_rate is None else false_accept_rate
        check_false_accept_rate(false_accept_rate)
        voice = self.registry.find(speaker).voice
        trial = Trial(Hearing(self.model, rate, channel), voice, false_accept_rate, False, peers=self.registry.peers())
        audit = partial(self.registry.audit.write, "verify", speaker=speaker, by=self.user)
        return Listening(trial, trial._replace(final=True), audit)

    def identify(
        self,
        group: str,
        sound: Sound,
        *,
        channel: Channel | None = None,
        false_match_rate: float | None = None,
        watchlist: bool = False,
    ) -> Match:
        """Which member is speaking, if any. A `watchlist` names them despite a replay or a change of speaker."""
        audio = as_audio(sound)
        stream = self.search(group, audio.rate, channel=channel, false_match_rate=false_match_rate, watchlist=watchlist)
        return stream.finish(audio.samples)

    def search(
        self,
        group: str,
        rate: int,
        *,
        channel: Channel | None = None,
        false_match_rate: float | None = None,
        watchlist: bool = False,
    ) -> "Listening[Match]":
        """Identify audio as it arrives, among those who are in the group now."""
        false_match_rate = self.settings.false_match_rate if false_match_rate is None else false_match_rate
        check_false_accept_rate(false_match_rate)
        voices, peers, hearing = self.registry.group(group), self.registry.peers(), Hearing(self.model, rate, channel)
        search = Search(hearing, group, voices, false_match_rate, False, Replays(hearing), peers, watchlist)
        audit = partial(self.registry.audit.write, "identify", by=self.user)
        return Listening(search, search._replace(final=True), audit)

    def compare(self, enrolment: Sound, test: Sound, *, channel: Channel | None = None) -> Verdict:
        """Whether two recordings are of one speaker. No store and no other voice is consulted."""
        first, hearing = as_audio(enrolment), hear(self.model, Recording(as_audio(test), channel))
        trial = Trial(hearing, None, self.settings.false_accept_rate, final=True)
        try:
            trial = trial._replace(voice=enrol_all(self.model, [admitted(self.model, [Recording(first, channel)])])[0])
        except SamevoiceError as error:
            trial = trial._replace(reason=refusal_reason(error))
        return judge([trial])[0]

    def speakers(self) -> list["Entry"]:
        return self.registry.store.entries()

    def delete(self, speaker: str) -> None:
        self.registry.delete(speaker, self.user)

    def opt_out(self, speaker: str) -> None:
        """Erase the voice, and refuse to enrol this name until `opt_in`."""
        self.registry.opt_out(speaker, self.user)

    def opt_in(self, speaker: str) -> None:
        self.registry.opt_in(speaker, self.user)

    def groups(self) -> dict[str, int]:
        """Each group's size."""
        return self.registry.store.groups()

    def members(self, group: str) -> list[str]:
        return self.registry.members(group)

    def add_to_group(self, group: str, *speakers: str) -> int:
        """The first member makes the group. Returns its size, as `remove_from_group` does."""
        return self.registry.add_to_group(group, speakers, self.user)

    def remove_from_group(self, group: str, *speakers: str) -> int:
        return self.registry.remove_from_group(group, speakers, self.user)

    def delete_group(self, group: str) -> None:
        """Its members stay enrolled."""
        self.registry.delete_group(group, self.user)


class Listening(Generic[Finding]):
    """One stream of audio against a claim, which gives verdicts, or against a group, which gives matches."""

    def __init__(self, running: Case[Finding], final: Case[Finding], audit: Callable[..., None]) -> None:
        self._running: Case[Finding] = running
        self._final: Case[Finding] = final
        self._audit = audit

    @property
    def pause_seconds(self) -> float:
        """How long nobody has spoken."""
        return self._running.hearing.pause_seconds

    def push(self, samples: ArrayLike) -> Finding:
        """The answer on all the audio so far."""
        self._running.hearing.push(as_samples(samples))
        return judge([self._running])[0]

    def finish(self, samples: ArrayLike = ()) -> Finding:
        """The final answer, after any last samples."""
        self._final.hearing.push(as_samples(samples), last=True)
        finding = judge([self._final])[0]
        self._audit(**msgspec.structs.asdict(finding))
        return finding
