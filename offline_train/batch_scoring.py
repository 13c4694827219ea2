"""Scoring lists of trials. Each file is heard once, however many voices it is tried against."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.listener import NARROW_RATE
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.trial_lists import TrialList
from samevoice.offline_train.workers import Workers, batched
from samevoice.scoring.admission import admitted, refusal_reason
from samevoice.scoring.decision import Verdict
from samevoice.scoring.group import PEERS, Group, draw
from samevoice.scoring.hearing import Hearing, hear
from samevoice.scoring.model import Model
from samevoice.scoring.trials import Trial, judge, undecided
from samevoice.scoring.voice import Voice, enrol_all

log = logging.getLogger(__name__)

_BATCH = 24


@dataclass(frozen=True)
class _Enrolled:
    voice: Voice | None = None
    reason: str = "not_enrolled"  # why there is no voice
    channel: str = ""
    gender: str = ""


def score_trials(
    model: Model, trials: TrialList, false_accept_rate: float, workers: Workers, *, alone: bool = False
) -> list[dict[str, object]]:
    """A row of results for each trial, in order. Unless `alone`, the enrolled voices are each other's peers."""
    claims = {clip.speaker for clip in trials.tests}
    speakers: dict[str, list[Clip]] = defaultdict(list)
    for clip in trials.enrolments:
        if clip.speaker in claims or not alone:
            speakers[clip.speaker].append(clip)
    voices = dict.fromkeys(claims, _Enrolled())
    for batch in workers.map("Enrolling", partial(_enrolled, model), batched([*speakers.values()], _BATCH)):
        voices |= batch

    enrolled = {unicodedata.normalize("NFC", name): each.voice for name, each in voices.items() if each.voice}
    peers = Group({name: enrolled[name] for name in sorted(enrolled, key=draw)[: 0 if alone else PEERS]})

    tests: dict[object, list[tuple[int, Clip]]] = defaultdict(list)
    for number, clip in enumerate(trials.tests):
        tests[clip.excerpt, clip.channel].append((number, clip))
    verdicts: dict[int, Verdict] = {}
    work = partial(_judged, model, voices, peers, false_accept_rate)
    for judged in workers.map("Scoring", work, batched([*tests.values()], _BATCH)):
        verdicts |= judged
    labelled = enumerate(zip(trials.tests, trials.labels, strict=True))
    return [_row(clip, label, voices[clip.speaker], verdicts[number]) for number, (clip, label) in labelled]


def _row(clip: Clip, label: str | None, enrolled: _Enrolled, verdict: Verdict) -> dict[str, object]:
    results = ("llr", "decision", "reason", "threshold", "speech_seconds", "band", "channel", "calibration")
    return (
        {"speaker": clip.speaker, "path": clip.name}
        | {column: getattr(verdict, column) for column in results}
        | {"scorers": "+".join(verdict.scorers)}
        | {"enrolment_channel": enrolled.channel, "gender": enrolled.gender, "label": label}
        | {"side": clip.excerpt.side, "start": clip.excerpt.start or None, "end": clip.excerpt.end}
    )


def _enrolled(model: Model, speakers: Sequence[list[Clip]]) -> dict[str, _Enrolled]:
    heard, enrolled = {}, {}
    for clips in speakers:
        try:
            heard[clips[0].speaker] = admitted(model, [clip.read() for clip in clips])
        except SamevoiceError as error:
            log.warning("Did not enrol %r: %s", clips[0].speaker, error)
            enrolled[clips[0].speaker] = _Enrolled(reason=refusal_reason(error))
    for (speaker, hearings), voice in zip(heard.items(), enrol_all(model, list(heard.values())), strict=True):
        longest = max(hearings, key=lambda hearing: hearing.speech_seconds)
        enrolled[speaker] = _Enrolled(voice, channel=longest.channel, gender=longest.gender)
    return enrolled


def _judged(
    model: Model,
    voices: dict[str, _Enrolled],
    peers: Group,
    false_accept_rate: float,
    tests: Sequence[list[tuple[int, Clip]]],
) -> dict[int, Verdict]:
    trials: dict[int, Trial] = {}
    unread: dict[int, Verdict] = {}
    for claims in tests:
        try:
            hearing = hear(model, claims[0][1].read())
        except SamevoiceError as error:
            log.warning("Did not score %s", error)
            unread |= dict.fromkeys(dict(claims), undecided(Hearing(model, NARROW_RATE), error.code))
            continue
        for number, clip in claims:
            enrolled = voices[clip.speaker]
            trials[number] = Trial(hearing, enrolled.voice, false_accept_rate, True, enrolled.reason, peers)
    return unread | dict(zip(trials, judge(list(trials.values())), strict=True))
