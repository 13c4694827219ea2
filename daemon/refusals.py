"""Errors as replies."""

import logging

from samevoice.daemon.events import Fields
from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)


def refusal(error: Exception) -> Fields:
    """The reply that reports an exception."""
    if isinstance(error, SamevoiceError):
        return {"ok": False, "error": error.code, "message": error.message}
    log.error("a request failed", exc_info=error)
    return {"ok": False, "error": "internal_error", "message": "the daemon failed; its log has the cause"}


def stream_ended(name: str) -> SamevoiceError:
    return SamevoiceError("stream_ended", f"the stream {name!r} has ended; ask for its result")
