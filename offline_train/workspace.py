"""Where a run keeps what it has computed, so that it resumes after a kill and holds little in memory."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from samevoice.dsp.arrays import Arrays, Floats
from samevoice.dsp.errors import SamevoiceError

Stamp = tuple[str, int, int]

UNFINISHED = ".unfinished"  # ends the name of a folder that the next run may delete


@dataclass(frozen=True)
class Step:
    """A result's place. It is named for everything that it depends on, so a stale result is never found."""

    folder: Path
    key: str

    def then(self, name: str, *inputs: object) -> "Step":
        """The step that follows from this one and from `inputs`."""
        digest = hashlib.sha256(msgspec.json.encode([self.key, name, inputs], enc_hook=str)).hexdigest()
        return Step(self.folder, f"{name}-{digest[:20]}")

    def random(self) -> np.random.Generator:
        return np.random.default_rng(list(self.key.encode()))

    @property
    def path(self) -> Path:
        return self.folder / f"{self.key}.safetensors"

    @property
    def done(self) -> bool:
        return self.path.exists()

    def load(self, *names: str) -> Arrays:
        """The named arrays, or all of them."""
        with self._opened() as file:
            return {name: file.get_tensor(name) for name in names or file.keys()}

    def rows(self, name: str, spans: Iterable[tuple[int, int]]) -> list[Floats]:
        """Runs of an array's rows, from a start to a stop, without reading the rest."""
        with self._opened() as file:
            return [file.get_slice(name)[int(start) : int(stop)] for start, stop in spans]

    def save(self, arrays: Arrays) -> None:
        """The result takes its name only once it is whole."""
        ordered = {name: np.asarray(each, order="C") for name, each in arrays.items()}
        try:
            # A folder, because safetensors makes a temporary file of its own, which a kill would leave.
            with tempfile.TemporaryDirectory(UNFINISHED, dir=self.folder) as scratch:
                safetensors.numpy.save_file(ordered, whole := Path(scratch, "arrays"))
                whole.replace(self.path)
        except OSError as error:
            raise cannot_write(self.folder, error.strerror) from error
        except safetensors.SafetensorError as error:
            raise cannot_write(self.folder, str(error).rpartition("I/O error: ")[2]) from error

    def cached(self, compute: Callable[[], Arrays]) -> Arrays:
        if not self.done:
            self.save(compute())
        return self.load()

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                yield file
        except safetensors.SafetensorError as error:
            raise SamevoiceError("file", f"{self.path} is damaged; delete it and run the same command") from error


def cannot_write(folder: Path, cause: object) -> SamevoiceError:
    return SamevoiceError("file", f"cannot write to {folder}: {cause}. Mend that, and run the same command to go on")


def stamp(path: Path) -> Stamp:
    """What changes when a file does. One that is gone is reported by whatever reads it."""
    try:
        status = path.stat()
    except OSError:
        return str(path), 0, 0
    return str(path), status.st_size, status.st_mtime_ns
