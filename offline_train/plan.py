"""Which speakers serve which purpose, and how the work on them is cut into shards."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal

import numpy as np

from samevoice.dsp.errors import SamevoiceError
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.workers import Workers, batched
from samevoice.offline_train.workspace import Stamp, Step, stamp

log = logging.getLogger(__name__)

# The residual is fitted on speakers whom the eigenvoices did not see, and the calibration on speakers whom nothing saw.
Role = Literal["eigenvoices", "residual", "calibration"]

MIN_SPEAKERS = 12
_CALIBRATION_SPEAKERS = 4, 20, 60  # at least; wanted, even from speakers with one session; at most
_SHARD_SECONDS = 600
_TASK_CLIPS = 200


@dataclass(frozen=True)
class Speaker:
    number: int
    sessions: list[list[Clip]]  # every clip has its end set
    stamps: list[Stamp]  # of the files when they were found, so that one that goes later renames no step

    @property
    def clips(self) -> list[Clip]:
        return [clip for session in self.sessions for clip in session]

    @property
    def seconds(self) -> float:
        return sum(map(clip_seconds, self.clips))


@dataclass(frozen=True)
class Shard:
    role: Role
    speakers: list[Speaker]

    def step(self, before: Step) -> Step:
        """The step that stands for its audio."""
        return before.then("audio", self)


def clip_seconds(clip: Clip) -> float:
    return (clip.excerpt.end or 0) - clip.excerpt.start


def find_speakers(clips: Sequence[Clip], most_seconds: float, workers: Workers) -> list[Speaker]:
    """Group the readable clips, keeping at most `most_seconds` of each speaker, evenly from their sessions."""
    grouped: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for found in workers.map("Finding the recordings", _measured, batched(clips, _TASK_CLIPS)):
        for clip in found:
            grouped[clip.speaker][clip.session].append(clip)
    if len(grouped) < MIN_SPEAKERS:
        message = f"it takes at least {MIN_SPEAKERS} speakers with readable audio, and found {len(grouped)}"
        raise SamevoiceError("too_little_data", message)
    kept = (_capped(list(sessions.values()), most_seconds) for _, sessions in sorted(grouped.items()))
    return [
        Speaker(number, sessions, [stamp(clip.excerpt.path) for session in sessions for clip in session])
        for number, sessions in enumerate(kept)
    ]


def _measured(clips: Sequence[Clip]) -> list[Clip]:
    found = []
    for clip in clips:
        try:
            found.append(replace(clip, excerpt=replace(clip.excerpt, end=clip.excerpt.start + clip.excerpt.seconds())))
        except SamevoiceError as error:
            log.warning("Skipped %s", error)
    return found


def _capped(sessions: list[list[Clip]], room: float) -> list[list[Clip]]:
    kept: list[list[Clip]] = [[] for _ in sessions]
    longest = max(30, room / len(sessions))
    for clips in zip_longest(*sessions):
        for session, clip in zip(kept, clips, strict=True):
            if clip and room > 0:
                seconds = min(clip_seconds(clip), longest, room)
                session.append(replace(clip, excerpt=replace(clip.excerpt, end=clip.excerpt.start + seconds)))
                room -= seconds
    return [session for session in kept if session]


def make_shards(speakers: Sequence[Speaker], random: np.random.Generator) -> list[Shard]:
    shuffled = [speakers[n] for n in random.permutation(len(speakers))]
    returning = [speaker for speaker in shuffled if len(speaker.sessions) > 1]
    least, wanted, most = _CALIBRATION_SPEAKERS
    count = min(most, max(least, min(wanted, len(speakers) // 5), len(returning) // 3))
    if len(returning) < count:
        log.warning(
            "Too few speakers (%d) have a second session, so the calibration also compares halves of one recording. "
            "The false-accept rate is not affected, but the llr will be overconfident.",
            len(returning),
        )
    once = sorted((each for each in shuffled if len(each.sessions) == 1), key=lambda each: -min(each.seconds, 60))
    calibration = (returning + once)[:count]
    taken = {speaker.number for speaker in calibration}
    rest = [speaker for speaker in shuffled if speaker.number not in taken]
    split = max(2, len(rest) // 12)
    roles: dict[Role, list[Speaker]] = {
        "eigenvoices": rest[split:],
        "residual": rest[:split],
        "calibration": calibration,
    }
    return [shard for role, members in roles.items() for shard in shards_of(role, members)]


def shards_of(role: Role, speakers: Sequence[Speaker]) -> list[Shard]:
    shards, room = [], 0.0
    for speaker in speakers:
        if room <= 0:
            shards.append(Shard(role, []))
            room = _SHARD_SECONDS
        shards[-1].speakers.append(speaker)
        room -= speaker.seconds
    return shards
