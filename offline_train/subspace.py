"""A basis that is being trained, at full precision."""

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.posterior import Posterior, pack
from samevoice.scoring.projection import Sums
from samevoice.scoring.statistics import Statistics, supervectors


class Subspace:
    def __init__(self, basis: Floats) -> None:
        self.basis = basis  # (rank, gaussians, dimensions)
        self.rank = len(basis)
        self._products = np.empty((basis.shape[1], self.rank * (self.rank + 1) // 2), np.float32)
        for gaussian in range(basis.shape[1]):
            self._products[gaussian] = pack(basis[:, gaussian] @ basis[:, gaussian].T)

    def posterior(self, items: Statistics) -> Posterior:
        return Posterior.of(Sums(items.counts @ self._products, items.flat @ supervectors(self.basis).T))
