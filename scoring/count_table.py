"""A table with a row for each Gaussian, at eight bits an entry, for products with counts.

Reading it is most of the cost of a score. An entry is off by about 0.6% of its column's typical size, and a product
sums hundreds of such errors, which are independent.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, Integers, aligned_zeros, kernel
from samevoice.dsp.lanes import LANES, every, load, prefetch, store, tiles_for
from samevoice.scoring.compact import Compact
from samevoice.scoring.statistics import Batch


@kernel
def _product(
    starts: Integers, touched: Integers, counts: Floats, codes: Integers, row_scales: Floats, column_scales: Floats
) -> Floats:
    """Every recording uses a tile while it is in the cache, and fetches its own rows of the next meanwhile."""
    tiles, gaussians, _ = codes.shape
    sums = np.empty((len(starts) - 1, tiles * LANES), np.float32)
    for tile in range(tiles):
        top, scale = tile * gaussians, load(column_scales, tile * LANES)
        for recording in range(len(sums)):
            newer = older = every(0)  # two sums in turn, so that neither waits for its last addition
            for k in range(np.uint64(starts[recording]), np.uint64(starts[recording + 1])):
                row = top + touched[k]
                prefetch(codes, (row + gaussians) * LANES)
                weight = every(counts[k] * row_scales[tile, np.uint64(touched[k])])
                newer, older = older + weight * load(codes, row * LANES), newer
            store(sums, (recording * tiles + tile) * LANES, (newer + older) * scale)
    return sums


@dataclass(frozen=True)
class CountTable:
    codes: Integers  # (tiles, gaussians, LANES)
    row_scales: Floats  # (tiles, gaussians)
    column_scales: Floats  # (tiles * LANES,)

    @classmethod
    def of(cls, parts: Iterable[Floats], count: int, gaussians: int, width: int) -> Self:
        """`count` parts of (gaussians, width) side by side, each padded to whole tiles and so coded by itself."""
        each = tiles_for(width)
        codes = aligned_zeros((count * each, gaussians, LANES), np.int8)
        rows, columns = np.zeros(codes.shape[:2], np.float32), np.zeros((count, each * LANES), np.float32)
        padded = np.zeros((gaussians, each * LANES), np.float32)
        for number, part in enumerate(parts):
            columns[number, :width] = np.sqrt(np.einsum("cn,cn->n", part, part) / gaussians) + 1e-20
            np.divide(part, columns[number, :width], out=padded[:, :width])
            coded, tiles = Compact.of(padded.reshape(gaussians, each, LANES)), slice(number * each, (number + 1) * each)
            codes[tiles], rows[tiles] = coded.codes.transpose(1, 0, 2), coded.scales[..., 0].T
        return cls(codes, rows, columns.reshape(-1))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)

    def arrays(self) -> Arrays:
        return dict(vars(self))

    def product(self, batch: Batch) -> Floats:
        """(recordings, tiles * LANES)."""
        return _product(batch.starts, batch.touched, batch.counts, self.codes, self.row_scales, self.column_scales)
