"""Samples to power spectra, at two resolutions.

Audio is analysed in steps of 40 ms. A step gives four frames (25 ms Hamming, every 10 ms) for the features, and one
64 ms Hann spectrum, which resolves harmonics, for judging speech and bandwidth. Bins have the same width and scale at
8 and 16 kHz, so narrowband features come from the lower half of a wideband spectrum without a second resampler.
"""

from functools import cache

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.fourier import PowerSpectra

FRAMES_PER_SECOND = 100
FRAMES_PER_STEP = 4
FRAME_BIN_HZ = 31.25
STEP_BIN_HZ = 15.625


def bin_frequencies(rate: int) -> Floats:
    return np.arange(round(rate / 2 / FRAME_BIN_HZ) + 1) * FRAME_BIN_HZ


def without_emphasis(rate: int) -> Floats:
    """(bins,): the gains that undo the analyser's difference filter, whose shape depends on the rate."""
    gain: Floats = (rate / 8000 * 2 * np.sin(np.pi * np.maximum(bin_frequencies(rate), FRAME_BIN_HZ) / rate)) ** -2
    return gain


@cache
def _transforms(rate: int) -> tuple[PowerSpectra, PowerSpectra]:
    """Of frames and of steps."""
    hop, span = rate // FRAMES_PER_SECOND, round(rate / STEP_BIN_HZ)
    return PowerSpectra(np.hamming(rate // 40), hop, span // 2), PowerSpectra(
        np.hanning(span), hop * FRAMES_PER_STEP, span
    )


class Analyser:
    """Pre-emphasis is a plain difference rather than the usual 0.97, so that a DC offset vanishes entirely."""

    def __init__(self, rate: int) -> None:
        self._frames, self._steps = _transforms(rate)
        self._margin = (self._steps.length - self._frames.length - self._frames.hop * (FRAMES_PER_STEP - 1)) // 2
        self._unused: Floats = np.empty(0, np.float32)

    def push(self, samples: Floats) -> tuple[Floats, Floats]:
        """Power spectra of the new whole steps: (4 * steps, frame bins) and (steps, step bins)."""
        samples = np.concatenate((self._unused, samples))
        steps = max(0, (len(samples) - 1 - self._steps.length) // self._steps.hop + 1)
        self._unused = samples[steps * self._steps.hop :].copy()
        emphasised = samples[1:] - samples[:-1]
        return self._frames.of(emphasised[self._margin :], steps * FRAMES_PER_STEP), self._steps.of(emphasised, steps)
