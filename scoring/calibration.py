"""From a normalised score to a log-likelihood ratio, and from a false-accept rate to a threshold.

Strangers who share an accent, a microphone or a vocabulary that the model has not seen share whatever it cannot
explain, and so look alike. Where the store has enough voices, they show how much: the peer level is taken off the
score. Alone, a trial loses what its strangeness may have added, and a generic calibration also keeps a margin.
"""

from statistics import NormalDist, fmean
from typing import NamedTuple

import msgspec
import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.scoring.decision import Kind

Line = tuple[float, float, float]  # a constant, and weights for the logs of the test's and the enrolment's seconds

DEVIATES = (1.28, 1.64, 2.0, 2.33, 2.7, 3.1)  # normal deviates at which the impostors' tail is recorded
FEW_PEERS, ENOUGH_PEERS = 8, 24
_NEAR_PEERS = 0.85, 0.96  # the quantiles of their scores that make up the level

# In impostors' deviations, from benchmarks/unfamiliar_speakers.py: its median weight and its largest margin.
STRANGENESS_WEIGHT = 0.9
UNFAMILIAR_MARGIN = 0.95
NETWORK_MARGIN = 2.1  # the same, from benchmarks/unfamiliar_to_network.py


class Scores(NamedTuple):
    """Normalised scores, and the circumstances that bear on their meaning. One entry for each trial."""

    values: Floats
    seconds: Floats  # (trials, 2): of speech in the test and in the enrolment
    strangeness: Floats  # (trials, 2): of the same two
    peer_levels: Floats
    peers: Floats  # how many each level rests on


def peer_level(scores: Floats) -> float:
    """What the test scores against the enrolled voices that are most like it.

    The very highest are left out: they may be the speaker's own, under any name.
    """
    if len(scores) <= FEW_PEERS:
        return 0.0
    return fmean(np.sort(scores)[int(_NEAR_PEERS[0] * len(scores)) : int(_NEAR_PEERS[1] * len(scores))].tolist())


class Fit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Scores are first standardised, so that the upper half of the impostors' is roughly that of a standard normal."""

    impostor_middle: Line
    impostor_deviation: float
    impostor_tail: tuple[float, ...]  # standardised scores at DEVIATES
    running_margin: float  # how much higher an impostor gets at their best moment of a call than at any one
    log_slope: Line
    intercept: Line

    def standardised(self, values: Floats, terms: Floats) -> Floats:
        standard: Floats = (values - self.impostor_middle @ terms) / self.impostor_deviation
        return standard

    def bar(self, false_accept_rate: float, *, final: bool) -> float:
        """The standardised score that this share of impostors exceeds in the end.

        Or else, the one that half as many exceed at any time before: they get the last look as well.
        """
        deviate, tail = -NormalDist().inv_cdf(false_accept_rate / (1 if final else 2)), self.impostor_tail
        stretch = max(1, (tail[-1] - tail[0]) / (DEVIATES[-1] - DEVIATES[0]))
        beyond = min(0, deviate - DEVIATES[0]) + stretch * max(0, deviate - DEVIATES[-1])
        return float(np.interp(deviate, DEVIATES, tail)) + beyond + (0 if final else self.running_margin)

    def llrs(self, standard: Floats, bar: float, terms: Floats) -> Floats:
        """(2, trials): the llrs of standardised scores, and of the bar."""
        slope, intercept = np.exp(self.log_slope @ terms), self.intercept @ terms
        return np.array((slope * standard + intercept, slope * bar + intercept))


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For one system and pair of channels."""

    kind: Kind
    most_seconds: tuple[float, float]  # that the fit saw; more speech than that claims no more
    usual_strangeness: tuple[Line, Line]
    usual_level: Line
    level_deviation: float
    alone: Fit
    among_peers: Fit  # of the score less the peer level
    unfamiliar_margin: float = UNFAMILIAR_MARGIN

    def terms(self, scores: Scores) -> Floats:
        return duration_terms(np.minimum(scores.seconds, self.most_seconds))

    def apply(self, scores: Scores, false_accept_rate: float, *, final: bool) -> tuple[Floats, Floats]:
        """Each trial's llr and threshold. No threshold is below 0, where the evidence is against the claim."""
        terms = self.terms(scores)
        # Peers count as far as there are enough of them, and some are like the test: one woman among men has none.
        likeness = (scores.peer_levels - self.usual_level @ terms) / self.level_deviation
        trust = np.interp(scores.peers, (FEW_PEERS, ENOUGH_PEERS), (0, 1)) * np.interp(likeness, (-3, -1.5), (0, 1))
        both = np.zeros((2, len(trust)))
        if trust.any():
            fit = self.among_peers
            standard = fit.standardised(scores.values - scores.peer_levels, terms)
            both += trust * fit.llrs(standard, fit.bar(false_accept_rate, final=final), terms)
        if (trust < 1).any():
            fit = self.alone
            doubt = STRANGENESS_WEIGHT * excess_strangeness(scores, self.usual_strangeness, terms)
            bar = fit.bar(false_accept_rate, final=final) + self.unfamiliar_margin * (self.kind == "generic")
            both += (1 - trust) * fit.llrs(fit.standardised(scores.values, terms) - doubt, bar, terms)
        return both[0], np.maximum(0, both[1])


def excess_strangeness(scores: Scores, usual: tuple[Line, Line], terms: Floats) -> Floats:
    """Of both sides together. Being more familiar than usual earns nothing."""
    excess: Floats = np.maximum(0, scores.strangeness.T - usual @ terms).sum(axis=0)
    return excess


def duration_terms(seconds: Floats) -> Floats:
    """(3, trials): what a `Line` multiplies."""
    terms = np.ones((3, len(seconds)))
    terms[1:] = np.log(seconds.T)
    return terms
