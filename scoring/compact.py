"""Large arrays in a quarter of the space: eight bits a value, with a scale for each Gaussian's block."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, Integers, kernel


@kernel
def quantise(rows: Floats, codes: Integers, scales: Floats) -> None:
    """Fill in each row's codes and its scale."""
    for n in range(len(rows)):
        row, target = rows[n], codes[n]
        peak = np.int32(0)  # sizes are ordered as their bits are, and a maximum of integers vectorises
        for k in range(len(row)):
            peak = max(peak, np.float32(abs(row[k])).view(np.int32))
        scales[n] = np.int32(peak).view(np.float32) / np.float32(127) + np.float32(1e-30)
        gain = np.float32(1) / scales[n]
        for k in range(len(row)):
            target[k] = np.int32(np.rint(row[k] * gain))


@dataclass(frozen=True)
class Compact:
    codes: Integers  # (rows, gaussians, dimensions) int8
    scales: Floats  # (rows, gaussians, 1)

    @classmethod
    def of(cls, values: Floats) -> Self:
        codes, scales = np.empty(values.shape, np.int8), np.empty((*values.shape[:-1], 1), np.float32)
        rows = np.ascontiguousarray(values, np.float32).reshape(scales.size, values.shape[-1])
        quantise(rows, codes.reshape(rows.shape), scales.reshape(-1))
        return cls(codes, scales)

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> Self:
        return cls(arrays[f"{name}.codes"], arrays[f"{name}.scales"])

    def arrays(self, name: str) -> Arrays:
        return {f"{name}.codes": self.codes, f"{name}.scales": self.scales}

    def __len__(self) -> int:
        return len(self.codes)

    def rows(self, chosen: list[int] | slice) -> "Compact":
        return Compact(self.codes[chosen], self.scales[chosen])

    def __getitem__(self, rows: slice) -> Floats:
        values: Floats = self.codes[rows] * self.scales[rows]
        return values
