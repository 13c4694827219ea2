"""Secrets: as the settings give them, and as a request offers them."""

import base64
import hmac
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)


def warn_if_exposed(secret: Path) -> None:
    if secret.stat().st_mode & 0o004:
        log.warning("%s holds a secret, and every user may read it: chmod o-r", secret)


def read_secret(setting: str, value: str | None, file: Path | None) -> str | None:
    if file is None:
        return value
    if value is not None:
        raise SamevoiceError("bad_settings", f"set either {setting} or {setting}_file, not both")
    try:
        secret = file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise SamevoiceError("bad_settings", f"{setting}_file: cannot read {file}: {error}") from error
    if not secret:
        raise SamevoiceError("bad_settings", f"{setting}_file: {file} is empty")
    warn_if_exposed(file)
    return secret


def same_secret(given: str, expected: str) -> bool:
    """In constant time."""
    return hmac.compare_digest(given.encode(errors="backslashreplace"), expected.encode())


def offered_secret(headers: Mapping[str, str]) -> str | None:
    """The Bearer token or the Basic password, which is what a password in a URL becomes and any dialplan can send."""
    scheme, _, text = headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(text).partition(b":")[2].decode()
    return text.strip() if scheme.lower() == "bearer" else None
