"""Doing every first-time cost, compiling and deriving tables, before anyone is waiting."""

from contextlib import suppress

import numpy as np

from samevoice.dsp.errors import SamevoiceError
from samevoice.dsp.files import Audio
from samevoice.dsp.listener import WIDE_RATE
from samevoice.scoring.directions import direction_table
from samevoice.scoring.fitness import check_fit_to_enrol
from samevoice.scoring.hearing import Recording, hear
from samevoice.scoring.model import Model
from samevoice.scoring.panel import Panel
from samevoice.scoring.scores import Question, scores
from samevoice.scoring.statistics import Statistics
from samevoice.scoring.system import System

_LONG_ENROLMENT = 30  # times the buzz: long signatures are searched in another way


def warm_up(model: Model) -> None:
    """Enrol and score a gliding buzz, which passes for speech, under every system."""
    seconds = np.arange(12 * WIDE_RATE) / WIDE_RATE
    cycles = 150 * seconds + 2 * np.sin(2 * np.pi * 2.3 * seconds)
    buzz = Audio(((cycles % 1 - 0.5) * (seconds % 0.5 < 0.35)).astype(np.float32), WIDE_RATE)
    with suppress(SamevoiceError):
        check_fit_to_enrol(buzz)
    hearing = hear(model, Recording(buzz))
    for repeats in (1, _LONG_ENROLMENT):
        hearing.replays(np.tile(hearing.trace.signature(), repeats))
    for evidence in hearing.all_evidence:
        derive_tables(evidence.system)
        channel = evidence.system.settings.channels[0]
        panels = evidence.system.enrol(Statistics.stack([evidence.totals] * 2), [1, 1], [channel] * 2)
        scores([Question(evidence, channel, panel) for panel in (panels[0], Panel.joined(panels))])


def derive_tables(system: System) -> None:
    system.factors.eigenvoice_blocks()
    direction_table(system.factors)
    for channel in system.settings.channels:
        space = system.space(channel)
        for cohort in system.cohorts.values():
            cohort.table(space)
        if channel in system.impostors:
            system.impostors[channel].tables(space)
