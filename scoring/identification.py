"""Identification: which member of a group is speaking, if any. Its answers share no word with a claim's."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from samevoice.dsp.replay import ReplayMatcher
from samevoice.scoring.assessment import MIN_SPEECH_SECONDS, Assessed, Inquiry
from samevoice.scoring.decision import Kind, Scorer, decided
from samevoice.scoring.group import NOBODY, Group
from samevoice.scoring.hearing import Hearing
from samevoice.scoring.model import Model
from samevoice.scoring.panel import Panel
from samevoice.scoring.voice import Voice

Outcome = Literal["someone", "nobody", "unsure"]

_CLEAR_LEAD = 2.3  # in llr: ten to one


class Match(msgspec.Struct, frozen=True, kw_only=True):
    group: str
    watchlist: bool
    outcome: Outcome
    member: str | None = None  # only if the outcome is "someone"
    reason: str | None = None  # why it is unsure
    llr: float | None = None  # of the member who did best
    threshold: float | None = None  # from which that member matches
    false_match_rate: float  # the share of outsiders who match anyone in the group
    calibration: Kind | None = None
    scorers: tuple[Scorer, ...] = ()
    voices: int  # in the group, and usable under this model
    speech_seconds: float
    model: str


class Replays:
    """One stretch of speech against the enrolments of those whom it has matched, apart from any claim's."""

    def __init__(self, hearing: Hearing) -> None:
        self._trace = hearing.trace
        self._matchers: dict[Voice, ReplayMatcher] = {}

    def of(self, voice: Voice) -> bool:
        if voice not in self._matchers:
            self._matchers[voice] = ReplayMatcher(self._trace, voice.signature)
        return self._matchers[voice].is_replay()


class Search(NamedTuple):
    """A name may grant something, so doubt withholds it. A `watchlist` only raises an alarm, so doubt does not."""

    hearing: Hearing
    name: str
    group: Group
    false_match_rate: float
    final: bool
    replays: Replays
    peers: Group = NOBODY
    watchlist: bool = False
    fault: str | None = None  # why there can be no answer

    def inquiries(self) -> list[Inquiry]:
        """An outsider has a chance against every voice, so the voices share the rate."""
        if self.fault or self.hearing.speech_seconds < MIN_SPEECH_SECONDS:
            return []
        return [
            Inquiry(self.hearing, system, panel, self.peers, self.false_match_rate / len(self.group), self.final)
            for system, _, panel in _panels(self.group, self.hearing.systems)
        ]

    def outcome(self, assessed: Assessed) -> Match:
        if not assessed:
            return self.unsure()
        names = [name for _, names, _ in _panels(self.group, self.hearing.systems) for name in names]
        llrs = np.concatenate([each.llrs for _, each in assessed])
        thresholds = np.concatenate([each.thresholds for _, each in assessed])
        sources = [each for _, each in assessed for _ in range(len(each.llrs))]
        passing = llrs >= thresholds
        best = int(np.where(passing | ~passing.any(), llrs, -np.inf).argmax())

        outcome: Outcome
        reason: str | None
        if self.hearing.speaker_changes and not self.watchlist:
            outcome, reason = "unsure", "speaker_changed"
        elif not passing[best]:
            # The best of many llrs is high by chance. Their mean likelihood ratio is that of the group as a whole.
            anyone = float(np.logaddexp.reduce(llrs) - np.log(len(llrs)))
            absent = decided(anyone, np.inf, final=self.final) == "reject"
            outcome, reason = ("nobody", None) if absent else ("unsure", "inconclusive")
        elif self.watchlist:
            outcome, reason = "someone", None
        elif self.replays.of(self.group.voices[names[best]]):
            outcome, reason = "unsure", "replay"
        elif np.count_nonzero(llrs[passing] > llrs[best] - _CLEAR_LEAD) > 1:
            outcome, reason = "unsure", "ambiguous"
        else:
            outcome, reason = "someone", None
        return msgspec.structs.replace(
            self.unsure(),
            outcome=outcome,
            member=names[best] if outcome == "someone" else None,
            reason=reason,
            llr=round(float(llrs[best]), 4),
            threshold=round(float(thresholds[best]), 4),
            calibration=sources[best].calibration,
            scorers=sources[best].scorers,
        )

    def unsure(self) -> Match:
        """The answer without a score."""
        return Match(
            group=self.name,
            watchlist=self.watchlist,
            outcome="unsure",
            reason=self.fault or ("too_little_speech" if self.group else "needs_enrolment"),
            false_match_rate=self.false_match_rate,
            voices=len(self.group),
            speech_seconds=self.hearing.speech_seconds,
            model=self.hearing.model.fingerprint,
        )


def prepare(group: Group, model: Model) -> None:
    """Derive now every table that a search of this group may need, which for a large one takes seconds."""
    for systems in model.preferred.values():
        for name, members, panel in _panels(group, systems):
            system = model.systems[name]
            for channel in system.settings.channels:
                panel.table(system.space(channel))
            if system.settings.symmetric:
                system.z_scores(group.voices[members[0]].prints[name], panel)


def _panels(group: Group, systems: Sequence[str]) -> Iterator[tuple[str, list[str], Panel]]:
    """Each voice once, under the first of the `systems` that it has."""
    for rank, system in enumerate(systems):
        for names, panel in group.panels(system, *systems[:rank]):
            yield system, names, panel
