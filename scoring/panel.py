"""Voiceprints under one system: the claimed voice, or a whole cohort."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, joined, nested, section
from samevoice.scoring.blocks import Blocks
from samevoice.scoring.channel_space import ChannelSpace
from samevoice.scoring.compact import Compact
from samevoice.scoring.count_table import CountTable
from samevoice.scoring.labels import CHANNELS, Channel
from samevoice.scoring.projection import Projection
from samevoice.scoring.recordings import Recordings
from samevoice.scoring.shelf import Shelf


@dataclass(eq=False)
class Panel:
    """Voices that were enrolled through one kind of channel."""

    channel: Channel
    offsets: Compact  # s: (voices, gaussians, dimensions)
    speech_seconds: Floats  # (voices,)
    z_norm: Floats  # (voices, test channels, 2): the mean and deviation of impostors' scores
    strangeness: Floats | None = None  # (voices,); a cohort has none
    embeddings: Floats | None = None  # (voices, size + 2): points in the system's EmbeddingSpace, if it has one
    # Only for the symmetric score, in which the enrolment is also a test: its statistics, and its t-norm.
    enrolments: Recordings | None = None
    t_norm: Floats | None = None  # (voices, test channels, 2)

    def __post_init__(self) -> None:
        self.shelf = Shelf()
        self._tables: dict[ChannelSpace, Projection] = {}

    def __len__(self) -> int:
        return len(self.offsets)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            CHANNELS[arrays["channel"][0]],
            Compact.from_arrays(arrays, "offsets"),
            arrays["speech_seconds"],
            arrays["z_norm"],
            arrays.get("strangeness"),
            arrays.get("embeddings"),
            Recordings.from_arrays(section(arrays, "enrolments")) if "t_norm" in arrays else None,
            arrays.get("t_norm"),
        )

    def arrays(self) -> Arrays:
        """Each has a row for each voice."""
        channel = np.full(len(self), CHANNELS.index(self.channel), np.int8)
        arrays: Arrays = {"channel": channel, "speech_seconds": self.speech_seconds, "z_norm": self.z_norm}
        if self.strangeness is not None:
            arrays["strangeness"] = self.strangeness
        if self.embeddings is not None:
            arrays["embeddings"] = self.embeddings
        if self.enrolments is not None and self.t_norm is not None:
            arrays |= nested("enrolments", self.enrolments.arrays()) | {"t_norm": self.t_norm}
        return arrays | self.offsets.arrays("offsets")

    @classmethod
    def joined(cls, panels: Iterable["Panel"]) -> Self:
        return cls.from_arrays(joined([panel.arrays() for panel in panels]))

    def table(self, space: ChannelSpace) -> Projection:
        """Maps statistics to what `log_likelihood_ratios` needs of each voice."""

        def overlaps() -> CountTable:
            voices = (space.overlaps(self.offsets[n : n + 1][0]) for n in range(len(self)))
            return CountTable.of(voices, len(self), self.offsets.codes.shape[1], space.rank + 1)

        if space not in self._tables:
            blocks = self.shelf.get("blocks", Blocks, lambda: Blocks.of(self.offsets))
            # Running sums are kept by table, so of two that are derived at once, the first must stay.
            self._tables.setdefault(space, Projection(self.shelf.get(space.name, CountTable, overlaps), blocks))
        return self._tables[space]
