"""A matrix product for the front end."""

import numpy as np

from samevoice.dsp.arrays import Floats, Integers, aligned_zeros, kernel
from samevoice.dsp.lanes import LANES, every, load, store, tiles_for


@kernel
def _weighted_sums(rows: Floats, weights: Floats, spans: Integers, columns: int) -> Floats:
    """`weights` is (inputs, tiles * LANES), and `spans` has the inputs that each tile uses."""
    sums, scratch = np.empty((len(rows) + 1, columns), np.float32), np.empty((2, LANES), np.float32)
    for row in range(0, len(rows), 2):  # a pair shares the weights' loads, and neither waits for its last addition
        upper, lower = rows[row], rows[min(row + 1, len(rows) - 1)]
        for tile in range(len(spans)):
            first = second = every(0)
            for k in range(np.uint64(spans[tile, 0]), np.uint64(spans[tile, 1])):
                weight = load(weights, (np.int64(k) * len(spans) + tile) * LANES)
                first, second = first + every(upper[k]) * weight, second + every(lower[k]) * weight
            store(scratch, 0, first)
            store(scratch, LANES, second)
            for n in range(2):
                target = sums[row + n, tile * LANES :]
                for lane in range(min(LANES, len(target))):
                    target[lane] = scratch[n, lane]
    return sums[:-1]


class RowProduct:
    """`rows @ weights.T`. Unlike BLAS, it rounds each row the same way however many rows come with it."""

    def __init__(self, weights: Floats) -> None:
        self._columns, inputs = weights.shape
        self._weights = aligned_zeros((inputs, tiles_for(self._columns) * LANES), np.float32)
        self._weights[:, : self._columns] = weights.T
        used = np.count_nonzero(self._weights.reshape(inputs, -1, LANES), axis=2) > 0
        self._spans = np.stack((used.argmax(axis=0), inputs - used[::-1].argmax(axis=0)), axis=1)

    def push(self, rows: Floats) -> Floats:
        return _weighted_sums(rows, self._weights, self._spans, self._columns)
