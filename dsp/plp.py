"""Perceptual linear prediction (Hermansky, 1990), in three stages so that RASTA can come between them."""

import numpy as np

from samevoice.dsp.arrays import Floats, kernel
from samevoice.dsp.lanes import LANES, every, load, store
from samevoice.dsp.row_product import RowProduct
from samevoice.dsp.spectra import bin_frequencies, without_emphasis

RASTA_POLE = 0.94


def _bark(hertz: Floats) -> Floats:
    return 6 * np.arcsinh(hertz / 600)


def band_centres(bands: int, low_hz: float, high_hz: float) -> Floats:
    """In hertz, evenly spaced in Bark."""
    low, high = _bark(np.array([low_hz, high_hz]))
    centres: Floats = 600 * np.sinh(np.linspace(low, high, bands + 2)[1:-1] / 6)
    return centres


class CriticalBands:
    """Power spectra to the log energies of the ear's masking curves. Nothing outside the range is used."""

    def __init__(self, rate: int, bands: int, low_hz: float, high_hz: float) -> None:
        hertz = bin_frequencies(rate)
        offset = _bark(hertz) - _bark(band_centres(bands, low_hz, high_hz))[:, None]
        curves = 10 ** np.minimum(0, np.minimum(offset + 0.5, -2.5 * (offset - 0.5)))
        curves *= (offset > -2.5) & (offset < 1.3) & (hertz >= low_hz) & (hertz <= high_hz)
        self._filter = RowProduct(curves * without_emphasis(rate))

    def push(self, spectra: Floats) -> Floats:
        energies: Floats = np.log(self._filter.push(spectra) + np.float32(1e-30))
        return energies


@kernel
def _rasta(frames: Floats, state: Floats) -> Floats:
    """`state` holds the last four inputs, newest first, and then the last output."""
    filtered = np.empty_like(frames)
    for t in range(len(frames)):
        for k in range(frames.shape[1]):
            change = 2 * (frames[t, k] - state[3, k]) + (state[0, k] - state[2, k])
            filtered[t, k] = state[4, k] = 0.1 * change + RASTA_POLE * state[4, k]
            state[3, k], state[2, k], state[1, k], state[0, k] = state[2, k], state[1, k], state[0, k], frames[t, k]
    return filtered


class Rasta:
    """Band-passes each log energy over time, with 0.1 (2 + z^-1 - z^-3 - 2 z^-4) / (1 - p z^-1).

    It starts as if the first frame had always been there, so a fixed channel is absent from the first frame on.
    """

    def __init__(self) -> None:
        self._state: Floats | None = None

    def push(self, frames: Floats) -> Floats:
        if self._state is None and len(frames):
            self._state = np.outer([1.0, 1.0, 1.0, 1.0, 0.0], frames[0])
        return frames if self._state is None else _rasta(frames, self._state)


@kernel
def _levinson(lags: Floats, taps: Floats, errors: Floats) -> None:
    """The predictor's `taps` and `errors`, with a frame in each lane. `lags` and `taps` are (order + 1, LANES)."""
    store(errors, 0, load(lags, 0) * every(1 + 1e-6))
    for n in range(1, len(lags)):
        unexplained = load(lags, n * LANES)
        for k in range(1, n):
            unexplained = unexplained - load(taps, k * LANES) * load(lags, (n - k) * LANES)
        reflection = unexplained / load(errors, 0)
        for k in range(1, n // 2 + 1):
            low, high = load(taps, k * LANES), load(taps, (n - k) * LANES)
            store(taps, k * LANES, low - reflection * high)
            store(taps, (n - k) * LANES, high - reflection * low)
        store(taps, n * LANES, reflection)
        store(errors, 0, load(errors, 0) * (every(1) - reflection * reflection))


@kernel
def _all_pole_cepstra(autocorrelations: Floats) -> Floats:
    """The cepstrum of each frame's all-pole model. The log of its gain comes last."""
    count, width = autocorrelations.shape
    cepstra, errors = np.empty((count, width), np.float32), np.empty(LANES, np.float32)
    work = np.ones((3, width, LANES), np.float32)
    lags, taps, series = work[0], work[1], work[2]
    for start in range(0, count, LANES):
        lanes = min(LANES, count - start)
        for lane in range(lanes):
            for n in range(width):
                lags[n, lane] = autocorrelations[start + lane, n]
        _levinson(lags, taps, errors)
        for n in range(1, width):
            earlier = every(0)
            for k in range(1, n):
                earlier = earlier + every(k) * load(series, k * LANES) * load(taps, (n - k) * LANES)
            store(series, n * LANES, load(taps, n * LANES) + earlier / every(n))
        for lane in range(lanes):
            for n in range(1, width):
                cepstra[start + lane, n - 1] = series[n, lane]
            cepstra[start + lane, width - 1] = np.log(max(errors[lane], np.float32(1e-30)))
    return cepstra


class Prediction:
    """Log band energies to cepstra, through equal-loudness weights and the cube-root law of hearing."""

    def __init__(self, bands: int, cepstra: int, low_hz: float, high_hz: float) -> None:
        squares = band_centres(bands, low_hz, high_hz) ** 2
        loudness = (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)
        cosines = np.cos(np.outer(np.arange(cepstra + 1), np.arange(bands) + 0.5) * np.pi / bands) / bands
        self._autocorrelate = RowProduct(cosines * np.cbrt(loudness))

    def push(self, energies: Floats) -> Floats:
        return _all_pole_cepstra(self._autocorrelate.push(np.exp(energies / 3)))
