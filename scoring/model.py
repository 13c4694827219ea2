"""A model: a calibrated system for each band, and perhaps a network for a second opinion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from samevoice.dsp.band import Band
from samevoice.scoring.calibration import Calibration
from samevoice.scoring.fusion import Fusion
from samevoice.scoring.labels import Channel
from samevoice.scoring.network import Network
from samevoice.scoring.system import System, SystemSettings

FORMAT_VERSION = 1


class SystemEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    settings: SystemSettings
    calibrations: dict[str, Calibration]  # by `channel_pair`
    fusion: Fusion | None = None  # in a model with a network


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    fingerprint: str
    name: str
    credits: str
    systems: dict[str, SystemEntry]
    training: dict[str, Any]  # a record for people: the settings and the amount of data


def channel_pair(enrolment: Channel, test: Channel) -> str:
    return f"{enrolment}/{test}"


@dataclass(frozen=True, eq=False)
class Model:
    manifest: Manifest
    systems: dict[str, System]
    network: Network | None = None

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    @cached_property
    def preferred(self) -> dict[Band, list[str]]:
        """The systems that can judge audio of each band, best first."""
        return {"narrow": self.names("narrow"), "wide": self.names("wide") + self.names("narrow")}

    def names(self, band: Band) -> list[str]:
        return [name for name, system in self.systems.items() if system.settings.band == band]
