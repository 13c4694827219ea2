"""A stream's running sums under one system.

Every step takes many streams at once, and reads only their new frames: a score costs the same at any age.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.features import Chain, finisher
from samevoice.scoring.change import ChangeDetector, follow
from samevoice.scoring.frame_domain import ChannelFilter
from samevoice.scoring.labels import Channel
from samevoice.scoring.panel import Panel
from samevoice.scoring.projection import Projection, Sums
from samevoice.scoring.statistics import Batch, Increment, Statistics
from samevoice.scoring.system import System

_FIRST_SNAPSHOT = 50  # frames


class Answer(NamedTuple):
    values: Floats  # (voices,): normalised scores
    strangeness: float  # of the test


@dataclass
class Snapshot:
    """The totals at one moment, and what the reverse score has made of them."""

    frames: int
    totals: Statistics
    voices: dict[Channel, Panel] = field(default_factory=dict)
    scores: dict[tuple[Channel, Panel], Floats] = field(default_factory=dict)


class Evidence:
    def __init__(self, system: System, channel: Channel, changes: ChangeDetector | None = None) -> None:
        """The `channel` matters only to a system that filters its features."""
        settings, ubm = system.settings, system.factors.ubm
        self.system, self.changes = system, changes
        self.totals = Statistics.zeros(*ubm.means.shape)
        self.sums: dict[Projection, Sums] = {}  # of the totals, for the projections that the last score needed
        self.answers: dict[tuple[Channel, Panel], Answer] = {}  # the last score's, until there is more speech
        self.unaligned: list[Floats] = []
        self.frames: list[Floats] = []  # kept only for scoring frame by frame
        self.snapshot: Snapshot | None = None
        self._frames = 0
        self._stages = finisher(system.transform, settings.equalise_seconds)
        if settings.scoring == "features":
            filtering = ChannelFilter(ubm, system.factors.channel_space(channel), settings.frame_weight)
            self._stages = Chain([self._stages, filtering])

    @property
    def count(self) -> float:
        """The sum of the counts."""
        return self._frames * self.system.settings.frame_weight

    def push(self, frames: Floats) -> None:
        frames = self._stages.push(frames)
        if self.system.settings.scoring == "frames":
            self.frames.append(frames)
        # The reverse score is not a running sum, so it is refreshed only each time that the speech doubles.
        doubled = _FIRST_SNAPSHOT * 2 ** ((self._frames + len(frames)) // _FIRST_SNAPSHOT).bit_length() // 2
        if self.system.settings.symmetric and self._frames < doubled <= self._frames + len(frames):
            frames, earlier = frames[doubled - self._frames :], frames[: doubled - self._frames]
            self._queue(earlier)
            self.take_snapshot()
        self._queue(frames)

    def take_snapshot(self) -> Snapshot:
        if self.snapshot is None or self.snapshot.frames != self._frames:
            settle([self])
            self.snapshot = Snapshot(self._frames, Statistics(self.totals.counts.copy(), self.totals.first.copy()))
        return self.snapshot

    def _queue(self, frames: Floats) -> None:
        if len(frames):
            self.unaligned.append(frames)
            self.answers = {}
            self._frames += len(frames)


def settle(streams: Collection[Evidence]) -> None:
    """Turn the frames that wait into statistics now, rather than at the next score."""
    advance({evidence: list(evidence.sums) for evidence in streams})


def advance(needs: Mapping[Evidence, Collection[Projection]]) -> None:
    """Take in each stream's new frames, and bring its sums up to date for just the projections that it needs."""
    increments = _aligned(needs)
    work: dict[Projection, list[tuple[Evidence, Increment]]] = defaultdict(list)
    for evidence, projections in needs.items():
        evidence.sums = {each: evidence.sums[each] for each in projections if each in evidence.sums}
        everything = evidence.totals.as_increment() if len(evidence.sums) < len(projections) else None
        for projection in projections:
            if everything and projection not in evidence.sums:  # a new claim: the speech already heard counts
                work[projection].append((evidence, everything))
            elif evidence in increments:
                work[projection].append((evidence, increments[evidence]))
    batches: dict[tuple[int, ...], Batch] = {}  # most projections are needed by the same streams
    for projection, streams in work.items():
        if (key := tuple(id(increment) for _, increment in streams)) not in batches:
            batches[key] = Batch.of([increment for _, increment in streams])
        new = projection.of(batches[key])
        for row, (evidence, _) in enumerate(streams):
            if projection in evidence.sums:
                evidence.sums[projection].add(new, row)
            else:
                evidence.sums[projection] = new.row(row)


def _aligned(streams: Collection[Evidence]) -> dict[Evidence, Increment]:
    waiting: dict[System, list[Evidence]] = defaultdict(list)
    for evidence in streams:
        if evidence.unaligned:
            waiting[evidence.system].append(evidence)
    increments = {}
    for system, group in waiting.items():
        runs = [each.unaligned[0] if len(each.unaligned) == 1 else np.concatenate(each.unaligned) for each in group]
        ubm, blocks = system.factors.ubm, []
        for evidence, run, alignment in zip(group, runs, ubm.align_runs(runs), strict=True):
            increments[evidence] = ubm.increment(run, alignment, system.settings.frame_weight)
            evidence.totals.add(increments[evidence])
            evidence.unaligned.clear()
            if evidence.changes:
                blocks += [(evidence.changes, block) for block in evidence.changes.blocks(run, alignment)]
        follow(system, blocks)
    return increments
