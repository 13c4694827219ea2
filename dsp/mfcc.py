"""Power spectra to mel cepstra."""

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.row_product import RowProduct
from samevoice.dsp.spectra import bin_frequencies, without_emphasis


def mel_triangles(hertz: Floats, count: int, low_hz: float, high_hz: float) -> Floats:
    """(filters, bins): triangles evenly spaced in mel."""
    corners = np.linspace(np.log1p(low_hz / 700), np.log1p(high_hz / 700), count + 2)
    distance = np.abs(np.log1p(hertz / 700) - corners[1:-1, None]) / (corners[1] - corners[0])
    triangles: Floats = np.maximum(0, 1 - distance)
    return triangles


def mel_filters(rate: int, count: int, low_hz: float, high_hz: float) -> Floats:
    """The triangles, tilted upwards by 6 dB an octave at either rate."""
    hertz = bin_frequencies(rate)
    return mel_triangles(hertz, count, low_hz, high_hz) * without_emphasis(rate) * (hertz / 1000) ** 2


class Mfcc:
    """Cepstra 1 to `cepstra`, then the log of the energy that the filters pass."""

    def __init__(self, rate: int, filters: int, cepstra: int, low_hz: float, high_hz: float) -> None:
        bank = mel_filters(rate, filters, low_hz, high_hz)
        self._filter = RowProduct(np.vstack((bank, bank.sum(axis=0))))
        transform = np.zeros((cepstra + 1, filters + 1))
        angles = np.outer(np.arange(1, cepstra + 1), np.arange(filters) + 0.5) * np.pi / filters
        transform[:-1, :-1] = np.sqrt(2 / filters) * np.cos(angles)
        transform[-1, -1] = 1
        self._transform = RowProduct(transform)

    def push(self, spectra: Floats) -> Floats:
        return self._transform.push(np.log(self._filter.push(spectra) + np.float32(1e-30)))
