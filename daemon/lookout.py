"""A stream's running search of one group."""

from collections.abc import Callable

from samevoice.daemon.intent import Sought
from samevoice.dsp.arrays import Floats
from samevoice.scoring.group import NOBODY, Group
from samevoice.scoring.hearing import Hearing
from samevoice.scoring.identification import Match, Replays, Search


class Lookout:
    """A watchlist hears each new speaker apart, or the speech before would drown theirs. An earlier hit stands."""

    def __init__(self, sought: Sought, hearing: Hearing, loaded: Callable[[str], Group | None]) -> None:
        self.sought, self._loaded = sought, loaded
        self.start(hearing)
        self.match = self.search(NOBODY, None, final=False).unsure()

    def start(self, hearing: Hearing) -> None:
        self.hearing, self._apart, self._replays = hearing, False, Replays(hearing)
        self._earlier_hit: Match | None = None

    def hear(self, samples: Floats, *, last: bool) -> None:
        if self._apart:
            self.hearing.push(samples, last=last)

    def search(self, peers: Group, fault: str | None, *, final: bool) -> Search:
        sought, group = self.sought, self._loaded(self.sought.group)
        return Search(
            self.hearing,
            sought.group,
            group or NOBODY,
            sought.false_match_rate,
            final,
            self._replays,
            peers,
            sought.watchlist,
            fault or ("unknown_group" if group is None else None),
        )

    def follow(self, found: Match, new_hearing: Callable[[], Hearing]) -> Match:
        """The stream's answer, given what the latest search has `found`."""
        if not found.member and self._earlier_hit and self.holds(self._earlier_hit):
            found = self._earlier_hit
        if self.sought.watchlist and self.hearing.speaker_changes:
            self.start(new_hearing())
            self._apart, self._earlier_hit = True, found if found.member else None
        return found

    def holds(self, match: Match) -> bool:
        """Whether anyone whom it names is still in the group."""
        return match.member is None or match.member in (self._loaded(self.sought.group) or NOBODY).voices
