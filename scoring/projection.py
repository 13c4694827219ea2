"""Linear maps of statistics. Everything that a score needs is one, so a stream can keep running sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.count_table import CountTable
from samevoice.scoring.statistics import Batch


class Sums(NamedTuple):
    of_counts: Floats  # (recordings, count columns)
    of_first: Floats  # (recordings, first columns)

    @staticmethod
    def joined(parts: Sequence["Sums"]) -> "Sums":
        return Sums(*map(np.concatenate, zip(*parts, strict=True)))

    def row(self, row: int) -> "Sums":
        return Sums(self.of_counts[row : row + 1].copy(), self.of_first[row : row + 1].copy())

    def add(self, other: "Sums", row: int = 0) -> None:
        np.add(self.of_counts, other.of_counts[row], out=self.of_counts)
        np.add(self.of_first, other.of_first[row], out=self.of_first)


class Projection:
    def __init__(self, by_count: CountTable, by_first: Blocks) -> None:
        self.by_count, self.by_first = by_count, by_first

    def of(self, batch: Batch) -> Sums:
        return Sums(self.by_count.product(batch), self.by_first.project(batch))
