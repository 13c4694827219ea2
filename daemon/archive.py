"""A store as one file, to back it up or move it: a header, a record for each name and their checksum, in msgpack."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgpack
import msgspec

from samevoice.daemon.store import Record
from samevoice.dsp.errors import SamevoiceError

_HEADER = {"samevoice_voices": 1}
_MAX_RECORD_BYTES = 1 << 30


def write_archive(path: Path, records: Iterable[Record]) -> int:
    """The file gets its name only once it is whole and on the disk. Only its owner can read it."""
    if os.path.lexists(path):
        raise SamevoiceError("file", f"{path} exists already, and an export overwrites nothing")
    count, digest = 0, hashlib.sha256()
    try:
        descriptor, unfinished = tempfile.mkstemp(".unfinished", f"{path.name}.", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(msgpack.packb(_HEADER))
                for record in records:
                    digest.update(body := msgspec.msgpack.encode(record))
                    file.write(msgpack.packb(body))
                    count += 1
                file.write(msgpack.packb(digest.hexdigest()))
                file.flush()
                os.fsync(descriptor)
            Path(unfinished).rename(path)
        finally:
            Path(unfinished).unlink(missing_ok=True)
    except OSError as error:
        raise SamevoiceError("file", f"cannot write {path}: {error.strerror}") from error
    return count


def read_archive(path: Path) -> Iterator[Record]:
    """Damage may show only after the last record, so read it through once before acting on any."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        items = msgpack.Unpacker(file, max_buffer_size=_MAX_RECORD_BYTES, max_array_len=0, max_map_len=len(_HEADER))
        try:
            if next(items, None) != _HEADER:
                raise SamevoiceError("bad_file", f"{path} is not an export that this version of samevoice can read")
            for item in items:
                if item == digest.hexdigest():
                    return
                if not isinstance(item, bytes):
                    raise ValueError("its checksum differs")
                digest.update(item)
                yield msgspec.msgpack.decode(item, type=Record)
        except (ValueError, RecursionError, msgpack.UnpackException) as error:
            raise SamevoiceError("bad_file", f"{path} is damaged: {error}") from error
    raise SamevoiceError("bad_file", f"{path} has been cut short")
