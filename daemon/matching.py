"""Groups in the engine: which streams are searched against which, and the `match` events that follow."""

import logging
from collections.abc import Callable, Sequence

import msgspec

from samevoice.daemon.intent import Sought
from samevoice.daemon.lookout import Lookout
from samevoice.daemon.messages import Update
from samevoice.daemon.stream import Stream
from samevoice.daemon.voices import Voices
from samevoice.scoring.assessment import assess_cases
from samevoice.scoring.decision import Verdict
from samevoice.scoring.identification import Match

log = logging.getLogger(__name__)


def judge_streams(looks: Sequence[tuple[Stream, bool]]) -> list[tuple[Verdict, list[Match]]]:
    """For each stream, and whether this look is final: its verdict, and a match for each of its lookouts."""
    trials = [stream.trial(final=final) for stream, final in looks]
    searches = [
        [lookout.search(stream.peers, stream.fault, final=final) for lookout in stream.lookouts.values()]
        for stream, final in looks
    ]
    assessed = iter(assess_cases([*trials, *(search for each in searches for search in each)]))
    verdicts = [trial.outcome(next(assessed)) for trial in trials]
    matches = [[search.outcome(next(assessed)) for search in each] for each in searches]
    return list(zip(verdicts, matches, strict=True))


class Matching:
    def __init__(self, voices: Voices, report: Callable[[Update], None]) -> None:
        self._voices, self._report = voices, report

    async def preload(self, sought: Sought | None) -> None:
        """If the group is missing, it may yet be made."""
        if sought and (error := await self._voices.load_group(sought.group)):
            log.warning("%s; nobody can match it for now", error)

    def post(self, stream: Stream, key: str, sought: Sought | None) -> None:
        """Replace one of a stream's lookouts. The old one's answer is withdrawn."""
        if old := stream.lookouts.get(key):
            if old.sought == sought:
                return
            self._conclude(stream, old, old.search(stream.peers, "group_changed", final=False).unsure())
            del stream.lookouts[key]
        if sought:
            stream.lookouts[key] = Lookout(sought, stream.hearing, self._voices.registry.loaded_group)

    def follow(self, stream: Stream, matches: Sequence[Match], *, final: bool = False) -> None:
        for lookout, found in zip(stream.lookouts.values(), matches, strict=True):
            self._conclude(stream, lookout, lookout.follow(found, stream.new_hearing), final=final)

    def withdraw(self, stream: Stream, reason: str | None = None, *, final: bool = False) -> None:
        for lookout in stream.lookouts.values():
            blank = lookout.search(stream.peers, reason or stream.fault, final=final).unsure()
            self._conclude(stream, lookout, blank, final=final)

    def _conclude(self, stream: Stream, lookout: Lookout, match: Match, *, final: bool = False) -> None:
        changed = (match.outcome, match.member) != (lookout.match.outcome, lookout.match.member)
        lookout.match = match
        if changed or final:
            stream.seq += 1
            fields = stream.position() | msgspec.structs.asdict(match) | {"final": final}
            self._report(Update(stream.name, stream.state(), "match", fields))
