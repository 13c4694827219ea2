"""The eigenchannels U that one kind of channel uses."""

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.compact import Compact
from samevoice.scoring.count_table import CountTable
from samevoice.scoring.posterior import pack
from samevoice.scoring.projection import Projection
from samevoice.scoring.shelf import Shelf
from samevoice.scoring.statistics import Batch


class ChannelSpace(Projection):
    """Maps statistics to what `Posterior.of` needs."""

    def __init__(self, name: str, basis: Compact, blocks: Blocks, shelf: Shelf) -> None:
        def derived() -> CountTable:
            by_gaussian = basis[:].transpose(1, 0, 2)
            slabs = np.array_split(by_gaussian, -(-len(by_gaussian) // 64))
            products = np.concatenate([pack(slab @ slab.transpose(0, 2, 1)) for slab in slabs])
            return CountTable.of([products], 1, *products.shape)

        self.name, self.rank = name, len(basis)
        super().__init__(shelf.get(f"{name}_products", CountTable, derived), blocks)

    def overlaps(self, voice: Floats) -> Floats:
        """(gaussians, rank + 1): U_c' s_c and then |s_c|^2, for a voice s of (gaussians, dimensions)."""
        apart = np.arange(len(voice) + 1)
        each_gaussian = Batch(apart, apart[:-1], np.ones(len(voice), np.float32), voice)
        return np.column_stack((self.by_first.project(each_gaussian), np.vecdot(voice, voice)))
