"""Noticing that someone else has begun to speak: the last seconds of a call against its own earlier speech.

Blocks of speech are compared by a cosine: mostly that of their MAP offsets from the UBM, and partly that of their
directions among the eigenvoices. No claim is involved, and every scale comes from the call itself.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from samevoice.dsp.arrays import Floats, Integers, kernel
from samevoice.scoring.compact import quantise
from samevoice.scoring.directions import direction_table
from samevoice.scoring.statistics import Batch, Increment
from samevoice.scoring.system import System
from samevoice.scoring.ubm import Alignment

BLOCK_FRAMES = 50

# Spans, in blocks.
_WINDOWS = (6, 8, 12, 16)  # a short one finds a plain change soon, and a long one finds a subtle change
_LEAST_HISTORY = 6
_REMEMBERED = 48
YOUNG_BLOCKS = 100  # about the speech in a minute

_BARS = {"narrow": 7.2, "wide": 8.5}  # a wideband system also hears more of the variation within one voice
# False alarms thin out by a factor of e for about this much more bar. Adding it for each factor of e in age makes
# their number grow with the logarithm of a call's length.
_RISE = 1.0
_SUSPICIOUS = 0.6  # of the bar: worth a second opinion

_DISTANCE_WEIGHT = 0.6
_DRIFT = 0.1  # the variance of a voice's own wandering, which no length of window averages away; a block's is 1
_LEAST_DEVIATION = 0.005  # far below that of speech: it guards against a sound that repeats exactly

_KEPT_GAUSSIANS = 40  # of a block: those with the most frames
_RELEVANCE = 1.0  # frames
_EIGENVOICE_SHARE = 0.1
_FULL_RANK = 150  # fewer eigenvoices give a noisier cosine, and get a smaller share


@kernel
def _keep_offsets(
    touched: Integers,
    counts: Floats,
    first: Floats,
    relevance: float,
    gaussians: Integers,
    codes: Integers,
    scales: Floats,
) -> None:
    """Fill one row of the rings with a block's offsets at its busiest Gaussians, at unit length."""
    kept = np.argsort(-counts, kind="mergesort")[: len(gaussians)]
    offsets, squares = np.empty((len(kept), first.shape[1]), np.float32), np.float32(1e-30)
    for place in range(len(kept)):
        gaussians[place], source, target = touched[kept[place]], first[kept[place]], offsets[place]
        gain = np.float32(1 / (counts[kept[place]] + relevance))
        for d in range(len(target)):
            target[d] = source[d] * gain
            squares += target[d] * target[d]
    quantise(offsets, codes, scales)
    for place in range(len(scales)):
        scales[place] = scales[place] / np.sqrt(squares) if place < len(kept) else 0


@kernel
def _offset_products(gaussians: Integers, codes: Integers, scales: Floats, newest: int, size: int) -> Floats:
    """(blocks,): each block's offsets times the `newest` one's, over those of the `size` Gaussians that both kept."""
    places = np.full(size, -1, np.int32)
    for k in range(gaussians.shape[1]):
        if scales[newest, k] > 0:
            places[gaussians[newest, k]] = k
    products = np.zeros(len(gaussians), np.float32)
    for block in range(len(gaussians)):
        for k in range(gaussians.shape[1]):
            place = places[gaussians[block, k]]
            if place >= 0:
                old, new, total = codes[block, k], codes[newest, place], np.float32(0)
                for d in range(len(old)):
                    total += np.float32(old[d]) * np.float32(new[d])
                products[block] += total * scales[block, k] * scales[newest, place]
    return products


@kernel
def _moments(cosines: Floats) -> tuple[float, float]:
    """The mean and the variance of the cosines between different blocks."""
    total, squares = 0.0, 0.0
    for block in range(len(cosines)):
        for other in range(block):
            total += cosines[block, other]
            squares += cosines[block, other] ** 2
    pairs = len(cosines) * (len(cosines) - 1) / 2
    return total / pairs, squares / pairs - (total / pairs) ** 2


@kernel
def _departure(cosines: Floats, window: int) -> float:
    """How unlike the `history` before them the last `window` blocks are.

    `earlier`, `recent` and `across` are the mean cosines within the history, within the window and between the two.
    The shortfall says that the window lacks the history's voice, and the distance also that it has one of its own.

        noise = 1 / window + 1 / history + drift        squared length = earlier + (1 - earlier) / history
        shortfall = (earlier - across) / sqrt(noise * squared length)
        distance = (earlier + recent - 2 across) / noise
        departure = (shortfall + weight * distance) / deviation of the history's cosines
    """
    history = len(cosines) - window
    earlier, variance = _moments(cosines[:history, :history])
    recent, _ = _moments(cosines[history:, history:])
    across = 0.0
    for block in range(history, len(cosines)):
        for other in range(history):
            across += cosines[block, other] / (window * history)
    noise = 1 / window + 1 / history + _DRIFT
    shortfall = (earlier - across) / math.sqrt(noise * max(earlier + (1 - earlier) / history, 1e-6))
    distance = (earlier + recent - 2 * across) / noise
    return (shortfall + _DISTANCE_WEIGHT * distance) / math.sqrt(max(variance, _LEAST_DEVIATION**2))


@kernel
def _largest_departure(cosines: Floats, newest: Floats, row: int, known: int) -> float:
    """Move the `cosines` on by a block, whose own are by rows of the rings, and try each window."""
    for block in range(_REMEMBERED - 1):
        for other in range(block):
            cosines[block, other] = cosines[block + 1, other + 1]
    for block in range(_REMEMBERED - 1):
        cosines[-1, block] = newest[(row + 1 + block) % _REMEMBERED]
    largest = -np.inf if known - _WINDOWS[0] >= _LEAST_HISTORY else 0.0
    for window in _WINDOWS:
        if known - window >= _LEAST_HISTORY:
            largest = max(largest, _departure(cosines[-known:, -known:], window))
    return largest


class ChangeDetector:
    """Follows one stream under one system."""

    def __init__(self, system: System) -> None:
        rank, (self._size, dimensions) = len(system.factors.eigenvoices), system.factors.ubm.means.shape
        self.changes = 0
        self.frames = 0  # in all the blocks so far
        self.suspicions: deque[int] = deque(maxlen=2 * _REMEMBERED)  # the latest blocks that raised one, by their ends
        self.departure = 0.0  # the statistic at the last block
        self._bar = _BARS[system.settings.band]
        self._share = _EIGENVOICE_SHARE * math.sqrt(min(1, rank / _FULL_RANK))
        self._ubm, self._frame_weight = system.factors.ubm, system.settings.frame_weight
        self._unblocked: list[tuple[Floats, Alignment]] = []
        self._age = 0  # blocks since the start or the last change
        # Rings, in which a block's row is its age modulo their length. Its offsets and direction have unit length.
        self._gaussians = np.zeros((_REMEMBERED, _KEPT_GAUSSIANS), np.int32)
        self._codes = np.zeros((_REMEMBERED, _KEPT_GAUSSIANS, dimensions), np.int8)
        self._scales = np.zeros((_REMEMBERED, _KEPT_GAUSSIANS), np.float32)  # zero in unused places
        self._directions = np.zeros((_REMEMBERED, rank), np.float32)
        self._cosines = np.zeros((_REMEMBERED, _REMEMBERED), np.float32)  # the lower triangle, with the newest last

    def blocks(self, frames: Floats, alignment: Alignment) -> list[Increment]:
        """Take any number of aligned frames, and return the blocks that they complete, for `follow`."""
        self._unblocked.append((frames, alignment))
        if sum(len(each) for each, _ in self._unblocked) < BLOCK_FRAMES:
            return []
        frames = np.concatenate([each for each, _ in self._unblocked])
        alignment = Alignment.joined([each for _, each in self._unblocked])
        whole = len(frames) - len(frames) % BLOCK_FRAMES
        self._unblocked = [(frames[whole:], alignment[whole:])]
        spans = (slice(start, start + BLOCK_FRAMES) for start in range(0, whole, BLOCK_FRAMES))
        return [self._ubm.increment(frames[rows], alignment[rows], self._frame_weight) for rows in spans]

    def push(self, block: Increment, direction: Floats) -> None:
        row = self._age % _REMEMBERED
        rings = self._gaussians, self._codes, self._scales
        _keep_offsets(*block, _RELEVANCE * self._frame_weight, *(ring[row] for ring in rings))
        self._directions[row] = direction
        cosines = _offset_products(*rings, row, self._size)
        cosines += self._share * (self._directions @ direction - cosines)
        self._age, self.frames = self._age + 1, self.frames + BLOCK_FRAMES
        self.departure = _largest_departure(self._cosines, cosines, row, min(self._age, _REMEMBERED))
        if self.departure > _SUSPICIOUS * self._bar:
            self.suspicions.append(self.frames)
        if self.departure > self._bar + _RISE * math.log(max(1, self._age / YOUNG_BLOCKS)):
            self.changes += 1
            self._age = 0  # the window goes too, since it may begin with the earlier speaker


def follow(system: System, blocks: Sequence[tuple[ChangeDetector, Increment]]) -> None:
    """Give detectors their next BLOCK_FRAMES frames of speech, as statistics at the system's frame weight."""
    if blocks:
        directions = direction_table(system.factors).project(Batch.of([block for _, block in blocks]))
        directions = directions / (np.sqrt(np.vecdot(directions, directions))[:, None] + np.float32(1e-30))
        for (detector, block), direction in zip(blocks, directions, strict=True):
            detector.push(block, direction)
