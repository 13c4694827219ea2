"""Choosing the impostor recordings of z-norm and enrolling the voices of t-norm."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from samevoice.dsp.arrays import Arrays, Floats, joined
from samevoice.offline_train.dataset import Part, spread_out
from samevoice.offline_train.workers import Workers, batched
from samevoice.scoring.evidence import Evidence, settle
from samevoice.scoring.labels import Channel
from samevoice.scoring.panel import Panel
from samevoice.scoring.recordings import Recordings
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.system import System

BATCH = 40  # voices enrolled at a time

Maker = Callable[[System, Channel, Sequence[Floats]], Arrays]


def with_cohorts(
    system: System,
    channels: Sequence[Channel],
    impostors: int,
    voices: int,
    parts: Sequence[Part],
    random: np.random.Generator,
    workers: Workers,
) -> System:
    """A copy with so many new impostors and voices for each of `channels`, in place of as many of any that it has."""
    system = replace(system, impostors={**system.impostors}, cohorts={**system.cohorts}, speakers={**system.speakers})
    numbered = max((speakers.max() + 1 for speakers in system.speakers.values()), default=0)

    def renewed(key: str, old: Recordings | Panel | None, count: int, make: Maker, channel: Channel) -> Arrays:
        pieces, runs = spread_out(parts, channel, count, random)
        new = joined([*workers.map(f"Cohorts, {channel}", partial(make, system, channel), batched(runs, BATCH))])
        new["speakers"] = pieces["speaker"] + numbered
        if old is not None:
            kept = random.permutation(len(system.speakers[key]))[len(pieces) :]
            earlier = old.arrays() | {"speakers": system.speakers[key]}
            new = joined([{name: array[kept] for name, array in earlier.items()}, new])
        system.speakers[key] = new.pop("speakers")
        return new

    for channel in channels:
        arrays = renewed(f"cohort.{channel}", system.cohorts.get(channel), voices, _voices, channel)
        system.cohorts[channel] = Panel.from_arrays(arrays)
    for channel in channels:
        arrays = renewed(f"impostors.{channel}", system.impostors.get(channel), impostors, _recordings, channel)
        system.impostors[channel] = Recordings.from_arrays(arrays)
    for channel, cohort in system.cohorts.items():
        rows = [slice(start, start + BATCH) for start in range(0, len(cohort), BATCH)]
        z_norms = workers.map(f"z-norm, {channel}", partial(_z_norm, system, channel), rows)
        system.cohorts[channel] = replace(cohort, z_norm=np.concatenate([*z_norms]))
    return system


def heard(system: System, channel: Channel, runs: Sequence[Floats]) -> Statistics:
    """The statistics that the system would gather from each run, were it a live stream."""
    streams = [Evidence(system, channel) for _ in runs]
    for evidence, run in zip(streams, runs, strict=True):
        evidence.push(run)
    settle(streams)
    return Statistics.stack([evidence.totals for evidence in streams])


def _recordings(system: System, channel: Channel, runs: Sequence[Floats]) -> Arrays:
    return Recordings.of(heard(system, channel, runs)).arrays()


def _voices(system: System, channel: Channel, runs: Sequence[Floats]) -> Arrays:
    """Not yet z-normed: that waits for the new impostors."""
    bare = replace(system, impostors={})
    return Panel.joined(bare.voices(heard(system, channel, runs), [1] * len(runs), [channel] * len(runs))).arrays()


def _z_norm(system: System, channel: Channel, rows: slice) -> Floats:
    """Pairs from one speaker are left out."""
    speakers = system.speakers[f"cohort.{channel}"][rows, None]
    strangers = {each: speakers != system.speakers[f"impostors.{each}"] for each in system.impostors}
    return system.z_norm(system.cohorts[channel].offsets.rows(rows), strangers)
