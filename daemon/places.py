"""Where the store and the sockets are by default. The daemon, its clients and the command line all ask here."""

import os
import re
import warnings
from pathlib import Path

import platformdirs

from samevoice.dsp.errors import SamevoiceError


def default_store() -> str:
    return os.environ.get("SAMEVOICE_STORE") or str(platformdirs.user_data_path("samevoice") / "voices.db")


def default_endpoint(name: str) -> str:
    """The address of the `control` or `events` socket, in a folder that only this user can enter."""
    if chosen := os.environ.get(f"SAMEVOICE_{name.upper()}"):
        return chosen
    with warnings.catch_warnings(action="ignore"):  # of falling back to the temporary folder, which is checked below
        folder = platformdirs.user_runtime_path("samevoice")
    make_private_folder(folder)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise SamevoiceError("unsafe", f"{folder} must belong to you and be closed to others (mode 700)")
    return f"ipc://{folder / name}"


def without_password(store: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(://[^:/@]*:).*@", r"\1***@", store))


def make_private_folder(folder: Path) -> None:
    """Create whatever is missing of `folder`, for the owner alone."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def private_opener(path: str | os.PathLike[str], flags: int) -> int:
    """An `opener` for `open` that creates files which only the owner can read."""
    return os.open(path, flags, 0o600)
