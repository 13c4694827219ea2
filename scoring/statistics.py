"""Baum-Welch statistics, in units of each Gaussian's standard deviation and centred on the UBM.

With posteriors g[t, c]:    counts[c] = sum_t g[t, c]        first[c] = sum_t g[t, c] (o[t] - mean[c]) / sigma[c]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from samevoice.dsp.arrays import Floats, Integers, kernel


class Increment(NamedTuple):
    """The statistics of a few frames, for the Gaussians that they touch."""

    touched: Integers  # (touched,), ascending
    counts: Floats  # (touched,)
    first: Floats  # (touched, dimensions)


@dataclass(frozen=True)
class Batch:
    """Several recordings' increments end to end. Recording r owns the entries from starts[r] to starts[r + 1]."""

    starts: Integers  # (recordings + 1,)
    touched: Integers  # (entries,)
    counts: Floats  # (entries,)
    first: Floats  # (entries, dimensions)

    @classmethod
    def of(cls, increments: Sequence[Increment]) -> Self:
        starts = np.array([*accumulate((len(each.touched) for each in increments), initial=0)])
        if len(increments) == 1:
            return cls(starts, *increments[0])
        touched, counts, first = zip(*increments, strict=True)
        return cls(starts, np.concatenate(touched), np.concatenate(counts), np.concatenate(first))

    @classmethod
    def whole(cls, first: Floats) -> Self:
        """(recordings, gaussians, dimensions) supervectors, with every Gaussian touched once."""
        size, gaussians, dimensions = first.shape
        touched, flat = np.tile(np.arange(gaussians), size), np.ascontiguousarray(first, np.float32)
        return cls(
            gaussians * np.arange(size + 1), touched, np.ones(len(touched), np.float32), flat.reshape(-1, dimensions)
        )

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owners(self) -> Integers:
        return np.arange(self.size).repeat(self.starts[1:] - self.starts[:-1])

    @cached_property
    def by_gaussian(self) -> Integers:
        """The entries' order by Gaussian. Numpy sorts 16-bit keys in linear time."""
        return self.touched.astype(np.uint16).argsort(kind="stable")


@dataclass(frozen=True)
class Statistics:
    """The statistics of one recording or, along a leading axis, of several."""

    counts: Floats  # (..., gaussians)
    first: Floats  # (..., gaussians, dimensions)

    @classmethod
    def zeros(cls, *shape: int) -> Self:
        return cls(np.zeros(shape[:-1], np.float32), np.zeros(shape, np.float32))

    @classmethod
    def stack(cls, rows: Sequence["Statistics"]) -> Self:
        return cls(np.stack([row.counts for row in rows]), np.stack([row.first for row in rows]))

    @classmethod
    def concatenate(cls, batches: Sequence["Statistics"]) -> Self:
        return cls(np.concatenate([each.counts for each in batches]), np.concatenate([each.first for each in batches]))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, index: int | slice | Integers | list[int] | None) -> "Statistics":
        return Statistics(self.counts[index], self.first[index])

    @property
    def flat(self) -> Floats:
        """`first` as supervectors: (..., gaussians * dimensions)."""
        return supervectors(self.first)

    def add(self, increment: Increment) -> None:
        _add(self.counts, self.first, *increment)

    def as_increment(self) -> Increment:
        touched = self.counts.nonzero()[0]
        return Increment(touched, self.counts[touched], self.first[touched])

    def batch(self) -> Batch:
        return Batch.of([self[row].as_increment() for row in range(len(self))])

    def pooled(self, owners: Integers, weights: Floats | float = 1.0) -> "Statistics":
        """The weighted sum of each owner's recordings, in the owners' order."""
        shares = ((np.unique(owners)[:, None] == owners) * weights).astype(np.float32)
        return Statistics(shares @ self.counts, combine(shares, self.first))

    def centred(self, offsets: Floats) -> "Statistics":
        """The statistics about means moved by `offsets` (..., gaussians, dimensions)."""
        return Statistics(self.counts, self.first - self.counts[..., None] * offsets)


@kernel
def _add(counts: Floats, first: Floats, touched: Integers, more_counts: Floats, more_first: Floats) -> None:
    for k in range(len(touched)):
        counts[touched[k]] += more_counts[k]
        row, more = first[touched[k]], more_first[k]
        for d in range(len(row)):
            row[d] += more[d]


def supervectors(offsets: Floats) -> Floats:
    """(..., gaussians, dimensions) as (..., gaussians * dimensions)."""
    return offsets.reshape(*offsets.shape[:-2], offsets.shape[-2] * offsets.shape[-1])


def combine(factors: Floats, basis: Floats) -> Floats:
    """(..., gaussians, dimensions): from (..., rank) factors and a (rank, gaussians, dimensions) basis."""
    return (factors @ supervectors(basis)).reshape(*factors.shape[:-1], *basis.shape[1:])
