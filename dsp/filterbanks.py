"""Power spectra to the log mel energies that published speaker networks take: Kaldi's 80, from 20 Hz to 8 kHz.

Kaldi's pre-emphasis differs from the analyser's only by a gain for each bin, which goes when the mean is removed.
"""

from functools import cache

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.band import Band
from samevoice.dsp.mfcc import mel_triangles
from samevoice.dsp.row_product import RowProduct
from samevoice.dsp.spectra import bin_frequencies

FILTERS = 80
_NARROW_FILTERS = 59  # those that end below 3900 Hz


@cache
def _filters(rate: int) -> RowProduct:
    return RowProduct(mel_triangles(bin_frequencies(rate), FILTERS, 20, 8000))


def filterbanks(spectra: Floats, rate: int) -> Floats:
    """(frames, FILTERS), in half precision, because a stream keeps them."""
    energies: Floats = np.log(_filters(rate).push(spectra) + np.float32(1e-30))
    return energies.astype(np.float16)


def centred(energies: Floats, band: Band) -> Floats:
    """A network's input. In the narrow band, whatever lies above a telephone's cut-off is flat."""
    frames = energies.astype(np.float32)
    frames -= frames.mean(axis=0)
    if band == "narrow":
        frames[:, _NARROW_FILTERS:] = 0
    return frames
