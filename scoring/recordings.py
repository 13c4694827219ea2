"""Stored statistics that voices are scored against: z-norm's impostors, and enrolments for the reverse score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.channel_space import ChannelSpace
from samevoice.scoring.compact import Compact
from samevoice.scoring.likelihood import Form, log_likelihood_ratios
from samevoice.scoring.posterior import Posterior
from samevoice.scoring.projection import Sums
from samevoice.scoring.shelf import Shelf
from samevoice.scoring.statistics import Batch, Statistics

_AT_ONCE = 16  # recordings, or voices, that are expanded at a time


@dataclass(eq=False)
class Recordings:
    counts: Floats  # (recordings, gaussians)
    first: Compact

    def __post_init__(self) -> None:
        self.shelf = Shelf()

    @classmethod
    def of(cls, statistics: Statistics) -> Self:
        return cls(statistics.counts, Compact.of(statistics.first))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["counts"], Compact.from_arrays(arrays, "first"))

    def arrays(self) -> Arrays:
        return {"counts": self.counts} | self.first.arrays("first")

    def tables(self, space: ChannelSpace) -> tuple[Blocks, Posterior]:
        def posterior() -> Posterior:
            parts = [space.of(Statistics(self.counts[rows], self.first[rows]).batch()) for rows in _groups(self.first)]
            return Posterior.of(Sums.joined(parts))

        blocks = self.shelf.get("blocks", Blocks, lambda: Blocks.of(self.first))
        return blocks, self.shelf.get(space.name, Posterior, posterior)

    def scores(self, voices: Compact, space: ChannelSpace, form: Form) -> Floats:
        """(recordings, voices), for each frame."""
        (blocks, posterior), ratios = self.tables(space), []
        for offsets in (voices[rows] for rows in _groups(voices)):
            overlaps = np.concatenate([space.overlaps(voice) for voice in offsets], axis=1)
            sums = Sums(self.counts @ overlaps, blocks.project(Batch.whole(offsets)).T)
            ratios.append(log_likelihood_ratios(posterior, sums, form))
        per_frame: Floats = np.concatenate(ratios, axis=1) / self.counts.sum(axis=1, keepdims=True)
        return per_frame


def _groups(rows: Compact) -> list[slice]:
    return [slice(start, start + _AT_ONCE) for start in range(0, len(rows), _AT_ONCE)]
