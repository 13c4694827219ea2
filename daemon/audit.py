"""The audit log: who enrolled, deleted or was decided on, and when. It holds no audio and no voiceprint."""

import errno
import logging
import os
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from samevoice.daemon.places import default_store, make_private_folder, private_opener
from samevoice.dsp.errors import SamevoiceError

log = logging.getLogger(__name__)


class AuditLog:
    def __init__(self, path: Path | None, store_path: Path | None) -> None:
        """Without a `path`, the log lies beside the store's file."""
        self.path = path or Path(f"{store_path or default_store()}.audit.jsonl")
        self._append(b"")

    def write(self, action: str, **fields: object) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._append(msgspec.json.encode({"time": time, "action": action} | fields) + b"\n")

    def write_done(self, action: str, **fields: object) -> None:
        """For a change that is already made. An error would tell the user that it was not, so a failure is logged."""
        try:
            self.write(action, **fields)
        except SamevoiceError as error:
            log.error("%s; this was done, but is missing from it: %s %r", error, action, fields)

    def _append(self, line: bytes) -> None:
        # Opening it for each line lets several processes share the file, and lets it be rotated without a signal.
        try:
            make_private_folder(self.path.parent)
            with open(self.path, "ab", buffering=0, opener=private_opener) as file:
                if (written := file.write(line)) < len(line):
                    file.truncate(file.tell() - written)  # half a line would spoil the next one too
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            raise SamevoiceError("audit", f"cannot write the audit log {self.path}: {error.strerror}") from error
