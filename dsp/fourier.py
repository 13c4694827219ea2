"""Power spectra of overlapping windows, 64 windows at once with one in each lane.

numpy's transform takes one short window at a time, and cost more than all the rest of the front end.
"""

import numpy as np

from samevoice.dsp.arrays import CACHE_LINE, Floats, Integers, kernel
from samevoice.dsp.lanes import LANES, SQUARE, every, load, store, transpose


@kernel
def _gather(samples: Floats, count: int, hop: int, window: Floats, reversal: Integers, points: Floats) -> None:
    """`count` windows' even samples become real parts and their odd ones imaginary, in bit-reversed order."""
    width = LANES + len(window) // hop + 1
    phases = np.zeros((hop, width), np.float32)  # a window's sample n is the next one's sample n - hop
    for column in range(count + len(window) // hop):
        source = samples[column * hop : (column + 1) * hop]
        for phase in range(len(source)):
            phases[phase, column] = source[phase]
    phase = column = 0
    for n in range(2 * len(reversal)):
        value = every(window[n]) * load(phases, phase * width + column) if n < len(window) else every(0)
        store(points, (2 * reversal[n // 2] + n % 2) * LANES, value)
        phase, column = (phase + 1, column) if phase + 1 < hop else (0, column + 1)


@kernel
def _transform(points: Floats, cosines: Floats, sines: Floats) -> None:
    """Radix 2, in place, and depth first to stay in the cache. Each point is a real and an imaginary tile."""
    size = len(cosines) - 1
    for stop in range(2, size + 1, 2):
        half, stride = 1, size
        while not stop & half:
            for k in range(half):
                a, b = 2 * (stop - 2 * half + k) * LANES, 2 * (stop - half + k) * LANES
                cosine, sine = every(cosines[k * stride]), every(sines[k * stride])
                real, imaginary = load(points, b), load(points, b + LANES)
                for part, turned in ((0, cosine * real + sine * imaginary), (LANES, cosine * imaginary - sine * real)):
                    kept = load(points, a + part)
                    store(points, a + part, kept + turned)
                    store(points, b + part, kept - turned)
            half, stride = 2 * half, stride // 2


@kernel
def _untangle(points: Floats, cosines: Floats, sines: Floats, powers: Floats) -> None:
    """The real signal's power at each bin, from the transforms of its even and odd samples."""
    size = len(cosines) - 1
    for k in range(size + 1):
        a, b = 2 * (k if k < size else 0) * LANES, 2 * (size - k if k else 0) * LANES
        cosine, sine = every(cosines[k]), every(sines[k])
        odd_real, odd_imaginary = load(points, a + LANES) + load(points, b + LANES), load(points, b) - load(points, a)
        real = load(points, a) + load(points, b) + cosine * odd_real + sine * odd_imaginary
        imaginary = load(points, a + LANES) - load(points, b + LANES) + cosine * odd_imaginary - sine * odd_real
        store(powers, k * LANES, every(0.25) * (real * real + imaginary * imaginary))


@kernel
def _spectra(samples: Floats, count: int, hop: int, window: Floats, reversal: Integers, turns: Floats) -> Floats:
    bins = turns.shape[1]
    spectra = np.empty((count + -count % SQUARE, bins), np.float32)
    memory = np.empty(3 * bins * LANES + CACHE_LINE, np.float32)
    points = memory[-np.int64(memory.ctypes.data) % CACHE_LINE // 4 :]
    powers = points[2 * bins * LANES :]
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        _gather(samples[first * hop :], lanes, hop, window, reversal, points)
        _transform(points, turns[0], turns[1])
        _untangle(points, turns[0], turns[1], powers)
        for lane in range(0, lanes, SQUARE):
            for start in range(0, bins, SQUARE):
                left = min(start, bins - SQUARE)
                transpose(powers, left * LANES + lane, LANES, spectra, (first + lane) * bins + left, bins)
    return spectra[:count]


class PowerSpectra:
    def __init__(self, window: Floats, hop: int, size: int) -> None:
        """Windows are padded with zeros to `size`, a power of two from 32 up."""
        self.length, self.hop, self._window = len(window), hop, window.astype(np.float32)
        self._reversal = np.arange(size // 2).reshape([2] * (size.bit_length() - 2)).T.ravel()
        angles = 2 * np.pi * np.arange(size // 2 + 1) / size
        self._turns = np.array([np.cos(angles), np.sin(angles)], np.float32)

    def of(self, samples: Floats, count: int) -> Floats:
        """(count, size / 2 + 1): those of the first `count` windows."""
        return _spectra(samples, count, self.hop, self._window, self._reversal, self._turns)
