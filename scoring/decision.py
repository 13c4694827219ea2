"""What a user is told, and the rule that turns a log-likelihood ratio into it."""

from typing import Literal

import msgspec

from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.labels import Channel

Decision = Literal["accept", "reject", "undecided"]
Kind = Literal["generic", "site"]  # of calibration
Scorer = Literal["jfa", "network"]

DEFAULT_FALSE_ACCEPT_RATE, MIN_FALSE_ACCEPT_RATE, MAX_FALSE_ACCEPT_RATE = 0.01, 1e-6, 0.5
_EARLY_REJECTION = -2.3  # ten to one against the claim


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    decision: Decision
    reason: str | None  # why it is undecided
    llr: float | None = None  # natural log; None when there is no score
    threshold: float | None = None  # the llr from which the claim is accepted
    false_accept_rate: float | None = None  # that the threshold stands for
    calibration: Kind | None = None  # whether the llr rests on the model's own speakers or on this site's
    scorers: tuple[Scorer, ...] = ()  # that the llr rests on
    speech_seconds: float
    band: str  # of the trial: "narrow" or "wide"
    channel: Channel
    model: str  # its fingerprint


def decided(llr: float, threshold: float, *, final: bool) -> Decision:
    """While more speech may come, it takes strong evidence to turn a speaker away."""
    if llr >= threshold:
        return "accept"
    return "reject" if llr < (0 if final else _EARLY_REJECTION) else "undecided"


def check_false_accept_rate(rate: float) -> None:
    if not MIN_FALSE_ACCEPT_RATE <= rate <= MAX_FALSE_ACCEPT_RATE:
        limits = f"from {MIN_FALSE_ACCEPT_RATE:f} to {MAX_FALSE_ACCEPT_RATE}"
        raise SamevoiceError("bad_request", f"the false-accept rate is {rate}; it must be {limits} (0.01 is 1%)")
