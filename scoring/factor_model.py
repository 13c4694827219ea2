"""A joint factor analysis model: a recording's means are the UBM's plus V y + d z + U x."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, Integers
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.channel_space import ChannelSpace
from samevoice.scoring.compact import Compact
from samevoice.scoring.enrolment import Enroller
from samevoice.scoring.labels import CHANNELS, Channel
from samevoice.scoring.shelf import Shelf
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.ubm import Ubm


@dataclass(eq=False)
class FactorModel:
    ubm: Ubm
    eigenvoices: Compact  # V: (speaker rank, gaussians, dimensions)
    residual: Floats  # d: (gaussians, dimensions)
    eigenchannels: Compact  # U: (channel rank, gaussians, dimensions)
    channel_rows: Integers  # (channels, 2): the start and stop of the rows of U that each channel uses

    def __post_init__(self) -> None:
        self.shelf = Shelf()
        self._spaces: dict[Channel | None, ChannelSpace] = {}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        ubm = Ubm(arrays["weights"], arrays["means"], arrays["variances"])
        eigenvoices, eigenchannels = (Compact.from_arrays(arrays, name) for name in ("eigenvoices", "eigenchannels"))
        return cls(ubm, eigenvoices, arrays["residual"], eigenchannels, arrays["channel_rows"])

    def arrays(self) -> Arrays:
        plain = self.ubm.arrays() | {"residual": self.residual, "channel_rows": self.channel_rows}
        return plain | self.eigenvoices.arrays("eigenvoices") | self.eigenchannels.arrays("eigenchannels")

    def channel_space(self, channel: Channel | None) -> ChannelSpace:
        """Without a channel, it has no eigenchannels."""
        if channel not in self._spaces:
            rows = self._rows(channel) if channel else slice(0, 0)
            space = ChannelSpace(channel or "none", self.eigenchannels.rows(rows), self._blocks(rows), self.shelf)
            self._spaces.setdefault(channel, space)
        return self._spaces[channel]

    def eigenvoice_blocks(self) -> Blocks:
        return self.shelf.get("eigenvoices", Blocks, lambda: Blocks.of(self.eigenvoices))

    def speaker_offsets(
        self, recordings: Statistics, sizes: Sequence[int], channels: Sequence[Channel] | None
    ) -> Floats:
        """(voices, gaussians, dimensions). Without the recordings' `channels`, no channel factors are fitted."""
        used = np.zeros((len(recordings), len(self.eigenchannels)), np.float32)
        for recording, channel in enumerate(channels or ()):
            used[recording, self._rows(channel)] = 1
        needed = np.flatnonzero(used.any(axis=0))
        rows = slice(needed[0], needed[-1] + 1) if len(needed) else slice(0, 0)
        enroller = Enroller(self.eigenvoice_blocks(), self.residual, self._blocks(rows))
        return enroller.offsets(recordings, sizes, used[:, rows])

    def _blocks(self, rows: slice) -> Blocks:
        name = f"eigenchannels_{rows.start}_{rows.stop}"
        return self.shelf.get(name, Blocks, lambda: Blocks.of(self.eigenchannels.rows(rows)))

    def _rows(self, channel: Channel) -> slice:
        return slice(*self.channel_rows[CHANNELS.index(channel)])
