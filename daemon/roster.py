"""A group of voices that follows the store."""

import threading
from collections.abc import Callable, Mapping

from samevoice.daemon.store import Entry
from samevoice.scoring.group import NOBODY, Group
from samevoice.scoring.voice import Voice


class Roster:
    """`group` is as last read, and never waits. It is the same object for as long as its entries are the same."""

    def __init__(
        self,
        entries: Callable[[], list[Entry]],
        load: Callable[[list[Entry]], Mapping[Entry, Voice]],
        prepare: Callable[[Group], None] | None = None,
    ) -> None:
        self._entries, self._load, self._prepare = entries, load, prepare
        self._known: dict[Entry, Voice | None] = {}
        self._reading = threading.Lock()
        self.group = NOBODY

    @property
    def listed(self) -> bool:
        """Whether it has any entry, usable or not."""
        return bool(self._known)

    def refresh(self) -> Group:
        """Only voices with a new revision are read again."""
        with self._reading:
            entries, known = self._entries(), self._known
            if entries != list(known):
                loaded = self._load([entry for entry in entries if entry not in known])
                voices = {entry: known.get(entry) or loaded.get(entry) for entry in entries}
                group = Group({entry.speaker: voice for entry, voice in voices.items() if voice})
                if self._prepare:
                    self._prepare(group)
                self.group, self._known = group, voices
            return self.group
