"""Eigenchannel compensation that works on frames rather than on their statistics."""

import numpy as np

from samevoice.dsp.arrays import Floats, Integers, kernel
from samevoice.scoring.channel_space import ChannelSpace
from samevoice.scoring.compact import Compact
from samevoice.scoring.posterior import Posterior
from samevoice.scoring.statistics import Batch, Statistics
from samevoice.scoring.ubm import Ubm

GRID = 25  # frames between estimates of the channel


@kernel
def _mean_ratios(
    residuals: Floats, frames: Integers, gaussians: Integers, posteriors: Floats, codes: Integers, scales: Floats
) -> Floats:
    """Each frame's ratio is sum_c g[c] exp(s_c' r_c - |s_c|^2 / 2), with r_c its residual from Gaussian c."""
    means = np.empty(len(codes), np.float32)
    for voice in range(len(codes)):
        ratios = np.zeros(frames[-1] + 1)
        for pair in range(len(frames)):
            code, scale, residual = codes[voice, gaussians[pair]], scales[voice, gaussians[pair], 0], residuals[pair]
            gain = np.float32(0)
            for d in range(len(residual)):
                offset = np.float32(code[d]) * scale
                gain += offset * (residual[d] - np.float32(0.5) * offset)
            ratios[frames[pair]] += posteriors[pair] * np.exp(np.float64(gain))
        means[voice] = np.log(ratios).mean()
    return means


class CompensatedFrames:
    """Scores voices by  1/T sum_t log p(o[t] | s + U x) - log p(o[t] | UBM + U x),  aligning each frame afresh.

    As usual, the sums over Gaussians keep to those that matter under the compensated UBM.
    """

    def __init__(self, frames: Floats, ubm: Ubm, channel_offsets: Floats) -> None:
        shifted = Ubm(ubm.weights, ubm.means + channel_offsets / ubm.inverse_sigmas, ubm.variances)
        alignment = shifted.align(frames)
        rows, places = alignment.posteriors.nonzero()
        gaussians = alignment.gaussians[rows, places]
        residuals = (frames[rows] - shifted.means[gaussians]) * ubm.inverse_sigmas[gaussians]
        self._pairs = residuals, np.ascontiguousarray(rows), gaussians, alignment.posteriors[rows, places]

    def scores(self, voices: Compact) -> Floats:
        return _mean_ratios(*self._pairs, voices.codes, voices.scales)


class ChannelFilter:
    """A front-end stage that takes the channel out of each frame:  o[t] - sum_c g[t, c] sigma[c] U_c x.

    x is the estimate from all the frames before the last point of a fixed grid, so chunking does not matter.
    """

    def __init__(self, ubm: Ubm, space: ChannelSpace, frame_weight: float) -> None:
        self._ubm, self._space, self._frame_weight = ubm, space, frame_weight
        self._sums = space.of(Statistics.zeros(1, *ubm.means.shape).batch())
        self._shifts: Floats = np.zeros_like(ubm.means)
        self._until_estimate = GRID

    def push(self, frames: Floats) -> Floats:
        alignment, filtered, start = self._ubm.align(frames), frames.copy(), 0
        while start < len(frames):
            rows = slice(start, min(len(frames), start + self._until_estimate))
            increment = self._ubm.increment(frames[rows], alignment[rows], self._frame_weight)
            filtered[rows] -= np.einsum(
                "tk,tkd->td", alignment.posteriors[rows], self._shifts[alignment.gaussians[rows]]
            )
            self._sums.add(self._space.of(Batch.of([increment])))
            self._until_estimate -= rows.stop - start
            if not self._until_estimate:
                offsets = self._space.by_first.combine(Posterior.of(self._sums).mean)[0]
                self._shifts, self._until_estimate = offsets / self._ubm.inverse_sigmas, GRID
            start = rows.stop
        return filtered
