"""One voice from a recording with several sides. Two parties to a call are never mixed."""

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.errors import SamevoiceError

_SAME_SOUND = 0.7  # sides that correlate this well carry one voice
_UNUSED_SIDE = 1e-4  # a side with this share of the other's power is an unconnected input
_DELAY_SECONDS = 0.01  # between microphones up to three metres apart
_BLOCK = 1 << 15  # samples; long beside that delay, so that a circular correlation loses little


def chosen_side(sides: Floats, side: int) -> Floats:
    """From (samples, sides), where 1 is the left."""
    if not 1 <= side <= sides.shape[1]:
        raise SamevoiceError("bad_audio", f"there is no side {side}: it has {sides.shape[1]}")
    return np.ascontiguousarray(sides[:, side - 1])


def only_voice(sides: Floats, rate: int) -> Floats:
    """The loudest of (samples, sides), provided that each of the others repeats it or is silent."""
    count = sides.shape[1]
    if count == 1 or len(sides) < 2:
        return chosen_side(sides, 1)
    offsets = sides.mean(axis=0, dtype=np.float64)
    power = np.array([side.var(dtype=np.float64) for side in sides.T])
    loudest = int(power.argmax())
    cross_spectra = np.zeros((_BLOCK // 2 + 1, count), complex)
    for start in range(0, len(sides), _BLOCK):
        spectra = np.fft.rfft(sides[start : start + _BLOCK] - offsets, _BLOCK, axis=0)
        cross_spectra += spectra * spectra[:, [loudest]].conj()
    reach = round(_DELAY_SECONDS * rate)
    covariances = np.fft.irfft(cross_spectra, axis=0)[np.arange(-reach, reach + 1)] / len(sides)  # (delays, sides)
    alike = np.abs(covariances).max(axis=0) >= _SAME_SOUND * np.sqrt(power * power[loudest])
    if not (alike | (power <= _UNUSED_SIDE * power[loudest])).all():
        raise SamevoiceError("bad_audio", f"its {count} sides differ; choose one with --side or a side column")
    return chosen_side(sides, loudest + 1)
