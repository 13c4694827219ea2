"""From streams' running sums to normalised scores."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.channel_space import ChannelSpace
from samevoice.scoring.evidence import Answer, Evidence, Snapshot, advance
from samevoice.scoring.frame_domain import CompensatedFrames
from samevoice.scoring.labels import CHANNELS, Channel
from samevoice.scoring.likelihood import log_likelihood_ratios
from samevoice.scoring.normalisation import spread, standardised
from samevoice.scoring.panel import Panel
from samevoice.scoring.posterior import Posterior
from samevoice.scoring.projection import Projection, Sums
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.system import System

_AT_ONCE = 8  # posteriors that stay in the processor's cache


class Question(NamedTuple):
    """How well does each voice of `panel` explain `evidence`, which came through `channel`?"""

    evidence: Evidence
    channel: Channel
    panel: Panel
    final: bool = True  # whether the reverse score must rest on all the speech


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

    tests: dict[ChannelSpace, dict[tuple[Evidence, Channel], list[Question]]] = defaultdict(lambda: defaultdict(list))
    for question in questions:
        evidence, channel, panel, _ = question
        if (channel, panel) not in evidence.answers:  # in a pause, the last answer stands
            tests[evidence.system.space(channel)][evidence, channel].append(question)
    found: dict[Evidence, dict[tuple[Channel, Panel], Answer]] = {evidence: {} for evidence in needs}
    for space, group in tests.items():
        for (evidence, channel), posterior, strangeness in _posteriors(space, list(group)):
            test = _Test(evidence, channel, posterior)
            for question in group[evidence, channel]:
                evidence.answers[channel, question.panel] = Answer(test.normalised(question.panel), strangeness)
    answers = []
    for evidence, channel, panel, _ in questions:
        answers.append(found[evidence].setdefault((channel, panel), evidence.answers[channel, panel]))
    for evidence, asked in found.items():
        evidence.answers = asked

    symmetric = [number for number, question in enumerate(questions) if question.evidence.system.settings.symmetric]
    for number, reverse in zip(symmetric, _reverse_scores([questions[n] for n in symmetric]), strict=True):
        answers[number] = answers[number]._replace(values=answers[number].values + reverse)
    return answers


def _posteriors(
    space: ChannelSpace, tests: Sequence[tuple[Evidence, Channel]]
) -> Iterator[tuple[tuple[Evidence, Channel], Posterior, float]]:
    """Each test's channel factors and strangeness."""
    for start in range(0, len(tests), _AT_ONCE):
        some = tests[start : start + _AT_ONCE]
        posteriors = Posterior.of(Sums.joined([evidence.sums[space] for evidence, _ in some]))
        for row, strangeness in enumerate(posteriors.strangeness.tolist()):
            yield some[row], posteriors.row(row), strangeness


class _Test:
    """What all the questions about one stream have in common."""

    def __init__(self, evidence: Evidence, channel: Channel, posterior: Posterior) -> None:
        self._evidence, self._system, self._channel = evidence, evidence.system, CHANNELS.index(channel)
        self._space, self._posterior = evidence.system.space(channel), posterior
        self._t_norms: dict[Channel, Floats] = {}
        self._frames = None
        if self._system.settings.scoring == "frames":
            offsets = self._space.by_first.combine(posterior.mean)[0]
            self._frames = CompensatedFrames(np.concatenate(evidence.frames), self._system.factors.ubm, offsets)

    def normalised(self, panel: Panel) -> Floats:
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
        return standardised(ratios / self._evidence.count, panel.z_norm[:, self._channel])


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
