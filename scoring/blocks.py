"""Compact supervectors laid out by Gaussian, for products that read only the Gaussians that speech has touched."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, Integers, aligned_zeros, kernel
from samevoice.dsp.lanes import LANES, every, load, prefetch, store, tiles_for, total
from samevoice.scoring.compact import Compact
from samevoice.scoring.statistics import Batch


@kernel
def _lay_out(codes: Integers, scales: Floats, tiled_codes: Integers, tiled_scales: Floats) -> None:
    for tile in range(tiled_codes.shape[1]):
        for gaussian in range(len(tiled_codes)):
            block = tiled_codes[gaussian, tile]
            for lane in range(min(LANES, len(codes) - tile * LANES)):
                source = codes[tile * LANES + lane, gaussian]
                tiled_scales[gaussian, tile, lane] = scales[tile * LANES + lane, gaussian, 0]
                for d in range(len(source)):
                    block[d, lane] = source[d]


@kernel
def _project(
    order: Integers, owners: Integers, touched: Integers, first: Floats, codes: Integers, scales: Floats, sums: Floats
) -> None:
    """The table is far larger than the cache. In this `order` it is read once, however many owners there are."""
    _, tiles, depth, _ = codes.shape
    following = 0
    for place in range(len(order)):
        k = order[place]
        while following < len(order) - 1 and touched[order[following]] <= touched[k]:
            following += 1
        ahead = (touched[order[following]] - touched[k]) * tiles * depth * LANES
        for tile in range(tiles):
            block = touched[k] * tiles + tile
            even = odd = every(0)
            for d in range(0, depth - 1, 2):
                row = (block * depth + d) * LANES
                prefetch(codes, row + ahead)
                prefetch(codes, row + ahead + LANES)
                even = even + every(first[k, d]) * load(codes, row)
                odd = odd + every(first[k, d + 1]) * load(codes, row + LANES)
            if depth % 2:
                even = even + every(first[k, depth - 1]) * load(codes, ((block + 1) * depth - 1) * LANES)
            target, scale = (owners[k] * tiles + tile) * LANES, load(scales, block * LANES)
            store(sums, target, load(sums, target) + (even + odd) * scale)


@kernel
def _project_one(
    owners: Integers, touched: Integers, first: Floats, codes: Integers, scales: Floats, sums: Floats
) -> None:
    for k in range(len(touched)):
        row, product = codes[touched[k]], np.float32(0)
        for d in range(len(row)):
            product += first[k, d] * np.float32(row[d])
        sums[owners[k], 0] += product * scales[touched[k], 0]


@kernel
def _combine(factors: Floats, codes: Integers, scales: Floats) -> Floats:
    """`factors` is (recordings, tiles * LANES)."""
    gaussians, tiles, depth, _ = codes.shape
    offsets = np.empty((len(factors), gaussians, depth), np.float32)
    scaled = np.empty(tiles * LANES, np.float32)
    for gaussian in range(gaussians):
        for recording in range(len(factors)):
            for tile in range(tiles):
                own = load(factors, (recording * tiles + tile) * LANES)
                store(scaled, tile * LANES, own * load(scales, (gaussian * tiles + tile) * LANES))
            for d in range(depth):
                products = every(0)
                for tile in range(tiles):
                    row = ((gaussian * tiles + tile) * depth + d) * LANES
                    prefetch(codes, row + tiles * depth * LANES)
                    products = products + load(scaled, tile * LANES) * load(codes, row)
                offsets[recording, gaussian, d] = total(products)
    return offsets


@kernel
def _norms(codes: Integers, scales: Floats) -> Floats:
    norms = np.empty_like(scales)
    for block in range(scales.size // LANES):
        squares, scale = every(0), load(scales, block * LANES)
        for row in range(block * codes.shape[2], (block + 1) * codes.shape[2]):
            values = scale * load(codes, row * LANES)
            squares = squares + values * values
        store(norms, block * LANES, squares)
    return norms


@dataclass(frozen=True)
class Blocks:
    """The same values as the `Compact` that it is made of, whose rows are its columns."""

    columns: int
    codes: Integers  # (gaussians, tiles, dimensions, LANES); for a lone column, (gaussians, dimensions)
    scales: Floats  # (gaussians, tiles, LANES); for a lone column, (gaussians, 1)

    @classmethod
    def of(cls, compact: Compact) -> Self:
        columns, gaussians, dimensions = compact.codes.shape
        if columns == 1:  # a claimed voice, which a tile would make 64 times as large
            return cls(1, compact.codes[0], compact.scales[0])
        codes = aligned_zeros((gaussians, tiles_for(columns), dimensions, LANES), np.int8)
        scales = aligned_zeros((gaussians, tiles_for(columns), LANES), np.float32)
        _lay_out(compact.codes, compact.scales, codes, scales)
        return cls(columns, codes, scales)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(int(arrays["columns"][0]), arrays["codes"], arrays["scales"])

    def arrays(self) -> Arrays:
        return {"columns": np.array([self.columns]), "codes": self.codes, "scales": self.scales}

    @cached_property
    def norms(self) -> Floats:
        """(gaussians, columns): each block's squared length."""
        if self.columns == 1:
            return np.asarray(np.square(self.codes * self.scales).sum(axis=1, keepdims=True))
        return _norms(self.codes, self.scales).reshape(len(self.codes), -1)[:, : self.columns]

    def project(self, batch: Batch) -> Floats:
        """(recordings, columns): each column's product with each recording's first-order statistics."""
        entries = batch.owners, batch.touched, batch.first, self.codes, self.scales
        if self.columns == 1:
            _project_one(*entries, sums := np.zeros((batch.size, 1), np.float32))
        else:
            _project(batch.by_gaussian, *entries, sums := np.zeros((batch.size, self.scales[0].size), np.float32))
        return sums[:, : self.columns]

    def combine(self, factors: Floats) -> Floats:
        """(recordings, gaussians, dimensions): the columns weighted by (recordings, columns) `factors`."""
        if self.columns == 1:
            return factors[:, None] * (self.codes * self.scales)
        padded = np.zeros((len(factors), self.scales[0].size), np.float32)
        padded[:, : self.columns] = factors
        return _combine(padded, self.codes, self.scales)
