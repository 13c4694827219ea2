"""EM for a low-rank basis (eigenvoices, eigenchannels) and for the diagonal residual, with minimum-divergence steps."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from samevoice.dsp.arrays import Floats
from samevoice.offline_train.subspace import Subspace
from samevoice.scoring.posterior import pack, unpack
from samevoice.scoring.statistics import Statistics, combine, supervectors

_RIDGE = 1e-3  # keeps a Gaussian that no item touched solvable
_ROUNDING = 1e-5  # of a matrix's trace: more than single precision can take from an eigenvalue
_COLUMNS = 4096  # of a large product at a time, so that no temporary is as large as a table


@dataclass
class Expectations:
    """Sums over items, whose factors are y."""

    items: int
    log_likelihood: float  # against the UBM's
    cross: Floats  # (rank, gaussians * dimensions): E[y] f'
    weighted_second: Floats  # (gaussians, packed): N[c] E[yy']
    second: Floats  # (packed,): E[yy']

    def __iadd__(self, other: "Expectations") -> "Expectations":
        self.items += other.items
        self.log_likelihood += other.log_likelihood
        self.cross += other.cross
        self.weighted_second += other.weighted_second
        self.second += other.second
        return self

    def add(self, subspace: Subspace, items: Statistics) -> None:
        """The E step for more items."""
        posterior = subspace.posterior(items)
        means, second = posterior.mean, np.empty((len(items), len(self.second)), np.float32)
        for row, whitener, mean in zip(second, posterior.whitener, means, strict=True):
            root = np.vstack((whitener, mean))
            row[:] = pack(root.T @ root)
        log_roots = np.log(posterior.whitener.diagonal(axis1=1, axis2=2))
        self.items += len(items)
        self.log_likelihood += float(log_roots.sum() + (posterior.whitened**2).sum() / 2)
        self.second += second.sum(0)
        _add_product(self.cross, means.T, items.flat)
        _add_product(self.weighted_second, items.counts.T, second)


def _add_product(total: Floats, left: Floats, right: Floats) -> None:
    for start in range(0, total.shape[1], _COLUMNS):
        total[:, start : start + _COLUMNS] += left @ right[:, start : start + _COLUMNS]


def random_basis(shape: tuple[int, int, int], random: np.random.Generator) -> Floats:
    return random.standard_normal(shape, np.float32) * np.float32(0.02)


def expectations(subspace: Subspace, items: Statistics) -> Expectations:
    rank, gaussians, dimensions = subspace.basis.shape
    packed = rank * (rank + 1) // 2
    shapes = (rank, gaussians * dimensions), (gaussians, packed), (packed,)
    totals = Expectations(0, 0.0, *(np.zeros(shape, np.float32) for shape in shapes))
    totals.add(subspace, items)
    return totals


def maximised(totals: Expectations, weights: Floats) -> Floats:
    """The basis that fits best, rescaled so that the factors' prior is standard normal again.

    The prior allows any rotation. The one chosen makes the rows orthogonal under the UBM's `weights`, strongest
    first, which lets enrolment converge in a few steps.
    """
    rank = len(totals.cross)
    cross = totals.cross.reshape(rank, len(weights), -1)
    basis, overlaps = np.empty_like(cross), np.zeros((rank, rank))
    for gaussian, packed in enumerate(totals.weighted_second):
        basis[:, gaussian] = _solved(packed, cross[:, gaussian])
    step = max(1, _COLUMNS // basis.shape[2])
    for start in range(0, len(weights), step):
        weighted = supervectors(basis[:, start : start + step] * np.sqrt(weights[start : start + step, None]))
        overlaps += weighted @ weighted.T
    divergence = np.linalg.cholesky(unpack(totals.second, rank).astype(np.float64) / totals.items)
    _, axes = np.linalg.eigh(divergence.T @ overlaps @ divergence)
    return combine((divergence @ axes[:, ::-1]).T.astype(np.float32), basis)


def _solved(packed: Floats, right: Floats) -> Floats:
    """By Cholesky. Rounding can make the sum of a rarely touched Gaussian indefinite; it then gets more ridge."""
    solution: Floats
    for share in (0, _ROUNDING):
        matrix = unpack(packed, len(right))
        matrix.flat[:: len(right) + 1] += _RIDGE + share * matrix.trace()
        _, solution, failed = lapack.sposv(matrix.T, right, lower=True, overwrite_a=True)
        if not failed:
            return solution
    raise np.linalg.LinAlgError("a Gaussian's second moments are not positive definite")


def unexplained(subspace: Subspace, items: Statistics) -> Statistics:
    """The items, each centred on its own posterior mean in the subspace."""
    left = combine(subspace.posterior(items).mean, subspace.basis)
    left *= items.counts[..., None]
    return Statistics(items.counts, np.subtract(items.first, left, out=left))


def residual_sums(residual: Floats, items: Statistics) -> Floats:
    """(4, gaussians, dimensions): the sums over items of f E[z], N E[z^2], E[z^2] and 1."""
    sums, prior = np.zeros((4, *residual.shape), np.float32), residual**2
    # Item by item, which stays in the processor's cache.
    for counts, first in zip(items.counts[..., None], items.first, strict=True):
        variance = 1 / (1 + counts * prior)
        mean = variance * residual * first
        second = variance + mean**2
        sums[0] += first * mean
        sums[1] += counts * second
        sums[2] += second
    sums[3] = len(items)
    return sums


def maximised_residual(sums: Floats) -> Floats:
    cross, weighted_second, second, items = sums
    residual: Floats = cross / (weighted_second + _RIDGE) * np.sqrt(second / items)
    return residual
