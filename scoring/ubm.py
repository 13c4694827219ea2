"""The universal background model: a mixture of diagonal Gaussians that aligns frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, Integers, kernel
from samevoice.dsp.lanes import LANES, larger, load, store
from samevoice.scoring.statistics import Increment

_BLOCK = 256  # frames whose likelihoods stay in the processor's cache
_KEPT = 16  # Gaussians a frame, at most
_NEGLIGIBLE = 4.0  # nats below a frame's best Gaussian


@dataclass(frozen=True)
class Alignment:
    """Each frame's posteriors, without the negligible ones. Unused places hold zero."""

    gaussians: Integers  # (frames, _KEPT)
    posteriors: Floats  # (frames, _KEPT)
    log_likelihoods: Floats  # (frames,)

    def __getitem__(self, rows: slice | Integers) -> "Alignment":
        return Alignment(self.gaussians[rows], self.posteriors[rows], self.log_likelihoods[rows])

    @staticmethod
    def joined(parts: Sequence["Alignment"]) -> "Alignment":
        return Alignment(
            np.concatenate([part.gaussians for part in parts]),
            np.concatenate([part.posteriors for part in parts]),
            np.concatenate([part.log_likelihoods for part in parts]),
        )


@kernel
def _prune(scores: Floats, gaussians: Integers, posteriors: Floats, log_likelihoods: Floats) -> None:
    """Few Gaussians matter, so only the lanes whose best one does are searched."""
    width, lane_peaks = scores.shape[1], np.empty(LANES, np.float32)
    for t in range(len(scores)):
        best = load(scores, t * width)
        for left in range(LANES, width, LANES):
            best = larger(best, load(scores, t * width + left))
        store(lane_peaks, 0, best)
        peak = lane_peaks[0]
        for lane in range(LANES):
            peak = max(peak, lane_peaks[lane])
        bar, kept, total = np.float32(peak - _NEGLIGIBLE), 0, np.float32(0)
        for lane in range(LANES):
            for c in range(lane, width if lane_peaks[lane] > bar else 0, LANES):
                if scores[t, c] > bar:
                    weight = np.exp(scores[t, c] - peak)
                    place = min(kept, _KEPT - 1)
                    for other in range(_KEPT if kept >= _KEPT else 0):  # when all are taken, the weakest yields
                        if posteriors[t, other] < posteriors[t, place]:
                            place = other
                    if weight > posteriors[t, place]:
                        total += weight - posteriors[t, place]
                        gaussians[t, place], posteriors[t, place] = c, weight
                    kept += 1
        for place in range(_KEPT):
            posteriors[t, place] /= total
        log_likelihoods[t] = peak + np.log(total)


@kernel
def _increment(
    frames: Floats, gaussians: Integers, posteriors: Floats, means: Floats, precisions: Floats, weight: float
) -> tuple[Integers, Floats, Floats]:
    places = np.zeros(len(means), np.int32)
    for t in range(len(frames)):
        for k in range(_KEPT):
            places[gaussians[t, k]] |= posteriors[t, k] > 0
    touched, found = np.empty(len(means), np.int64), 0
    for c in range(len(places)):
        if places[c]:
            touched[found], places[c] = c, found
            found += 1
    counts = np.zeros(found, np.float32)
    first = np.zeros((found, frames.shape[1]), np.float32)
    for t in range(len(frames)):
        for k in range(_KEPT):
            share = np.float32(weight * posteriors[t, k])
            if share == 0:
                break
            c = gaussians[t, k]
            counts[places[c]] += share
            row, frame, mean, precision = first[places[c]], frames[t], means[c], precisions[c]
            for d in range(len(row)):
                row[d] += share * (frame[d] - mean[d]) * precision[d]
    return touched[:found], counts, first


@dataclass(frozen=True, eq=False)
class Ubm:
    weights: Floats  # (gaussians,)
    means: Floats  # (gaussians, dimensions)
    variances: Floats  # (gaussians, dimensions)

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @cached_property
    def _coefficients(self) -> Floats:
        """(2 * dimensions + 1, gaussians): a frame's log-likelihoods are [o, o^2, 1] times this.

        Gaussians that no frame can come from pad it to whole tiles.
        """
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        constants = np.log(self.weights) - spread.sum(axis=1) / 2
        real = np.vstack(((self.means / self.variances).T, (-0.5 / self.variances).T, constants), dtype=np.float32)
        padded = np.pad(real, ((0, 0), (0, -len(constants) % LANES)))
        padded[-1, len(constants) :] = -1e30
        return np.ascontiguousarray(padded)

    @cached_property
    def inverse_sigmas(self) -> Floats:
        return self.variances**-0.5

    def align(self, frames: Floats) -> Alignment:
        count, width = frames.shape
        gaussians, posteriors = np.zeros((count, _KEPT), np.int32), np.zeros((count, _KEPT), np.float32)
        log_likelihoods = np.empty(count, np.float32)
        powers = np.ones((min(count, _BLOCK), 2 * width + 1), np.float32)
        for start in range(0, count, _BLOCK):
            rows = slice(start, start + _BLOCK)
            block = powers[: len(frames[rows])]
            block[:, :width] = frames[rows]
            np.square(frames[rows], out=block[:, width:-1])
            _prune(block @ self._coefficients, gaussians[rows], posteriors[rows], log_likelihoods[rows])
        return Alignment(gaussians, posteriors, log_likelihoods)

    def increment(self, frames: Floats, alignment: Alignment, frame_weight: float) -> Increment:
        """Frames overlap and are far from independent, so each counts for `frame_weight` of an observation."""
        shares = alignment.gaussians, alignment.posteriors
        return Increment(*_increment(frames, *shares, self.means, self.inverse_sigmas, float(frame_weight)))

    def align_runs(self, runs: Sequence[Floats]) -> list[Alignment]:
        """Each run of (frames, dimensions), all in one pass."""
        alignment = self.align(np.concatenate(runs, dtype=np.float32))
        return [alignment[start:stop] for start, stop in pairwise(accumulate(map(len, runs), initial=0))]

    def increments(self, runs: Sequence[Floats], frame_weight: float) -> list[Increment]:
        return [self.increment(*aligned, frame_weight) for aligned in zip(runs, self.align_runs(runs), strict=True)]
