"""Whether a signal really is wideband. A telephone call saved at 44.1 kHz is not."""

from typing import Literal

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.spectra import STEP_BIN_HZ

Band = Literal["narrow", "wide"]

_RANGES_HZ = [(300, 3400), (4400, 5400), (5400, 6800)]
_RANGES = [slice(round(low / STEP_BIN_HZ), round(high / STEP_BIN_HZ)) for low, high in _RANGES_HZ]

_AUDIBLE = 10**-3.2  # pre-emphasised speech has -20 dB or more up there, and a resampled call -40 dB or less
_VARYING = 0.3  # log of mean less mean of log, of the power: near 0 for hiss, above 1 for speech


class BandJudge:
    """Wideband speech has power above a telephone's cut-off, and that power comes and goes with the words."""

    def __init__(self) -> None:
        self.band: Band = "narrow"  # of all the speech so far
        self._steps = 0
        self._power = np.zeros(len(_RANGES))
        self._log_power = np.zeros(len(_RANGES))

    def push(self, steps: Floats) -> None:
        """Take the (steps, bins) spectra of speech analysed at 16 kHz."""
        if not len(steps):
            return
        power = np.stack([steps[:, bins].mean(axis=1) for bins in _RANGES], axis=1).astype(np.float64) + 1e-30
        self._steps += len(steps)
        self._power += power.sum(axis=0)
        self._log_power += np.log(power).sum(axis=0)
        variation = np.log(self._power / self._steps) - self._log_power / self._steps
        audible = self._power[1:].min() > _AUDIBLE * self._power[0]
        self.band = "wide" if audible and variation[1:].max() > _VARYING else "narrow"
