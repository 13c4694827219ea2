"""Stored voices under one model. A voiceprint that is missing or damaged is derived again from the kept speech."""

import logging
from collections.abc import Sequence

from samevoice.daemon.kept_speech import restored
from samevoice.daemon.store import Entry, Store
from samevoice.dsp.errors import SamevoiceError
from samevoice.scoring.group import PEERS
from samevoice.scoring.model import Model
from samevoice.scoring.voice import Voice, enrol

log = logging.getLogger(__name__)

_PER_QUERY = PEERS  # a larger group comes in parts, which bounds the memory and the time that writers wait


class Voiceprints:
    def __init__(self, store: Store, model: Model) -> None:
        self._store, self._model = store, model

    def voice(self, entry: Entry) -> Voice:
        return self._voice(entry, self._store.voiceprints([entry], self._model.fingerprint).get(entry))

    def usable(self, entries: Sequence[Entry]) -> dict[Entry, Voice]:
        """A voice that cannot be had is left out, so that it costs the others nothing."""
        voices = {}
        for start in range(0, len(entries), _PER_QUERY):
            part = entries[start : start + _PER_QUERY]
            stored = self._store.voiceprints(part, self._model.fingerprint)
            for entry in part:
                try:
                    voices[entry] = self._voice(entry, stored.get(entry))
                except SamevoiceError as error:
                    if error.code == "store":
                        raise
        return voices

    def _voice(self, entry: Entry, stored: bytes | None) -> Voice:
        if stored is None:
            return self._derived(entry, "was enrolled with another model")
        try:
            return Voice.from_bytes(self._model, stored)
        except (SamevoiceError, LookupError, ValueError):
            log.warning("the stored voiceprint of %r is damaged", entry.speaker)
            return self._derived(entry, "has a damaged voiceprint")

    def _derived(self, entry: Entry, why: str) -> Voice:
        recordings = self._store.record(entry).recordings
        if not recordings:
            message = f"{entry.speaker!r} {why} and no speech was kept; enrol again with replace"
            raise SamevoiceError("needs_enrolment", message)
        voice = enrol(self._model, [restored(kept) for kept in recordings])
        try:
            self._store.put_voiceprint(entry, self._model.fingerprint, voice.to_bytes())
        except SamevoiceError as error:  # saving it only spares the next process this work
            log.warning("the new voiceprint of %r is in use, but is not saved: %s", entry.speaker, error)
        return voice
