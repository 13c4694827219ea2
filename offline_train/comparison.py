"""How a calibration did on its trials, before and after a change."""

from dataclasses import dataclass

import numpy as np

from samevoice.offline_train.calibration_fit import ScoredTrials
from samevoice.offline_train.metrics import Detector
from samevoice.scoring.calibration import Calibration

_ERRORS_NEEDED = 10  # expected false accepts among different pairs of speakers, for a rate to be measurable


@dataclass(frozen=True)
class Figures:
    eer: float
    cllr: float
    targets_accepted: float
    impostors_accepted: float


@dataclass(frozen=True)
class Comparison:
    system: str
    channels: str
    before: Figures
    after: Figures
    speaker_pairs: int

    @property
    def lowest_rate(self) -> float:
        """The lowest false-accept rate that these recordings can vouch for."""
        return _ERRORS_NEEDED / self.speaker_pairs


def figures(folds: list[ScoredTrials], calibrations: list[Calibration], rate: float) -> Figures:
    """At the last look at each trial."""
    lasts = [fold.last_looks() for fold in folds]
    applied = [each.apply(fold.scores, rate, final=True) for fold, each in zip(lasts, calibrations, strict=True)]
    llrs, thresholds = np.concatenate(applied, axis=1)
    targets = ScoredTrials.joined(lasts).targets
    measures, accepted = Detector(llrs, targets).measures([]), llrs >= thresholds
    return Figures(measures["eer"], measures["cllr"], float(accepted[targets].mean()), float(accepted[~targets].mean()))


def speaker_pairs(trials: ScoredTrials) -> int:
    return len(np.unique(np.sort(trials.speakers[~trials.targets]), axis=0))
