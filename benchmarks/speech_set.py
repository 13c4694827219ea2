"""A test set, its trials, and the command line that names it.

A set is a folder with a `manifest.tsv` of path, speaker, session and gender. A path's first folder names its condition,
such as `clean`, `tel` or `room`. Each speaker's sessions go alternately to two halves, and every clip of one half is
tried against the clips of its gender in the other, so that no trial has one session on both sides.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import soundfile

from samevoice.dsp.files import Excerpt
from samevoice.offline_train.batch_scoring import score_trials
from samevoice.offline_train.clips import Clip
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.evaluation import Outcomes, outcomes_of_scores
from samevoice.offline_train.trial_lists import TrialList
from samevoice.offline_train.workers import Workers
from samevoice.scoring.decision import DEFAULT_FALSE_ACCEPT_RATE
from samevoice.scoring.model import Model

Pair = tuple[str, str]  # the conditions of the enrolment and of the test


@dataclass(frozen=True)
class Member:
    clip: Clip
    condition: str
    half: int

    def cut(self, seconds: float | None, voice: str) -> Clip:
        """The product is told nothing of the channel."""
        return replace(self.clip, speaker=voice, channel=None, excerpt=Excerpt(self.clip.excerpt.path, end=seconds))


def corpus_parser(description: str | None, *, keeps: str | None = None, model: bool = False) -> argparse.ArgumentParser:
    """CORPUS; `--work` for a benchmark that `keeps` something between runs; `--model` for one that takes any model."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    if keeps:
        parser.add_argument("--work", type=Path, required=True, help=f"keeps {keeps} between runs")
    if model:
        parser.add_argument("--model", type=Path, help="default: the starter model")
    return parser


def load_set(folder: Path, cache: Path) -> list[Member]:
    """The audio is decoded once, into `cache`."""
    clips, sessions = read_corpus(folder), defaultdict(set)
    for clip in clips:
        sessions[clip.speaker].add(clip.session)
    members = []
    for clip in clips:
        decoded = (cache / folder.name / clip.name).with_suffix(".wav")
        if not decoded.exists():
            decoded.parent.mkdir(parents=True, exist_ok=True)
            audio = clip.excerpt.read()
            soundfile.write(decoded.with_suffix(".part"), audio.samples.clip(-1, 1), audio.rate, format="WAV")
            decoded.with_suffix(".part").replace(decoded)
        half = sorted(sessions[clip.speaker]).index(clip.session) % 2
        members.append(Member(replace(clip, excerpt=Excerpt(decoded)), clip.name.split("/")[0], half))
    return members


def measure(
    model: Model,
    members: list[Member],
    pairs: list[Pair],
    workers: Workers,
    *,
    seconds: float = 10,
    enrolment_seconds: float = 30,
    several: bool = False,
    alone: bool = False,
) -> Outcomes:
    """The outcomes' `channels` name the pair. With `several`, a voice has all its speaker's clips in that half."""
    rows = []
    for half in (0, 1):
        trials, conditions = TrialList([], [], []), []
        for voice in (each for each in members if each.half == half and each.condition in dict(pairs)):
            name, place = voice.clip.name, (voice.clip.speaker, voice.condition, half)
            own = [each for each in members if (each.clip.speaker, each.condition, each.half) == place]
            trials.enrolments.extend(each.cut(enrolment_seconds, name) for each in (own if several else [voice]))
            for test in members:
                pair = voice.condition, test.condition
                if test.half != half and test.clip.gender == voice.clip.gender and pair in pairs:
                    trials.tests.append(test.cut(seconds, name))
                    trials.labels.append("target" if test.clip.speaker == voice.clip.speaker else "nontarget")
                    people = {"speaker": voice.clip.speaker, "path": test.clip.speaker}
                    conditions.append(people | {"enrolment_channel": pair[0], "channel": pair[1]})
        scored = score_trials(model, trials, DEFAULT_FALSE_ACCEPT_RATE, workers, alone=alone)
        rows += [row | condition for row, condition in zip(scored, conditions, strict=True)]
    return outcomes_of_scores(rows)
