"""From streams' running sums to normalised scores."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.evidence import Evidence, Snapshot, advance
from samevoice.scoring.frame_domain import CompensatedFrames
from samevoice.scoring.labels import CHANNELS, Channel
from samevoice.scoring.likelihood import log_likelihood_ratios
from samevoice.scoring.normalisation import spread, standardised
from samevoice.scoring.panel import Panel
from samevoice.scoring.posterior import Posterior
from samevoice.scoring.projection import Projection
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.system import System


class Question(NamedTuple):
    """How well does each voice of `panel` explain `evidence`, which came through `channel`?"""

    evidence: Evidence
    channel: Channel
    panel: Panel
    final: bool = True  # whether the reverse score must rest on all the speech


class Answer(NamedTuple):
    values: Floats  # (voices,)
    strangeness: float  # of the test


def scores(questions: Sequence[Question], idle: Collection[Evidence] = ()) -> list[Answer]:
    """`idle` streams are asked nothing, but take in their frames too."""
    needs: dict[Evidence, set[Projection]] = {evidence: set() for evidence in idle}
    for evidence, channel, panel, _ in questions:
        system, space = evidence.system, evidence.system.space(channel)
        needs.setdefault(evidence, set()).add(space)
        if system.settings.scoring != "frames":
            needs[evidence].add(panel.table(space))
        if system.cohorts:
            needs[evidence].add(system.cohorts[panel.channel].table(space))
    advance(needs)

    test = lru_cache(1)(_Test)  # a stream's questions come together, and what it keeps is large
    answers = [test(evidence, channel).answer(panel) for evidence, channel, panel, _ in questions]
    symmetric = [number for number, question in enumerate(questions) if question.evidence.system.settings.symmetric]
    for number, reverse in zip(symmetric, _reverse_scores([questions[n] for n in symmetric]), strict=True):
        answers[number].values[:] += reverse
    return answers


class _Test:
    """What all the questions about one stream have in common."""

    def __init__(self, evidence: Evidence, channel: Channel) -> None:
        self._evidence, self._system, self._channel = evidence, evidence.system, CHANNELS.index(channel)
        self._space = evidence.system.space(channel)
        self._posterior = Posterior.of(evidence.sums[self._space])
        self._count = evidence.totals.counts.sum()
        self._strangeness = float(self._posterior.strangeness[0])
        self._t_norms: dict[Channel, Floats] = {}
        self._frames = None
        if self._system.settings.scoring == "frames":
            offsets = self._space.by_first.combine(self._posterior.mean)[0]
            self._frames = CompensatedFrames(np.concatenate(evidence.frames), self._system.factors.ubm, offsets)

    def answer(self, panel: Panel) -> Answer:
        return Answer(self._normalised(panel), self._strangeness)

    def _normalised(self, panel: Panel) -> Floats:
        if not self._system.cohorts:
            return self._z_normed(panel)
        if panel.channel not in self._t_norms:
            self._t_norms[panel.channel] = spread(self._z_normed(self._system.cohorts[panel.channel]))
        return standardised(self._z_normed(panel), self._t_norms[panel.channel])

    def _z_normed(self, panel: Panel) -> Floats:
        if self._frames:
            return self._frames.scores(panel.offsets)
        sums = self._evidence.sums[panel.table(self._space)]
        ratios = log_likelihood_ratios(self._posterior, sums, self._system.settings.form)[0]
        return standardised(ratios / self._count, panel.z_norm[:, self._channel])


def _reverse_scores(questions: Sequence[Question]) -> list[Floats]:
    """The enrolments' speech against a voice made from the test."""
    snapshots = [
        evidence.take_snapshot() if final or not evidence.snapshot else evidence.snapshot
        for evidence, _, _, final in questions
    ]
    missing: dict[System, dict[tuple[int, Channel], Snapshot]] = defaultdict(dict)
    for (evidence, channel, _, _), snapshot in zip(questions, snapshots, strict=True):
        if channel not in snapshot.voices:
            missing[evidence.system][id(snapshot), channel] = snapshot
    for system, wanted in missing.items():
        channels = [channel for _, channel in wanted]
        voices = system.voices(Statistics.stack([each.totals for each in wanted.values()]), [1] * len(wanted), channels)
        for snapshot, channel, voice in zip(wanted.values(), channels, voices, strict=True):
            snapshot.voices[channel] = voice

    answers = []
    for (evidence, channel, panel, _), snapshot in zip(questions, snapshots, strict=True):
        if (channel, panel) not in snapshot.scores:
            assert panel.t_norm is not None
            z_normed = evidence.system.z_scores(snapshot.voices[channel], panel)[:, 0]
            snapshot.scores[channel, panel] = standardised(z_normed, panel.t_norm[:, CHANNELS.index(channel)])
        answers.append(snapshot.scores[channel, panel])
    return answers
