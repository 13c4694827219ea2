"""A labelled piece of audio, and how a row of a list describes one."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from samevoice.dsp.files import Excerpt
from samevoice.offline_train.tables import Row
from samevoice.scoring.hearing import Recording
from samevoice.scoring.labels import Channel, Gender

CHANNELS = {"tel": "tel", "telephone": "tel", "phone": "tel", "mic": "mic", "microphone": "mic"}
GENDERS = {"f": "f", "female": "f", "m": "m", "male": "m"}
_SIDES = {"1": "1", "a": "1", "left": "1", "2": "2", "b": "2", "right": "2"} | {str(n): str(n) for n in range(3, 9)}


@dataclass(frozen=True)
class Clip:
    speaker: str
    name: str  # as the list gave it
    excerpt: Excerpt
    session: str = ""
    channel: Channel | None = None
    gender: Gender | None = None

    def read(self) -> Recording:
        return Recording(self.excerpt.read(), self.channel, self.gender)


def resolved(name: str, folder: Path) -> Path:
    """Relative paths start at `folder`, and may be written with Windows' separator."""
    path = folder.absolute() / name
    return path if "\\" not in name or is_there(path) else folder.absolute() / name.replace("\\", "/")


def is_there(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - pathlib raises for a name that is too long or a folder that is closed


def times(row: Row) -> tuple[float, float | None]:
    start, end = row.number("start") or 0.0, row.number("end")
    if start < 0 or (end is not None and end <= start):
        raise row.error("the start must not be negative, and the end must come after it")
    return start, end


def clip_of(row: Row) -> Clip:
    side = row.choice("side", _SIDES)
    return Clip(
        row.required("speaker"),
        row.required("path"),
        Excerpt(resolved(row["path"], row.file.parent), int(side) if side else None, *times(row)),
        row["session"] or row["path"],
        cast(Channel | None, row.choice("channel", CHANNELS)),
        cast(Gender | None, row.choice("gender", GENDERS)),
    )
