"""Enrolment: the posterior mean of a speaker's offset s = V y + d z.

A voice's recordings share y and z, and each has channel factors x of its own, so a recording's offset is s + U x.
Given the others, z has a closed form. What remains is a positive definite system in (y, x), solved by conjugate
gradients: a step costs two passes over V and U, which a batch of voices shares, and no rank-squared table is needed.
"""

from collections.abc import Sequence

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.statistics import Batch, Statistics, combine

_TOLERANCE = 1e-3  # finer than the eight bits that a voiceprint is kept at
_MAX_STEPS = 300


class Enroller:
    def __init__(self, eigenvoices: Blocks, residual: Floats, eigenchannels: Blocks) -> None:
        self._eigenvoices, self._eigenchannels = eigenvoices, eigenchannels
        self._variance = residual**2  # (gaussians, dimensions)

    def offsets(self, recordings: Statistics, sizes: Sequence[int], used: Floats) -> Floats:
        """(voices, gaussians, dimensions), for voices that own `sizes` consecutive recordings each.

        `used` is (recordings, channel rank): 1 for the eigenchannels that apply to a recording, else 0.
        """
        owners = np.repeat(np.arange(len(sizes)), sizes)
        membership = (np.arange(len(sizes))[:, None] == owners).astype(np.float32)
        alone = len(owners) == len(sizes)
        voice_counts = membership @ recordings.counts
        counts = recordings.counts[..., None]
        gain = self._variance / (1 + voice_counts[..., None] * self._variance)

        def pooled(rows: Floats) -> Floats:
            return rows if alone else combine(membership, rows)

        def shared(rows: Floats) -> Floats:
            return rows if alone else rows[owners]

        def gradients(unexplained: Floats) -> tuple[Floats, Floats]:
            """V' and U' times what is still unexplained once d z has taken its share."""
            left = unexplained - counts * shared(gain * pooled(unexplained))
            each = Batch.whole(left)
            speaker = self._eigenvoices.project(each if alone else Batch.whole(pooled(left)))
            return speaker, self._eigenchannels.project(each) * used

        def explained(y: Floats, x: Floats) -> Floats:
            return counts * (shared(self._eigenvoices.combine(y)) + self._eigenchannels.combine(x))

        def dots(y1: Floats, x1: Floats, y2: Floats, x2: Floats) -> Floats:
            products: Floats = np.vecdot(y1, y2) + membership @ np.vecdot(x1, x2)
            return products[:, None]

        diagonal_y = 1 + voice_counts @ self._eigenvoices.norms
        diagonal_x = 1 + recordings.counts @ self._eigenchannels.norms
        error_y, error_x = gradients(recordings.first)
        y, x = np.zeros_like(error_y), np.zeros_like(error_x)
        step_y, step_x = error_y / diagonal_y, error_x / diagonal_x
        error = dots(error_y, error_x, step_y, step_x)
        goal = _TOLERANCE**2 * error
        for _ in range(_MAX_STEPS):
            unsolved = error > goal
            if not unsolved.any():
                break
            effect_y, effect_x = gradients(explained(step_y, step_x))
            effect_y, effect_x = effect_y + step_y, effect_x + step_x
            length = unsolved * error / (dots(step_y, step_x, effect_y, effect_x) + 1e-30)
            y, x = y + length * step_y, x + shared(length) * step_x
            error_y, error_x = error_y - length * effect_y, error_x - shared(length) * effect_x
            previous, error = error, dots(error_y, error_x, error_y / diagonal_y, error_x / diagonal_x)
            momentum = unsolved * error / (previous + 1e-30)
            step_y, step_x = error_y / diagonal_y + momentum * step_y, error_x / diagonal_x + shared(momentum) * step_x
        residual_offsets: Floats = gain * pooled(recordings.first - explained(y, x))
        return self._eigenvoices.combine(y) + residual_offsets
