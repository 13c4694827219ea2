"""Work as it travels to another machine: packed without its derived tables, and run there as it would be here."""

import io
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import threadpoolctl

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.subspace import Subspace
from samevoice.scoring.panel import Panel
from samevoice.scoring.system import System
from samevoice.scoring.ubm import Ubm

Needed = Mapping[str, Sequence[Path]]  # files that workers must see, by what to call them

_task_warnings: ContextVar[list[str]] = ContextVar("task_warnings")


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """The tables are several times the size of what they are derived from."""
        match value:
            case System():
                return System.from_arrays, (value.settings, value.arrays())
            case Panel():
                return Panel.from_arrays, (value.arrays(),)
            case Subspace():
                return Subspace, (value.basis,)
            case Ubm():
                return Ubm, (value.weights, value.means, value.variances)
        return NotImplemented


def packed(value: object) -> bytes:
    file = io.BytesIO()
    _Packer(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


@dataclass(frozen=True)
class Outcome:
    result: Any
    warnings: list[str]

    def __add__(self, other: "Outcome") -> "Outcome":
        """Leaves both as they are, since a sum may have to be taken again."""
        total = deepcopy(self.result)
        total += other.result
        return Outcome(total, self.warnings + other.warnings)


class Parcel:
    """What all the tasks of a step share. A worker unpacks it once, for all its threads."""

    def __init__(self, contents: bytes, needed: Needed) -> None:
        self._contents, self._needed = contents, needed
        self._lock = threading.Lock()
        self._work: Callable[[Any], Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self._contents, self._needed)

    def __sizeof__(self) -> int:
        return len(self._contents)

    def run(self, item: bytes) -> Outcome:
        with self._lock:
            if self._work is None:
                # This worker may have joined late. Here `any` will do: a file may also have gone since the start.
                if unseen := out_of_sight(self._needed, any):
                    raise SamevoiceError("cluster", f"a worker {unseen}")
                self._work = pickle.loads(self._contents)
                # For good: BLAS rounds differently with each number of threads, which is set for a whole process.
                threadpoolctl.threadpool_limits(1)
                logging.getLogger("samevoice").addHandler(_COLLECTOR)
        warnings: list[str] = []
        _task_warnings.set(warnings)
        return Outcome(self._work(pickle.loads(item)), warnings)


def out_of_sight(needed: Needed, enough: Callable[[Iterable[bool]], bool]) -> str:
    """What this process lacks, if anything."""
    for name, paths in needed.items():
        if paths and not enough(map(visible, paths)):
            missing = next((path for path in paths if not visible(path)), paths[0])
            return f"cannot see {name} ({missing}). Workers need it at the same path, and must run as the same user"
    return ""


def visible(path: Path) -> bool:
    return os.access(path, os.R_OK)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _task_warnings.get([]).append(record.getMessage())


_COLLECTOR = _Collector(logging.WARNING)
