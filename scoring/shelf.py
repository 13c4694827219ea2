"""Tables that are derived from stored arrays on first use, unless another process has derived them already."""

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

from samevoice.dsp.arrays import Arrays, nested, section


class Table(Protocol):
    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...

    def arrays(self) -> Arrays: ...


Kind = TypeVar("Kind", bound=Table)


class Shelf:
    def __init__(self) -> None:
        self.given: Arrays = {}  # what another process's `arrays` were
        self._tables: dict[str, Any] = {}

    def get(self, name: str, kind: type[Kind], derive: Callable[[], Kind]) -> Kind:
        if name not in self._tables:
            given = section(self.given, name)
            self._tables.setdefault(name, kind.from_arrays(given) if given else derive())
        table: Kind = self._tables[name]
        return table

    def arrays(self) -> Arrays:
        return {key: array for name, each in self._tables.items() for key, array in nested(name, each.arrays()).items()}
