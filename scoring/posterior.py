"""The posterior of the standard normal factors of a low-rank basis T: eigenvoices or eigenchannels."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, Integers, aligned_zeros, kernel
from samevoice.dsp.lanes import LANES, every, load, store, tiles_for
from samevoice.scoring.projection import Sums


@cache
def _triangle(rank: int) -> tuple[Integers, Integers]:
    """Where a symmetric matrix's packed entries stand in its flat form, and the reverse."""
    rows, columns = np.tril_indices(rank)
    places = np.empty((rank, rank), np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows * rank + columns, places


def pack(symmetric: Floats) -> Floats:
    rank = symmetric.shape[-1]
    return symmetric.reshape(*symmetric.shape[:-2], rank * rank).take(_triangle(rank)[0], axis=-1)


def unpack(packed: Floats, rank: int) -> Floats:
    return packed.take(_triangle(rank)[1], axis=-1)


@kernel
def _factorise(packed: Floats, root: Floats) -> None:
    """Cholesky's upper R, with R'R = I + the packed matrix. What is left below the diagonal means nothing."""
    rank, width = root.shape
    for i in range(rank):
        for j in range(i + 1):
            root[j, i] = packed[i * (i + 1) // 2 + j] + (i == j)
    for i in range(rank):
        for left in range(i - i % LANES, width, LANES):
            rest = load(root, i * width + left)
            for k in range(i):
                rest = rest - every(root[k, i]) * load(root, k * width + left)
            store(root, i * width + left, rest)
        scale = every(1 / np.sqrt(root[i, i]))
        for left in range(i - i % LANES, width, LANES):
            store(root, i * width + left, scale * load(root, i * width + left))


@kernel
def _solve(packed: Floats, linear: Floats, inverse_roots: Floats, whitened: Floats, means: Floats) -> None:
    _, rank, width = inverse_roots.shape
    for recording in range(len(packed)):
        root, inverse = np.zeros((rank, width), np.float32), inverse_roots[recording]
        _factorise(packed[recording], root)
        for i in range(rank - 1, -1, -1):
            inverse[i, i] = 1
            for left in range(i - i % LANES, width, LANES):
                rest = load(inverse, i * width + left)
                for k in range(i + 1, min(rank, left + LANES)):
                    rest = rest - every(root[i, k]) * load(inverse, k * width + left)
                store(inverse, i * width + left, every(1 / root[i, i]) * rest)
        own = whitened[recording]
        for i in range(rank):
            row, weight = inverse[i], linear[recording, i]
            for j in range(width):
                own[j] += weight * row[j]
        for i in range(rank):
            row, mean = inverse[i], np.float32(0)
            for j in range(width):
                mean += row[j] * own[j]
            means[recording, i] = mean


@dataclass(frozen=True)
class Posterior:
    """With precision L = I + sum_c N[c] T_c' T_c and a = T' f, the factors are normal: mean L^-1 a, covariance L^-1.

    W is lower triangular, with W'W = L^-1. The width is the rank padded with zeros to whole tiles.
    """

    transposed_whitener: Floats  # (recordings, rank, width): W'
    whitened: Floats  # (recordings, width): W a
    mean: Floats  # (recordings, rank)

    @classmethod
    def of(cls, sums: Sums) -> Self:
        """From L - I, packed, and a."""
        count, rank = sums.of_first.shape
        width = tiles_for(rank) * LANES
        parts = aligned_zeros((count, rank, width), np.float32), np.zeros((count, width), np.float32)
        posterior = cls(*parts, np.empty((count, rank), np.float32))
        packed, linear = (np.ascontiguousarray(each, np.float32) for each in sums)
        _solve(packed, linear, *parts, posterior.mean)
        return posterior

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)

    def arrays(self) -> Arrays:
        return dict(vars(self))

    def row(self, row: int) -> "Posterior":
        return Posterior(self.transposed_whitener[row, None], self.whitened[row, None], self.mean[row, None])

    @property
    def whitener(self) -> Floats:
        """(recordings, rank, rank)."""
        return self.transposed_whitener[..., : self.mean.shape[1]].transpose(0, 2, 1)

    @property
    def strangeness(self) -> Floats:
        """(recordings,): the log of the factors' mean square. Audio unlike the training data needs large factors."""
        strangeness: Floats = np.log(np.vecdot(self.mean, self.mean) / max(1, self.mean.shape[1]) + 1e-3)
        return strangeness
