"""Where a little speech points among the eigenvoices, with what the eigenchannels explain taken out."""

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.compact import Compact
from samevoice.scoring.factor_model import FactorModel
from samevoice.scoring.statistics import combine, supervectors

_CHANNEL_COUNT = 1000  # eigenchannels are removed as far as this total count would reveal them
_WHITENING_FLOOR = 1e-3  # of the mean eigenvalue
_SLAB = 64  # Gaussians expanded at a time


def direction_table(factors: FactorModel) -> Blocks:
    return factors.shelf.get("directions", Blocks, lambda: Blocks.of(_whitened_remainder(factors)))


def _whitened_remainder(factors: FactorModel) -> Compact:
    """With products weighted by the UBM's weights:    R = V - U (U'U + I / count)^-1 U'V        table = R (R'R)^-1/2"""
    rank, weights = len(factors.eigenvoices), factors.ubm.weights
    if not rank:
        return factors.eigenvoices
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
    parts = [Compact.of(combine(mixing.T, bases(slab))) for slab in slabs]
    return Compact(np.hstack([part.codes for part in parts]), np.hstack([part.scales for part in parts]))
