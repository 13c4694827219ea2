"""From a command's options to settings. One settings file serves every command, so that they all agree."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from samevoice.scoring.decision import DEFAULT_FALSE_ACCEPT_RATE, check_false_accept_rate

if TYPE_CHECKING:
    from samevoice.verifier import Verifier


def common(args: Namespace) -> dict[str, Any]:
    """The options that override the settings file."""
    return {key: getattr(args, key, None) for key in ("model", "store", "events", "false_accept_rate", "expire_days")}


def verifier_for(args: Namespace) -> "Verifier":
    from samevoice.verifier import Verifier  # `watch` has no use for what this loads

    return Verifier(config=args.config, **common(args))


def chosen_rate(args: Namespace) -> float:
    """The false-accept rate of a command that takes no settings file."""
    rate = DEFAULT_FALSE_ACCEPT_RATE if args.false_accept_rate is None else args.false_accept_rate
    check_false_accept_rate(rate)
    return rate
