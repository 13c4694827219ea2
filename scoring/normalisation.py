"""zt-norm: z-norm each voice by its scores on impostor recordings, then t-norm by a cohort's scores on the test."""

import numpy as np

from samevoice.dsp.arrays import Flags, Floats, kernel


def spread(scores: Floats, counted: Flags | None = None) -> Floats:
    """(..., 2): the mean and deviation along the last axis, of the scores that are `counted`."""
    rows = np.ascontiguousarray(scores, np.float32).reshape(-1, scores.shape[-1])
    return _spread(rows, np.ones(rows.shape, bool) if counted is None else counted).reshape(*scores.shape[:-1], 2)


@kernel
def _spread(rows: Floats, counted: Flags) -> Floats:
    spreads = np.empty((len(rows), 2), np.float32)
    for row in range(len(rows)):
        count = total = squares = 0.0
        for n in range(rows.shape[1]):
            value = counted[row, n] * np.float64(rows[row, n])
            count, total, squares = count + counted[row, n], total + value, squares + value * value
        spreads[row, 0], spreads[row, 1] = (
            total / count,
            np.sqrt(max(0, squares / count - (total / count) ** 2)) + 1e-12,
        )
    return spreads


def standardised(scores: Floats, spreads: Floats) -> Floats:
    return (scores - spreads[..., 0]) / spreads[..., 1]
