"""Samples at any rate to the spectra of the speech in them: the part of the front end that all features share."""

import numpy as np
import soxr

from samevoice.dsp.arrays import Floats
from samevoice.dsp.band import BandJudge
from samevoice.dsp.encodings import check_rate
from samevoice.dsp.spectra import FRAMES_PER_SECOND, FRAMES_PER_STEP, Analyser
from samevoice.dsp.speech import SpeechDetector

NARROW_RATE, WIDE_RATE = 8000, 16000
PIECE_SECONDS = 5  # of a long chunk at a time, which keeps the spectra in the processor's cache


def analysis_rate(rate: int) -> int:
    return WIDE_RATE if rate >= WIDE_RATE else NARROW_RATE


class Listener:
    def __init__(self, rate: int) -> None:
        check_rate(rate)
        self.rate = analysis_rate(rate)
        self.judge = BandJudge()
        self._resampler = None if rate == self.rate else soxr.ResampleStream(rate, self.rate, 1)
        self._analyser = Analyser(self.rate)
        self._detector = SpeechDetector()
        self._frames, self._steps = self._analyser.push(np.empty(0, np.float32))  # those that await a verdict
        self._silent_frames, self._piece = 0, PIECE_SECONDS * rate

    @property
    def pause_seconds(self) -> float:
        """How long nobody has spoken."""
        return self._silent_frames / FRAMES_PER_SECOND

    @property
    def pitch_hz(self) -> float:
        return self._detector.pitch_hz

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        """(frames, bins): the power spectra of the frames newly found to be speech."""
        if len(samples) <= self._piece:
            return self._speech_in(samples, last)
        starts = range(0, len(samples), self._piece)
        return np.concatenate([self._speech_in(samples[n : n + self._piece], last and n == starts[-1]) for n in starts])

    def _speech_in(self, samples: Floats, last: bool) -> Floats:
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(samples, last=last)
        frames, steps = self._analyser.push(samples)
        speech = self._detector.push(frames, steps, last=last)
        frames, steps = np.concatenate((self._frames, frames)), np.concatenate((self._steps, steps))
        decided = len(speech) // FRAMES_PER_STEP
        self._frames, self._steps = frames[len(speech) :].copy(), steps[decided:].copy()

        spoken = speech.nonzero()[0]
        self._silent_frames = len(speech) - 1 - int(spoken[-1]) if len(spoken) else self._silent_frames + len(speech)
        if self.rate == WIDE_RATE:
            self.judge.push(steps[:decided][speech[1::FRAMES_PER_STEP]])
        return frames[spoken]
