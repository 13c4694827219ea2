"""The audio that both sides are given: a corpus's clips, as 16-bit WAV files at the telephone's rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from product import listed_clips

from samevoice import Excerpt

RATE = 8000
Pcm = NDArray[np.int16]


@dataclass(frozen=True)
class Clip:
    speaker: str
    channel: str | None
    source: Excerpt
    copy: Path

    @cached_property
    def pcm(self) -> Pcm:
        audio = self.source.read()
        samples = audio.samples if audio.rate == RATE else soxr.resample(audio.samples, audio.rate, RATE)
        return np.rint(samples.clip(-1, 1) * 32767).astype("<i2")

    @cached_property
    def wav(self) -> Path:
        return write_wav(self.copy, self.pcm)


def write_wav(path: Path, pcm: Pcm) -> Path:
    soundfile.write(path, pcm, RATE)
    return path


def read_clips(corpus: Path, work: Path) -> list[Clip]:
    """By speaker. A clip is decoded when a job first asks for it."""
    listed = sorted(listed_clips(corpus), key=lambda each: each[0])
    return [Clip(*each, work / f"clip{number}.wav") for number, each in enumerate(listed)]


def audio_seconds(clips: Sequence[Clip]) -> float:
    return sum(len(clip.pcm) for clip in clips) / RATE


def enrolments_and_tests(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Each speaker's first clip, and the rest."""
    first = {clip.speaker: clip for clip in reversed(clips)}
    tests = [clip for clip in clips if clip is not first[clip.speaker]]
    if not tests:
        raise RuntimeError("the corpus needs speakers with more than one clip")
    return list(first.values())[::-1], tests
