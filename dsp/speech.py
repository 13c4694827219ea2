"""Which frames are speech.

Every test is a ratio, so the level does not matter. A frame is speech when it
- stands above the noise floor and is not far below the recent peak (not a pause);
- lies near the evenly spaced harmonics of a voice, clear ones within 3 s (not noise, and not a key or ring tone);
- is not part of a stretch whose partials stay where they are, as notes do and a speaking voice's do not (not music).
"""

import numpy as np

from samevoice.dsp.arrays import Flags, Floats, Integers, kernel
from samevoice.dsp.context import Context
from samevoice.dsp.spectra import FRAMES_PER_STEP, STEP_BIN_HZ

# Spans, in steps of 40 ms.
AHEAD = 4
_BEHIND = 75
_VOICE_BEHIND = 8
_HOLD = 4

_ABOVE_FLOOR = 4.0
_BELOW_PEAK = 10**-3.5
_VOICED, _CLEARLY_VOICED = 0.5, 0.63
_TONE_REMAINDER = 0.02
_HELD = 0.3

# Ranges of step bins. Sub-bands span 190 to 3400 Hz, harmonics are sought from 125 to 1375 Hz, and notes to 2600 Hz.
_EDGES = np.array([12, 36, 64, 104, 156, 218])
_FIRST, _HARMONIC_BINS, _PARTIAL_BINS, _SMOOTHING = 8, 80, 160, 7

# Columns of a step's cues. After them come the sub-band powers of the whole step, then of each of its frames.
_VOICING, _PITCH, _HOLDING, _POWERS = 0, 1, 2, 3
_BANDS = len(_EDGES) - 1

_PERIODS = np.arange(1 / 450, 1 / 65, 1 / 8000)


def _combs() -> Floats:
    """(pitches, bins): unit-length ripples with a crest at each harmonic."""
    combs = np.cos(2 * np.pi * _PERIODS[:, None] * (_FIRST + np.arange(_HARMONIC_BINS)) * STEP_BIN_HZ)
    unit: Floats = combs / np.linalg.norm(combs, axis=1, keepdims=True)
    return unit.astype(np.float32)


_COMBS = _combs()


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return float(total)


@kernel
def _total(values: Floats) -> float:
    total = np.float32(1e-30)
    for k in range(len(values)):
        total += values[k]
    return float(total)


@kernel
def _highest(values: Floats) -> int:
    """numba's `argmax` and `max` would import scipy.linalg at every start."""
    place = 0
    for k in range(len(values)):
        if values[k] > values[place]:
            place = k
    return place


@kernel
def _partials(steps: Floats) -> Floats:
    """(steps, bins): each magnitude against its neighbourhood's, which leaves the peaks and removes the envelope."""
    partials = np.empty((len(steps), _PARTIAL_BINS), np.float32)
    for step in range(len(steps)):
        magnitude = np.sqrt(steps[step, : _FIRST + _PARTIAL_BINS + _SMOOTHING + 1])
        around = np.full(_PARTIAL_BINS, 1e-20, np.float32)
        for shift in range(_FIRST - _SMOOTHING, _FIRST + _SMOOTHING + 1):
            shifted = magnitude[shift:]
            for k in range(_PARTIAL_BINS):
                around[k] += shifted[k]
        for k in range(_PARTIAL_BINS):
            partials[step, k] = magnitude[_FIRST + k] * (2 * _SMOOTHING + 1) / around[k] - 1
    return partials


@kernel
def _is_tone(power: Floats) -> bool:
    """Whether two peaks hold nearly all the power."""
    rest = power.copy()
    for _ in range(2):
        peak = _highest(rest)
        rest[max(0, peak - 3) : peak + 4] = 0
    return _total(rest) < _TONE_REMAINDER * _total(power)


@kernel
def _cues(frames: Floats, steps: Floats, partials: Floats, combs: Floats) -> Floats:
    """(steps, cues). `partials` ends with these steps' and starts with up to _HOLD earlier ones."""
    cues = np.zeros((len(steps), _POWERS + _BANDS * (1 + FRAMES_PER_STEP)), np.float32)
    for step in range(len(steps)):
        row = step + len(partials) - len(steps)
        now = partials[row]
        low = now[:_HARMONIC_BINS]
        best = 0.0
        for pitch in range(len(combs)):
            match = _dot(low, combs[pitch])
            if match > best:
                best, cues[step, _PITCH] = match, pitch
        best /= np.sqrt(_dot(low, low) + 1e-9)
        if best > _VOICED and not _is_tone(steps[step, _FIRST : _EDGES[-1]]):
            cues[step, _VOICING] = best
        before = partials[max(0, row - _HOLD)]
        if row >= _HOLD and max(now[_highest(now)], before[_highest(before)]) > 0:
            cues[step, _HOLDING] = _dot(now, before) / np.sqrt(_dot(now, now) * _dot(before, before) + 1e-9)
        for band in range(_BANDS):
            start, stop = _EDGES[band], _EDGES[band + 1]
            # A step's spectrum has twice the bins of a frame's, and 2.4 times the power in each.
            cues[step, _POWERS + band] = _total(steps[step, start:stop]) / 4.8
            for frame in range(FRAMES_PER_STEP):
                power = frames[step * FRAMES_PER_STEP + frame, start // 2 : stop // 2]
                cues[step, _POWERS + _BANDS * (1 + frame) + band] = _total(power)
    return cues


@kernel
def _decide(cues: Floats, first: int, stop: int, pitch_counts: Integers) -> Flags:
    """Whether each frame of the steps `first` to `stop` is speech. The pitches of those that are get counted."""
    speech = np.zeros((stop - first) * FRAMES_PER_STEP, np.bool_)
    levels = np.empty(len(cues), np.float32)
    for step in range(len(cues)):
        levels[step] = _total(cues[step, _POWERS : _POWERS + _BANDS])
    weights = np.sqrt(np.sqrt(levels))
    floor = np.empty(_BANDS, np.float32)
    for step in range(first, stop):
        start, end = max(0, step - _BEHIND), min(len(cues), step + AHEAD + 1)
        peak = 0.0
        floor[:] = 1e30
        for other in range(start, end):
            peak = max(peak, levels[other])
            for band in range(_BANDS):
                floor[band] = min(floor[band], cues[other, _POWERS + band])

        held, total = 0.0, 0.0
        voiced_nearby, clearly_voiced = False, False
        for other in range(start, end):
            held += weights[other] * cues[other, _HOLDING]
            total += weights[other]
            if other > start and levels[other] > _BELOW_PEAK * peak:
                before, now = cues[other - 1, _VOICING], cues[other, _VOICING]
                if min(before, now) > 0:
                    voiced_nearby |= other >= step - _VOICE_BEHIND
                    clearly_voiced |= before + now > 2 * _CLEARLY_VOICED and cues[other, _HOLDING] < _HELD
        if not (voiced_nearby and clearly_voiced) or held > _HELD * total:
            continue

        pitch_counts[int(cues[step, _PITCH])] += cues[step, _VOICING] > 0
        for frame in range(FRAMES_PER_STEP):
            powers = cues[step, _POWERS + _BANDS * (1 + frame) :][:_BANDS]
            rise = 0.0
            for band in range(_BANDS):
                rise += powers[band] / (floor[band] + 1e-9 * peak) / _BANDS
            audible = rise > _ABOVE_FLOOR and _total(powers) > _BELOW_PEAK * peak
            speech[(step - first) * FRAMES_PER_STEP + frame] = audible
    return speech


class SpeechDetector:
    def __init__(self) -> None:
        self._partials = Context(_HOLD)
        self._cues = Context(_BEHIND + AHEAD)
        self._undecided = 0
        self._pitch_counts = np.zeros(len(_PERIODS), np.int64)

    @property
    def pitch_hz(self) -> float:
        """The median pitch of the speech so far."""
        return float(1 / _PERIODS[np.searchsorted(self._pitch_counts.cumsum(), self._pitch_counts.sum() / 2)])

    def push(self, frames: Floats, steps: Floats, *, last: bool) -> Flags:
        """Verdicts on the oldest frames that have none yet. They run AHEAD steps late until the `last` call."""
        cues = self._cues.extend(_cues(frames, steps, self._partials.extend(_partials(steps)), _COMBS))
        waiting = self._undecided + len(steps)
        self._undecided = 0 if last else min(waiting, AHEAD)
        return _decide(cues, len(cues) - waiting, len(cues) - self._undecided, self._pitch_counts)
