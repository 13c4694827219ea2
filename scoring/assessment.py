"""Calibrated scores of heard speech against panels of voices: what claims and watchlists have in common."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.calibration import FEW_PEERS, Calibration, Scores, peer_level
from samevoice.scoring.decision import Kind, Scorer
from samevoice.scoring.embeddings import likeness
from samevoice.scoring.evidence import Answer
from samevoice.scoring.group import Group
from samevoice.scoring.hearing import Hearing
from samevoice.scoring.model import channel_pair
from samevoice.scoring.panel import Panel
from samevoice.scoring.scores import Question, scores

MIN_SPEECH_SECONDS = 0.8


class Inquiry(NamedTuple):
    hearing: Hearing
    system: str
    panel: Panel
    peers: Group
    false_accept_rate: float  # for each voice
    final: bool


class Assessment(NamedTuple):
    llrs: Floats  # (voices,)
    thresholds: Floats
    calibration: Kind
    scorers: tuple[Scorer, ...]


Assessed = Sequence[tuple[Inquiry, Assessment]]
Finding_co = TypeVar("Finding_co", covariant=True)


class Case(Protocol[Finding_co]):
    """Something to find out about a stream: a claim's trial, or the search of a group."""

    @property
    def hearing(self) -> Hearing: ...

    def inquiries(self) -> list[Inquiry]: ...

    def outcome(self, assessed: Assessed) -> Finding_co: ...


class Circumstances(NamedTuple):
    """One test's answer for one panel, with all else that calibration asks about."""

    answer: Answer
    panel: Panel
    test_seconds: float
    peer_level: float
    peers: int


def assess_cases(cases: Sequence[Case[object]]) -> list[Assessed]:
    """What each case needs for its outcome. All the cases about one stream belong in one call."""
    asked = [case.inquiries() for case in cases]
    assessments = iter(assess([each for inquiries in asked for each in inquiries], [case.hearing for case in cases]))
    return [[(inquiry, next(assessments)) for inquiry in inquiries] for inquiries in asked]


def assess(inquiries: Sequence[Inquiry], hearings: Sequence[Hearing]) -> list[Assessment]:
    """`hearings` are all the streams with new speech, asked about or not.

    A stream keeps running sums only for what was last asked of it, so ask all of that in one call.
    """
    hearings = list(dict.fromkeys(hearings))
    asked = [_questions(inquiry) for inquiry in inquiries]
    questions = list(dict.fromkeys(question for each in asked for question in each))
    answers = dict(zip(questions, scores(questions, [e for each in hearings for e in each.all_evidence]), strict=True))
    for hearing in hearings:
        hearing.review()

    levels: dict[object, tuple[float, int]] = {}
    batches: dict[tuple[int, float, bool], list[tuple[int, Circumstances]]] = defaultdict(list)
    used: dict[int, tuple[Calibration, tuple[Scorer, ...]]] = {}
    for number, (inquiry, (own, *of_peers)) in enumerate(zip(inquiries, asked, strict=True)):
        opinions = _Opinions(inquiry, channel_pair(inquiry.panel.channel, own.channel))
        if (key := (*of_peers, opinions.key)) not in levels:
            values = np.concatenate([np.empty(0), *(opinions.of(each, answers[each]).values for each in of_peers)])
            levels[key] = peer_level(values), len(values)
        calibration = opinions.calibration
        used[id(calibration)] = calibration, opinions.scorers
        found = Circumstances(opinions.of(own, answers[own]), own.panel, inquiry.hearing.speech_seconds, *levels[key])
        batches[id(calibration), inquiry.false_accept_rate, inquiry.final].append((number, found))

    assessments = {}
    for (which, false_accept_rate, final), batch in batches.items():
        calibration, scorers = used[which]
        llrs, thresholds = calibration.apply(in_context([found for _, found in batch]), false_accept_rate, final=final)
        edges = pairwise(accumulate((len(found.panel) for _, found in batch), initial=0))
        for (number, _), (start, stop) in zip(batch, edges, strict=True):
            assessments[number] = Assessment(llrs[start:stop], thresholds[start:stop], calibration.kind, scorers)
    return [assessments[number] for number in range(len(inquiries))]


def _questions(inquiry: Inquiry) -> list[Question]:
    """About its own panel, and then about the peers."""
    evidence = inquiry.hearing.evidence(inquiry.system)
    channel = evidence.system.nearest(inquiry.hearing.channel)
    peers = inquiry.peers.panels(inquiry.system) if len(inquiry.peers) > FEW_PEERS else []
    return [Question(evidence, channel, panel, inquiry.final) for panel in (inquiry.panel, *(p for _, p in peers))]


class _Opinions:
    """The scorers that have something to say about an inquiry now, and the calibration for just those."""

    def __init__(self, inquiry: Inquiry, pair: str) -> None:
        entry, consultation = inquiry.hearing.model.manifest.systems[inquiry.system], inquiry.hearing.consultation
        self._point, self._fusion = None, entry.fusion
        if consultation and entry.fusion and pair in entry.fusion.calibrations and inquiry.panel.embeddings is not None:
            self._point = consultation.opinion(inquiry.system, inquiry.panel.embeddings, final=inquiry.final)
        self.key = None if self._point is None else self._point.tobytes()
        self.scorers: tuple[Scorer, ...] = ("jfa", "network") if self.key else ("jfa",)
        self.calibration = (entry.fusion if entry.fusion and self.key else entry).calibrations[pair]

    def of(self, question: Question, jfa: Answer) -> Answer:
        if self._point is None:
            return jfa
        assert self._fusion and question.panel.embeddings is not None
        return Answer(self._fusion.fused(jfa.values, likeness(self._point, question.panel.embeddings)), jfa.strangeness)


def in_context(found: Sequence[Circumstances]) -> Scores:
    """An entry for each voice of each panel."""
    of_tests = [(each.test_seconds, each.answer.strangeness, each.peer_level, each.peers) for each in found]
    seconds, strangeness, levels, peers = np.repeat(of_tests, [len(each.panel) for each in found], axis=0).T
    enrolments = [each.panel.strangeness for each in found if each.panel.strangeness is not None]
    return Scores(
        np.concatenate([each.answer.values for each in found]),
        np.column_stack((seconds, np.concatenate([each.panel.speech_seconds for each in found]))),
        np.column_stack((strangeness, np.concatenate(enrolments))),
        levels,
        peers,
    )
