"""Joining a second opinion to JFA's score. The sum has calibrations of its own; JFA alone keeps its."""

import msgspec

from samevoice.dsp.arrays import Floats
from samevoice.scoring.calibration import Calibration


class Fusion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For one system."""

    jfa_weight: float  # the second opinion's is 1
    firm: tuple[float, float]  # beyond these, more speech would not turn the second opinion
    other_speaker: float  # below this, two stretches of one call are not one person's
    calibrations: dict[str, Calibration]  # by `channel_pair`

    def fused(self, jfa: Floats, second: Floats) -> Floats:
        return self.jfa_weight * jfa + second
