"""Trials: a claimed voice against what has been heard, to a verdict."""

from collections.abc import Sequence
from typing import NamedTuple

from samevoice.scoring.assessment import MIN_SPEECH_SECONDS, Assessed, Case, Finding_co, Inquiry, assess_cases
from samevoice.scoring.decision import Verdict, decided
from samevoice.scoring.group import NOBODY, Group
from samevoice.scoring.hearing import Hearing
from samevoice.scoring.voice import Voice


class Trial(NamedTuple):
    hearing: Hearing
    voice: Voice | None
    false_accept_rate: float
    final: bool
    reason: str = "no_claim"  # why there is no voice, if there is none
    peers: Group = NOBODY

    def inquiries(self) -> list[Inquiry]:
        """None, if there is nothing to score yet."""
        if self.voice is None or self.hearing.speech_seconds < MIN_SPEECH_SECONDS:
            return []
        system = next(name for name in self.hearing.systems if name in self.voice.prints)
        return [
            Inquiry(self.hearing, system, self.voice.prints[system], self.peers, self.false_accept_rate, self.final)
        ]

    def outcome(self, assessed: Assessed) -> Verdict:
        hearing = self.hearing
        if not (assessed and self.voice):
            return undecided(hearing, "too_little_speech" if self.voice else self.reason)
        [(inquiry, assessment)] = assessed
        llr, threshold = round(float(assessment.llrs[0]), 4), round(float(assessment.thresholds[0]), 4)
        decision, reason = decided(llr, threshold, final=self.final), "inconclusive"
        if hearing.speaker_changes:
            decision, reason = "undecided", "speaker_changed"
        elif decision == "accept" and hearing.replays(self.voice.signature):
            decision, reason = "undecided", "replay"
        return Verdict(
            decision=decision,
            reason=reason if decision == "undecided" else None,
            llr=llr,
            threshold=threshold,
            false_accept_rate=self.false_accept_rate,
            calibration=assessment.calibration,
            scorers=assessment.scorers,
            speech_seconds=hearing.speech_seconds,
            band=hearing.model.systems[inquiry.system].settings.band,
            channel=hearing.channel,
            model=hearing.model.fingerprint,
        )


def undecided(hearing: Hearing, reason: str) -> Verdict:
    return Verdict(
        decision="undecided",
        reason=reason,
        speech_seconds=hearing.speech_seconds,
        band=hearing.band,
        channel=hearing.channel,
        model=hearing.model.fingerprint,
    )


def judge(cases: Sequence[Case[Finding_co]]) -> list[Finding_co]:
    """Each trial's verdict, or each search's match. They share the work, but none affects another's score."""
    return [case.outcome(assessed) for case, assessed in zip(cases, assess_cases(cases), strict=True)]
