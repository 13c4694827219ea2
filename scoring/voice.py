"""A speaker's voiceprints under one model, and enrolment from audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from samevoice.dsp.arrays import Arrays, Floats, nested, section
from samevoice.dsp.band import Band
from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.replay import Words
from samevoice.scoring.embeddings import EmbeddingSpace
from samevoice.scoring.hearing import Hearing, Recording, hear
from samevoice.scoring.model import Model
from samevoice.scoring.panel import Panel
from samevoice.scoring.statistics import Statistics

MIN_ENROLMENT_SECONDS = 2
GOOD_ENROLMENT_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Voice:
    prints: dict[str, Panel]  # by system
    signature: Words  # of the recordings, to know a replay of them

    @property
    def speech_seconds(self) -> float:
        return round(max(float(panel.speech_seconds[0]) for panel in self.prints.values()), 2)

    def to_bytes(self) -> bytes:
        arrays: Arrays = {"signature": self.signature}
        for name, panel in self.prints.items():
            arrays |= nested(name, panel.arrays())
        return safetensors.numpy.save(arrays)

    @classmethod
    def from_bytes(cls, model: Model, data: bytes) -> Self:
        try:
            arrays = safetensors.numpy.load(data)
        except safetensors.SafetensorError as error:
            raise SamevoiceError("store", f"a stored voiceprint is damaged: {error}") from error
        prints = {name: Panel.from_arrays(part) for name in model.systems if (part := section(arrays, name))}
        return cls(prints, arrays["signature"])


def enrol(model: Model, recordings: Sequence[Recording]) -> Voice:
    return enrol_all(model, [hear_enrolment(model, recordings)])[0]


def hear_enrolment(model: Model, recordings: Sequence[Recording]) -> list[Hearing]:
    """One speaker's recordings, heard and found to hold enough speech."""
    hearings = [hear(model, recording, watched=False) for recording in recordings]
    if (heard := _seconds(hearings)) < MIN_ENROLMENT_SECONDS:
        needs = f"at least {MIN_ENROLMENT_SECONDS} s, and better {GOOD_ENROLMENT_SECONDS} s"
        raise SamevoiceError("too_little_speech", f"found {heard:.1f} s of speech; enrolment needs {needs}")
    return hearings


def enrol_all(model: Model, speakers: Sequence[Sequence[Hearing]]) -> list[Voice]:
    """A voice for each speaker. A batch costs much less than its voices one by one."""
    voices = [Voice({}, np.concatenate([each.trace.signature() for each in hearings])) for hearings in speakers]
    for name, system in model.systems.items():
        chosen = {}
        for voice, hearings in zip(voices, speakers, strict=True):
            usable = [hearing for hearing in hearings if name in hearing.systems]
            if system.settings.gender not in (None, max(hearings, key=lambda each: each.speech_seconds).gender):
                continue
            # A scrap of wideband speech must not displace a voiceprint made from much more telephone speech.
            if _seconds(usable) >= max(MIN_ENROLMENT_SECONDS, min(_seconds(hearings), GOOD_ENROLMENT_SECONDS) / 3):
                chosen[voice] = usable
        if chosen:
            flat = [hearing for hearings in chosen.values() for hearing in hearings]
            recordings = Statistics.stack([hearing.evidence(name).totals for hearing in flat])
            channels = [system.nearest(hearing.channel) for hearing in flat]
            panels = system.enrol(recordings, [len(each) for each in chosen.values()], channels)
            for voice, panel in zip(chosen, panels, strict=True):
                voice.prints[name] = panel
                if system.embeddings:
                    panel.embeddings = _embedded(system.embeddings, system.settings.band, chosen[voice])[None]
    return voices


def _embedded(space: EmbeddingSpace, band: Band, hearings: Sequence[Hearing]) -> Floats:
    spoken = [each.consultation for each in hearings if each.consultation and each.speech_seconds]
    embeddings, frames = zip(*(each.enrolment(band) for each in spoken), strict=True)
    return space.point(np.stack(embeddings), np.array(frames))


def _seconds(hearings: Sequence[Hearing]) -> float:
    return sum(hearing.speech_seconds for hearing in hearings)
