"""Noticing that someone else has begun to speak: the last seconds of a call against its own earlier speech.

Blocks of speech are compared by a cosine: mostly that of their MAP offsets from the UBM, and partly that of their
directions among the eigenvoices. No claim is involved, and every scale comes from the call itself.
"""

import math
from collections import deque
from weakref import WeakKeyDictionary

import numpy as np

from samevoice.dsp.arrays import Floats, Integers, kernel
from samevoice.scoring.compact import Compact
from samevoice.scoring.factor_model import FactorModel
from samevoice.scoring.statistics import Increment, supervectors
from samevoice.scoring.system import System
from samevoice.scoring.ubm import Alignment

BLOCK_FRAMES = 50

# Spans, in blocks.
_WINDOWS = (6, 8, 12, 16)  # a short one finds a plain change soon, and a long one finds a subtle change
_LEAST_HISTORY = 6
_REMEMBERED = 48
_YOUNG = 100  # about the speech in a minute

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
_CHANNEL_COUNT = 1000  # eigenchannels are removed as far as this total count would reveal them
_WHITENING_FLOOR = 1e-3  # of the mean eigenvalue
_SLAB = 64  # Gaussians expanded at a time

_tables: WeakKeyDictionary[FactorModel, Compact] = WeakKeyDictionary()


def _direction_table(factors: FactorModel) -> Compact:
    """(gaussians, dimensions, rank): the eigenvoices, less what the eigenchannels explain of them, and whitened.

    With products weighted by the UBM's weights:    R = V - U (U'U + I / count)^-1 U'V        table = R (R'R)^-1/2
    """
    rank, weights = len(factors.eigenvoices), factors.ubm.weights
    slabs = [slice(start, start + _SLAB) for start in range(0, len(weights), _SLAB)]

    def bases(slab: slice) -> Floats:
        both = factors.eigenvoices, factors.eigenchannels
        return np.concatenate([each.codes[:, slab] * each.scales[:, slab] for each in both])

    products = np.zeros((rank + len(factors.eigenchannels),) * 2)
    for slab in slabs:
        weighted = supervectors(bases(slab) * np.sqrt(weights[slab, None]))
        products += weighted @ weighted.T
    channel_precision = products[rank:, rank:] + np.eye(len(products) - rank) / _CHANNEL_COUNT
    remainder = np.vstack((np.eye(rank), -np.linalg.solve(channel_precision, products[rank:, :rank])))
    variances, axes = np.linalg.eigh(remainder.T @ products @ remainder)
    mixing = (remainder @ axes / np.sqrt(variances + _WHITENING_FLOOR * variances.mean())).astype(np.float32)
    parts = [Compact.of(np.tensordot(bases(slab), mixing, (0, 0))) for slab in slabs]
    return Compact(np.concatenate([part.codes for part in parts]), np.concatenate([part.scales for part in parts]))


@kernel
def _direction(touched: Integers, first: Floats, codes: Integers, scales: Floats) -> Floats:
    """(rank,), of unit length. It reads the table's eight-bit codes as they are: memory traffic sets its speed."""
    direction = np.zeros(codes.shape[2], np.float32)
    for k in range(len(touched)):
        for d in range(first.shape[1]):
            row, weight = codes[touched[k], d], first[k, d] * scales[touched[k], d, 0]
            for n in range(len(direction)):
                direction[n] += weight * np.float32(row[n])
    direction /= np.float32(np.sqrt((direction * direction).sum()) + 1e-30)
    return direction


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
    across = float(cosines[history:, :history].mean())
    noise = 1 / window + 1 / history + _DRIFT
    shortfall = (earlier - across) / math.sqrt(noise * max(earlier + (1 - earlier) / history, 1e-6))
    distance = (earlier + recent - 2 * across) / noise
    return (shortfall + _DISTANCE_WEIGHT * distance) / math.sqrt(max(variance, _LEAST_DEVIATION**2))


class ChangeDetector:
    """Follows one stream under one system. The first detector of a system builds a table that the rest share."""

    def __init__(self, system: System) -> None:
        factors = system.factors
        rank, (self._size, dimensions) = len(factors.eigenvoices), factors.ubm.means.shape
        if rank and factors not in _tables:
            _tables[factors] = _direction_table(factors)
        self.changes = 0
        self.frames = 0  # in all the blocks so far
        self.suspicions: deque[int] = deque(maxlen=2 * _REMEMBERED)  # the latest blocks that raised one, by their ends
        self.departure = 0.0  # the statistic at the last block
        self._bar = _BARS[system.settings.band]
        self._table = _tables.get(factors)
        self._share = _EIGENVOICE_SHARE * math.sqrt(min(1, rank / _FULL_RANK))
        self._relevance = _RELEVANCE * system.settings.frame_weight
        self._ubm, self._frame_weight = factors.ubm, system.settings.frame_weight
        self._unblocked: tuple[Floats, Alignment] | None = None
        self._age = 0  # blocks since the start or the last change
        # Rings, in which a block's row is its age modulo their length. Its offsets and direction have unit length.
        self._gaussians = np.zeros((_REMEMBERED, _KEPT_GAUSSIANS), np.int32)
        self._codes = np.zeros((_REMEMBERED, _KEPT_GAUSSIANS, dimensions), np.int8)
        self._scales = np.zeros((_REMEMBERED, _KEPT_GAUSSIANS), np.float32)  # zero in unused places
        self._directions = np.zeros((_REMEMBERED, rank), np.float32)
        self._cosines = np.zeros((_REMEMBERED, _REMEMBERED), np.float32)  # the lower triangle, with the newest last

    def hear(self, frames: Floats, alignment: Alignment) -> None:
        """Take any number of aligned frames, and push each block that they complete."""
        if self._unblocked:
            frames, alignment = np.concatenate((self._unblocked[0], frames)), self._unblocked[1].followed_by(alignment)
        whole = len(frames) - len(frames) % BLOCK_FRAMES
        for rows in (slice(start, start + BLOCK_FRAMES) for start in range(0, whole, BLOCK_FRAMES)):
            self.push(self._ubm.increment(frames[rows], alignment[rows], self._frame_weight))
        rest = np.arange(whole, len(frames))  # picks copies, so that the batch which these came in can go
        self._unblocked = frames[rest], alignment[rest]

    def push(self, block: Increment) -> None:
        """Take the statistics of the stream's next BLOCK_FRAMES frames of speech, at the system's frame weight."""
        row = self._age % _REMEMBERED
        cosines = self._remember(block, row)
        self._cosines[:-1, :-1] = self._cosines[1:, 1:]
        self._cosines[-1] = np.concatenate((cosines[row + 1 :], cosines[: row + 1]))
        self._age += 1

        known = min(self._age, _REMEMBERED)
        latest = np.ascontiguousarray(self._cosines[-known:, -known:])
        windows = (window for window in _WINDOWS if known - window >= _LEAST_HISTORY)
        self.departure = max((_departure(latest, window) for window in windows), default=0.0)
        self.frames += BLOCK_FRAMES
        if self.departure > _SUSPICIOUS * self._bar:
            self.suspicions.append(self.frames)
        if self.departure > self._bar + _RISE * math.log(max(1, self._age / _YOUNG)):
            self.changes += 1
            self._age = 0  # the window goes too, since it may begin with the earlier speaker

    def _remember(self, block: Increment, row: int) -> Floats:
        """Put the block in this row of the rings, and return its cosine with each row."""
        kept = (-block.counts).argsort(kind="stable")[:_KEPT_GAUSSIANS]
        offsets = block.first[kept] / (block.counts[kept, None] + self._relevance)
        compact, used = Compact.of(offsets / (np.linalg.norm(offsets) + 1e-30)), slice(len(kept))
        self._scales[row] = 0
        self._gaussians[row, used] = block.touched[kept]
        self._codes[row, used], self._scales[row, used] = compact.codes, compact.scales[:, 0]
        cosines = _offset_products(self._gaussians, self._codes, self._scales, row, self._size)
        if self._table is not None:
            self._directions[row] = _direction(block.touched, block.first, self._table.codes, self._table.scales)
            cosines += self._share * (self._directions @ self._directions[row] - cosines)
        return cosines
