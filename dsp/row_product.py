"""A matrix product for the front end."""

import numpy as np

from samevoice.dsp.arrays import Floats, Integers, aligned_zeros, kernel
from samevoice.dsp.lanes import LANES, every, load, store, tiles_for


@kernel
def _weighted_sums(rows: Floats, weights: Floats, spans: Integers, columns: int) -> Floats:
    """`weights` is (inputs, tiles * LANES), and `spans` has the inputs that each tile uses."""
    sums, scratch = np.empty((len(rows), columns), np.float32), np.empty(LANES, np.float32)
    for row in range(len(rows)):
        values = rows[row]
        for tile in range(len(spans)):
            newer = older = every(0)  # two sums in turn, so that neither waits for its last addition
            for k in range(np.uint64(spans[tile, 0]), np.uint64(spans[tile, 1])):
                newer, older = (
                    older + every(values[k]) * load(weights, (np.int64(k) * len(spans) + tile) * LANES),
                    newer,
                )
            store(scratch, 0, newer + older)
            target = sums[row, tile * LANES :]
            for lane in range(min(LANES, len(target))):
                target[lane] = scratch[lane]
    return sums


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
