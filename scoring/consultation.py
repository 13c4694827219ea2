"""When the network is asked about a stream, and what it has said.

Everything is scheduled in frames of speech, so that a file and its stream ask about the same stretches:
- the opening: all the speech so far, each time that it reaches one of _OPENINGS, and at an earlier end;
- further pieces, one after another, for as long as the network's opinion of the claim is not firm;
- checks of the last few seconds, when JFA suspects a change of speaker and now and then.
"""

from collections import deque
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np

from samevoice.dsp.arrays import Floats
from samevoice.dsp.band import Band
from samevoice.dsp.filterbanks import FILTERS
from samevoice.scoring.change import BLOCK_FRAMES, YOUNG_BLOCKS, ChangeDetector
from samevoice.scoring.embeddings import EmbeddingSpace, likeness
from samevoice.scoring.model import Model
from samevoice.scoring.network import Network

_OPENINGS = 200, 400, 800
_PIECE, _LEAST_PIECE = 400, 100
_KEPT = 3200  # for further pieces and for enrolment
CHECK = 300
_CHECK_EVERY = 2000
_FREE_CHECKS, _FRAMES_PER_CHECK = 2, 1000  # the most that suspicion can spend
_YOUNG = YOUNG_BLOCKS * BLOCK_FRAMES  # after this a change takes two checks in a row, or false alarms would add up
_SCORED_CHECKS = 4  # the latest count towards the score
_GRACE = 200  # a running score may do without a stretch until this much more has been said


class _Stretch:
    """Some speech, which is embedded at most once in each band."""

    def __init__(self, energies: Floats, stop: int) -> None:
        self.energies, self.stop = energies, stop
        self.embeddings: dict[Band, Future[Floats]] = {}

    def give_up(self) -> None:
        self.embeddings = {band: future for band, future in self.embeddings.items() if not future.cancel()}


class Consultation:
    def __init__(self, model: Model, network: Network, executor: Executor | None) -> None:
        """With an `executor`, the network runs there and nothing waits for it."""
        self._model, self._network, self._executor = model, network, executor
        self.changed = False  # whether a check has found another speaker
        self._awaited: Future[Floats] | None = None
        self._heard = self._reviewed = self._last_check = self._check_count = self._doubts = 0
        self._start = np.empty((_KEPT, FILTERS), np.float16)
        self._recent: Floats = self._start[:0]
        self._stretches: dict[tuple[int, int], _Stretch] = {}
        self._checks: deque[_Stretch] = deque(maxlen=_SCORED_CHECKS)
        self._unjudged: deque[_Stretch] = deque()
        self._points: dict[tuple[str, tuple[_Stretch, ...]], Floats] = {}

    def push(self, energies: Floats) -> None:
        room = self._start[self._heard : self._heard + len(energies)]
        room[:] = energies[: len(room)]
        self._recent = np.concatenate((self._recent, energies))
        self._heard += len(energies)
        self._awaited = None

    def enrolment(self, band: Band) -> tuple[Floats, int]:
        """The embedding of the speech, and how many frames it rests on."""
        energies = self._start[: self._heard]
        return self._network.embed(energies, band), len(energies)

    def opinion(self, system: str, voices: Floats, *, final: bool) -> Floats | None:
        """The speech as a point, heard as far as these voices need. None if there is none yet, or it is behind."""
        fusion = self._model.manifest.systems[system].fusion
        assert fusion is not None
        if self.changed or not (used := self._opening(system, self._heard, final=final)):
            return None
        end = min(self._heard, _KEPT)
        for start in range(_OPENINGS[-1], end - (_LEAST_PIECE if final else _PIECE) + 1, _PIECE):
            if used[-1].stop != start:
                break
            if not fusion.firm[0] < likeness(self._point(system, used), voices).max() < fusion.firm[1]:
                break
            piece = self._stretch(start, min(end, start + _PIECE))
            if self._ready(system, piece):
                used.append(piece)
            elif self._overdue(piece, final=final):
                return None
        for check in self._checks:
            if self._ready(system, check):
                used.append(check)
            elif self._overdue(check, final=final):
                return None
        return self._point(system, used)

    def review(self, system: str, detector: ChangeDetector | None) -> None:
        """Schedule the checks of the speech that `detector` has been through, and judge those that are back."""
        watching = detector is not None and not self.changed
        if detector and watching:
            for stop in range(self._reviewed + BLOCK_FRAMES, detector.frames + 1, BLOCK_FRAMES):
                self._reviewed = stop
                if self._check_due(stop, suspected=stop in detector.suspicions):
                    self._last_check, self._check_count = stop, self._check_count + 1
                    self._checks.append(_Stretch(self._recent[stop - CHECK - self._heard :][:CHECK].copy(), stop))
                    self._unjudged.append(self._checks[-1])
            self._judge_checks(system)
        self._recent = self._recent[self._reviewed - CHECK - self._heard if watching else len(self._recent) :]

    def steadiness(self, system: str) -> float | None:
        """What a check of the last speech would find, for calibration to learn what one speaker gives."""
        stop = min(self._heard, _KEPT)
        return self._against_opening(system, self._stretch(stop - CHECK, stop)) if self._may_check(stop) else None

    def take_awaited(self) -> Future[Floats] | None:
        """An embedding that the last look had to do without."""
        awaited, self._awaited = self._awaited, None
        return awaited

    def give_up(self) -> None:
        """Withdraw the work that has not begun."""
        for stretch in (*self._stretches.values(), *self._checks):
            stretch.give_up()

    def _may_check(self, stop: int) -> bool:
        return stop - CHECK >= _OPENINGS[1]

    def _check_due(self, stop: int, *, suspected: bool) -> bool:
        since, affordable = stop - self._last_check, self._check_count < _FREE_CHECKS + stop // _FRAMES_PER_CHECK
        return since >= _CHECK_EVERY or (suspected and since >= CHECK and affordable and self._may_check(stop))

    def _judge_checks(self, system: str) -> None:
        fusion = self._model.manifest.systems[system].fusion
        assert fusion is not None
        while self._unjudged and not self.changed:
            if (found := self._against_opening(system, self._unjudged[0])) is not None:
                self._doubts = self._doubts + 1 if found < fusion.other_speaker else 0
                self.changed = self._doubts >= (1 if self._unjudged[0].stop <= _YOUNG else 2)
            elif len(self._unjudged) <= _SCORED_CHECKS:
                return
            self._unjudged.popleft().give_up()

    def _against_opening(self, system: str, check: _Stretch) -> float | None:
        opening = self._stretch(0, max(stop for stop in _OPENINGS if stop <= check.stop - CHECK))
        if not (self._ready(system, opening) & self._ready(system, check)):
            return None
        return float(likeness(self._point(system, [check]), self._point(system, [opening])))

    def _opening(self, system: str, heard: int, *, final: bool) -> list[_Stretch]:
        stops = [min(heard, _OPENINGS[-1])] if final else [stop for stop in _OPENINGS if stop <= heard]
        if not stops:
            return []
        if self._ready(system, latest := self._stretch(0, stops[-1])):
            return [latest]
        earlier = self._stretches.get((0, latest.stop // 2))
        if earlier is None or self._overdue(latest, final=final):
            return []
        future = earlier.embeddings.get(self._model.systems[system].settings.band)
        return [earlier] if future and future.done() else []

    def _overdue(self, stretch: _Stretch, *, final: bool) -> bool:
        return final or self._heard > stretch.stop + _GRACE

    def _stretch(self, start: int, stop: int) -> _Stretch:
        return self._stretches.setdefault((start, stop), _Stretch(self._start[start:stop], stop))

    def _ready(self, system: str, stretch: _Stretch) -> bool:
        """Ask for its embedding, if nobody has."""
        band = self._model.systems[system].settings.band
        if band not in stretch.embeddings:
            work = partial(self._network.embed, stretch.energies, band)
            stretch.embeddings[band] = self._executor.submit(work) if self._executor else _finished(work())
        if not (done := stretch.embeddings[band].done()):
            self._awaited = stretch.embeddings[band]
        return done

    def _point(self, system: str, stretches: list[_Stretch]) -> Floats:
        key = system, tuple(stretches)
        if key not in self._points:
            if len(self._points) > 4 * _KEPT // _PIECE:
                self._points.clear()
            band, space = self._model.systems[system].settings.band, embedding_space(self._model, system)
            embeddings = np.stack([stretch.embeddings[band].result() for stretch in stretches])
            self._points[key] = space.point(embeddings, np.array([len(each.energies) for each in stretches]))
        return self._points[key]


def embedding_space(model: Model, system: str) -> EmbeddingSpace:
    space = model.systems[system].embeddings
    assert space is not None
    return space


def _finished(embedding: Floats) -> Future[Floats]:
    future: Future[Floats] = Future()
    future.set_result(embedding)
    return future
