"""The universal background model: a mixture of diagonal Gaussians that aligns frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, Integers, kernel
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
def _prune(scores: Floats, peaks: Floats, gaussians: Integers, posteriors: Floats, log_likelihoods: Floats) -> None:
    for t in range(len(scores)):
        row, chosen, weights = scores[t], gaussians[t], posteriors[t]
        bar = np.float32(peaks[t] - _NEGLIGIBLE)
        kept = 0
        for c in range(len(row)):
            if row[c] > bar:
                weight = np.exp(row[c] - peaks[t])
                place = kept if kept < _KEPT else weights.argmin()
                if weight > weights[place]:
                    chosen[place], weights[place] = c, weight
                kept += 1
        total = weights.sum()
        weights /= total
        log_likelihoods[t] = peaks[t] + np.log(total)


@kernel
def _increment(
    frames: Floats, gaussians: Integers, posteriors: Floats, means: Floats, precisions: Floats, weight: float
) -> tuple[Integers, Floats, Floats]:
    places = np.zeros(len(means), np.int64)
    for t in range(len(frames)):
        for k in range(_KEPT):
            if posteriors[t, k] > 0:
                places[gaussians[t, k]] = 1
    touched = places.nonzero()[0]
    for place in range(len(touched)):
        places[touched[place]] = place
    counts = np.zeros(len(touched), np.float32)
    first = np.zeros((len(touched), frames.shape[1]), np.float32)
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
    return touched, counts, first


@dataclass(frozen=True, eq=False)
class Ubm:
    weights: Floats  # (gaussians,)
    means: Floats  # (gaussians, dimensions)
    variances: Floats  # (gaussians, dimensions)

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @cached_property
    def _coefficients(self) -> Floats:
        """(2 * dimensions + 1, gaussians): a frame's log-likelihoods are [o, o^2, 1] times this."""
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        constants = np.log(self.weights) - spread.sum(axis=1) / 2
        return np.vstack(((self.means / self.variances).T, (-0.5 / self.variances).T, constants), dtype=np.float32)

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
            scores = block @ self._coefficients
            _prune(scores, scores.max(axis=1), gaussians[rows], posteriors[rows], log_likelihoods[rows])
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
