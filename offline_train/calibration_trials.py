"""Trials among held-out speakers, scored by the same code as a live stream and looked at as they grow."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samevoice.dsp.arrays import Flags, Floats, Integers
from samevoice.dsp.spectra import FRAMES_PER_SECOND
from samevoice.offline_train.calibration_fit import ScoredTrials
from samevoice.offline_train.cohorts import BATCH, heard
from samevoice.offline_train.dataset import Part, spread_out
from samevoice.offline_train.pieces import Pieces
from samevoice.offline_train.workers import Workers, batched
from samevoice.scoring.assessment import Circumstances, in_context
from samevoice.scoring.calibration import Scores, peer_level
from samevoice.scoring.evidence import Answer, Evidence
from samevoice.scoring.labels import Channel
from samevoice.scoring.model import channel_pair
from samevoice.scoring.panel import Panel
from samevoice.scoring.scores import Question, scores
from samevoice.scoring.system import System

_VOICES, _TESTS = 400, 500  # for each channel
_ENROLMENT_FRAMES = 300, 600, 1200, 4000, 4000
_TEST_FRAMES = 80, 120, 170, 240, 340, 480, 680, 960, 1350, 1900, 2700
_TEST_BATCH = 20


class Look(NamedTuple):
    test: int
    seconds: float
    answers: list[Answer]  # for each panel


def calibration_trials(
    system: System,
    channels: Sequence[Channel],
    parts: Sequence[Part],
    speeds: int,
    random: np.random.Generator,
    workers: Workers,
) -> dict[str, ScoredTrials]:
    """By pair of channels."""
    panels, owners = [], []
    for channel in channels:
        pieces, runs = spread_out(parts, channel, _VOICES, random)
        runs = [run[: random.choice(_ENROLMENT_FRAMES)] for run in runs]
        parts_of_panel = workers.map("Calibration voices", partial(_enrolled, system, channel), batched(runs, BATCH))
        panels.append(Panel.joined(parts_of_panel))
        owners.append(pieces)

    trials: dict[str, ScoredTrials] = {}
    for channel in channels:
        tests, runs = spread_out(parts, channel, _TESTS, random)
        looking = partial(_looks, system, channel, panels)
        looking([(0, runs[0][: _TEST_FRAMES[0]])])  # so that each table is derived once, not by every worker
        batches = workers.map(f"Calibration trials, {channel}", looking, batched([*enumerate(runs)], _TEST_BATCH))
        looks = [look for batch in batches for look in batch]
        trials |= scored_trials(looks, channel, tests, panels, owners, speeds)
    return trials


def scored_trials(
    looks: Sequence[Look],
    channel: Channel,
    tests: Pieces,
    panels: Sequence[Panel],
    owners: Sequence[Pieces],
    speeds: int,
) -> dict[str, ScoredTrials]:
    """By pair of channels. The other speakers at the test's speed stand in for the store."""
    everyone = np.concatenate(owners)
    peers = _same_speed(tests, everyone, speeds) & (tests["speaker"][:, None] != everyone["speaker"])
    around = [np.concatenate([each.values for each in look.answers])[peers[look.test]] for look in looks]
    levels = [(peer_level(values), len(values)) for values in around]
    trials, tested = {}, np.array([look.test for look in looks])
    for number, (panel, voices) in enumerate(zip(panels, owners, strict=True)):
        found = [
            Circumstances(look.answers[number], panel, look.seconds, *level)
            for look, level in zip(looks, levels, strict=True)
        ]
        trials[channel_pair(panel.channel, channel)] = _chosen(in_context(found), tested, tests, voices, speeds)
    return trials


def _enrolled(system: System, channel: Channel, runs: Sequence[Floats]) -> Panel:
    return Panel.joined(system.enrol(heard(system, channel, runs), [1] * len(runs), [channel] * len(runs)))


def _looks(system: System, channel: Channel, panels: list[Panel], runs: Sequence[tuple[int, Floats]]) -> list[Look]:
    streams, looks = {test: Evidence(system, channel) for test, _ in runs}, []
    for start, stop in pairwise((0, *_TEST_FRAMES)):
        going = [(test, run) for test, run in runs if len(run) > start]
        for test, run in going:
            streams[test].push(run[start:stop])
        answers = iter(scores([Question(streams[test], channel, panel) for test, _ in going for panel in panels]))
        for test, run in going:
            looks.append(Look(test, min(stop, len(run)) / FRAMES_PER_SECOND, [next(answers) for _ in panels]))
    return looks


def _same_speed(tests: Pieces, voices: Pieces, speeds: int) -> Flags:
    return np.asarray(tests["voice"][:, None] % speeds == voices["voice"] % speeds)


def _chosen(found: Scores, tested: Integers, tests: Pieces, voices: Pieces, speeds: int) -> ScoredTrials:
    """Targets come from another session. Impostors are of the same gender and speed, as one who means it would be."""

    def same(label: str) -> Flags:
        return np.asarray(tests[label][:, None] == voices[label])

    alike = same("gender") & _same_speed(tests, voices, speeds)
    impostors = alike & ~same("speaker") if (alike & ~same("speaker")).any() else ~same("speaker")
    looks, columns = np.nonzero((impostors | (same("voice") & ~same("session")))[tested])
    rows = tested[looks]
    return ScoredTrials(
        Scores(*(field[looks * len(voices) + columns] for field in found)),
        same("voice")[rows, columns],
        rows * len(voices) + columns,
        np.stack((tests["speaker"][rows], voices["speaker"][columns]), axis=1),
    )
