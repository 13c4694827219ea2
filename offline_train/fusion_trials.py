"""Trials that both JFA and the network score, by the same code as a live stream and looked at as they grow."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np

from samevoice.offline_train.calibration_fit import ScoredTrials
from samevoice.offline_train.calibration_trials import Look, scored_trials
from samevoice.offline_train.pieces import PIECE, Pieces
from samevoice.offline_train.plan import Speaker
from samevoice.offline_train.takes import Takes
from samevoice.offline_train.workers import Workers
from samevoice.scoring.assessment import MIN_SPEECH_SECONDS
from samevoice.scoring.embeddings import likeness
from samevoice.scoring.evidence import Answer
from samevoice.scoring.hearing import Hearing, Recording, hear
from samevoice.scoring.labels import GENDERS, Channel
from samevoice.scoring.model import Model
from samevoice.scoring.panel import Panel
from samevoice.scoring.scores import Question, scores
from samevoice.scoring.voice import MIN_ENROLMENT_SECONDS, enrol_all

_SESSIONS = 3
_ENROLMENT_SECONDS = 4, 8, 16, 40, 40
_LOOK_SECONDS = 1.4, 2.8, 3.8, 5.4, 7.5, 10.5, 15, 22

_Label = tuple[int, int, int]  # speaker, session and gender
_Voices = dict[str, dict[Channel, Panel]]  # by system


@dataclass
class Tests:
    """Those of one system through one channel. The looks hold an answer for each of the system's panels."""

    labels: list[_Label] = field(default_factory=list)
    jfa: list[Look] = field(default_factory=list)
    network: list[Look] = field(default_factory=list)
    steadiness: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class FusionTrials:
    panels: list[Panel]
    owners: list[Pieces]
    tests: dict[Channel, Tests]

    def scored(self, looks: Callable[[Tests], list[Look]]) -> dict[str, ScoredTrials]:
        """By pair of channels."""
        found: dict[str, ScoredTrials] = {}
        for channel, tests in self.tests.items():
            found |= scored_trials(looks(tests), channel, _as_pieces(tests.labels), self.panels, self.owners, 1)
        return found


def fusion_trials(model: Model, speakers: Sequence[Speaker], workers: Workers) -> dict[str, FusionTrials]:
    """By system. The model's fusions are placeholders under which the network hears everything."""
    enrolled: dict[str, dict[Channel, list[tuple[_Label, Panel]]]] = defaultdict(lambda: defaultdict(list))
    for prints in workers.map("Enrolling", partial(_enrolled, model), speakers):
        for name, label, panel in prints:
            enrolled[name][panel.channel].append((label, panel))
    voices = {
        name: {channel: Panel.joined(panel for _, panel in each) for channel, each in by_channel.items()}
        for name, by_channel in enrolled.items()
    }
    trials = {
        name: FusionTrials(
            [*voices[name].values()],
            [_as_pieces([label for label, _ in each]) for each in by_channel.values()],
            defaultdict(Tests),
        )
        for name, by_channel in enrolled.items()
    }
    for tried in workers.map("Trials", partial(_tried, model, voices), speakers):
        for name, channel, one in tried:
            tests = trials[name].tests[channel]
            tests.jfa += [look._replace(test=len(tests.labels)) for look in one.jfa]
            tests.network += [look._replace(test=len(tests.labels)) for look in one.network]
            tests.labels += one.labels
            tests.steadiness += one.steadiness
    return trials


def _as_pieces(labels: Sequence[_Label]) -> Pieces:
    pieces = np.zeros(len(labels), PIECE)
    pieces["speaker"], pieces["session"], pieces["gender"] = np.transpose(labels)
    pieces["voice"] = pieces["speaker"]
    return pieces


def _enrolled(model: Model, speaker: Speaker) -> list[tuple[str, _Label, Panel]]:
    takes, prints = Takes(speaker, _SESSIONS - 1, seed=1), []
    for session in range(len(takes)):
        for recording in takes.of(session, takes.random.choice(_ENROLMENT_SECONDS)):
            if (hearing := hear(model, recording, watched=False)).speech_seconds >= MIN_ENROLMENT_SECONDS:
                label = speaker.number, session, GENDERS.index(hearing.gender)
                found = enrol_all(model, [[hearing]])[0].prints
                prints += [(name, label, panel) for name, panel in found.items() if panel.embeddings is not None]
    return prints


def _tried(model: Model, voices: _Voices, speaker: Speaker) -> list[tuple[str, Channel, Tests]]:
    takes, tried = Takes(speaker, _SESSIONS, seed=2), []
    for number in range(_SESSIONS if len(takes) > 1 else len(takes)):
        for recording in takes.of(number % len(takes), _LOOK_SECONDS[-1]):
            hearing, found = _followed(model, voices, recording)
            for name, tests in found.items():
                system = model.systems[name]
                if name in hearing.systems and system.settings.gender in (None, hearing.gender):
                    tests.labels.append((speaker.number, number % len(takes), GENDERS.index(hearing.gender)))
                    tried.append((name, system.nearest(hearing.channel), tests))
    return tried


def _followed(model: Model, voices: _Voices, recording: Recording) -> tuple[Hearing, dict[str, Tests]]:
    audio = recording.audio
    hearing = Hearing(model, audio.rate, recording.channel, recording.gender, watched=False)
    assert hearing.consultation
    found: dict[str, Tests] = defaultdict(Tests)
    for start, stop in pairwise((0, *_LOOK_SECONDS)):
        hearing.push(audio.samples[round(start * audio.rate) : round(stop * audio.rate)])
        if start >= audio.seconds or hearing.speech_seconds < MIN_SPEECH_SECONDS:
            continue
        names = [name for name in hearing.systems if name in voices]
        questions = [
            Question(hearing.evidence(name), model.systems[name].nearest(hearing.channel), panel)
            for name in names
            for panel in voices[name].values()
        ]
        answers = iter(scores(questions))
        for name in names:
            points = [panel.embeddings for panel in voices[name].values() if panel.embeddings is not None]
            # Before the network's first turn, only a stream that ends has its opinion.
            running = hearing.consultation.opinion(name, points[0], final=False)
            point = hearing.consultation.opinion(name, points[0], final=True) if running is None else running
            assert point is not None
            jfa = [next(answers) for _ in points]
            found[name].jfa.append(Look(0, hearing.speech_seconds, jfa))
            network = [Answer(likeness(point, each), jfa[0].strangeness) for each in points]
            found[name].network.append(Look(0, hearing.speech_seconds, network))
    for name, tests in found.items():
        if (steadiness := hearing.consultation.steadiness(name)) is not None:
            tests.steadiness.append(steadiness)
    return hearing, found
