"""One live stream in an engine: the audio that waits, what has been heard, and who the speaker claims to be."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import soxr

from samevoice.daemon.events import Fields
from samevoice.daemon.intent import Enrolment
from samevoice.daemon.kept_speech import LiveSpeech
from samevoice.daemon.last_word import LastWord
from samevoice.daemon.lookout import Lookout
from samevoice.daemon.settings import Settings
from samevoice.daemon.voices import Claimed
from samevoice.dsp.arrays import Floats
from samevoice.dsp.encodings import Decoder, Encoding
from samevoice.dsp.mislabelling import EncodingCheck, RateCheck
from samevoice.scoring.decision import Verdict
from samevoice.scoring.group import Group
from samevoice.scoring.hearing import Hearing
from samevoice.scoring.labels import Channel
from samevoice.scoring.model import Model
from samevoice.scoring.trials import Trial, undecided

_PAUSE_STEP = 0.1  # seconds between looks for the end of an utterance


@dataclass(frozen=True)
class Format:
    rate: int
    encoding: Encoding
    channel: Channel | None = None
    utterances: bool = False  # start afresh after each pause, because the next speaker may be someone else
    call: bool = False  # a telephone call, whose sender cannot wait for long


class Stream:
    def __init__(
        self,
        name: str,
        source: str,
        form: Format,
        model: Model,
        peers: Group,
        settings: Settings,
        wake: Callable[[], None],
        network_thread: Executor,
    ) -> None:
        self.name, self.source = name, source
        self.claimed = Claimed()
        self.enrolment: Enrolment | None = None  # that waits for speech
        self.peers = peers  # fixed until it starts afresh, so that others' enrolments do not move its score
        self._model, self._settings, self._network_thread = model, settings, network_thread
        self.lookouts: dict[str, Lookout] = {}  # by their key in the state: "match" or "watchlist"
        self._prepare(form)
        self._label(form.encoding, form.rate)
        self.verdict = undecided(self.hearing, "no_claim")
        self.fault: str | None = None  # why the audio cannot be trusted; no verdict is given while it is set
        self.cause: str | None = None  # why it ended
        self.finished = False  # whether all its audio has been scored
        self.enrolling: asyncio.Task[Fields] | None = None  # the latest enrolment made from it
        self.seq = self.utterance = self.changes_published = 0
        self.dropped_seconds = 0.0  # of audio that was given up unheard
        self.due_at = time.monotonic()  # when the audio that was heard last had arrived

        self.last_word = LastWord(wake)
        self._scheduled = False
        self._wake = wake
        self._inbox: deque[tuple[float, Floats]] = deque()  # with the time of arrival
        self._drained = asyncio.Event()

    def _prepare(self, form: Format) -> None:
        self.format, settings = form, self._settings
        self.hearing = self.new_hearing()
        self._restart_lookouts()
        self.speech = LiveSpeech(form.rate)
        # All in samples, so that every schedule follows the audio and none the clock.
        self._received = self._heard = 0
        self._next_score = self._interval = round(settings.score_interval * form.rate)
        self._step = round(_PAUSE_STEP * form.rate) if form.utterances else self._interval

    def new_hearing(self) -> Hearing:
        return Hearing(self._model, self.format.rate, self.format.channel, executor=self._network_thread)

    def _restart_lookouts(self) -> None:
        for lookout in self.lookouts.values():
            lookout.start(self.hearing)

    def _label(self, encoding: Encoding, rate: int) -> None:
        self._labelled = encoding, rate
        self._decoder = Decoder(encoding)
        self._resampler = None if rate == self.format.rate else soxr.ResampleStream(rate, self.format.rate, 1)
        self._encoding_check, self._rate_check = EncodingCheck(encoding, rate), RateCheck(rate)

    def relabel(self, encoding: Encoding, rate: int) -> None:
        """Name the format of the bytes that come next. The first audio fixes the rate at which a stream is heard."""
        if (encoding, rate) != self._labelled:
            if not self._received:
                self._prepare(replace(self.format, encoding=encoding, rate=rate))
            self._label(encoding, rate)

    def feed(self, data: bytes, arrived: float) -> None:
        samples = self._decoder.push(data)
        if not self._encoding_check.done:
            self._encoding_check.push(data)
            self.fault = "wrong_encoding" if self._encoding_check.wrong else self.fault
        if not (self._rate_check.done or self.fault):
            self._rate_check.push(samples, arrived)
            self.fault = "wrong_rate" if self._rate_check.wrong else None
        self._queue(self._resampler.resample_chunk(samples) if self._resampler else samples, arrived)

    def feed_silence(self, seconds: float, arrived: float) -> None:
        self._queue(np.zeros(round(seconds * self.format.rate), np.float32), arrived)

    def _queue(self, samples: Floats, arrived: float) -> None:
        if self.cause or not len(samples):
            return
        was_due = self.due
        self._inbox.append((arrived, samples))
        self._received += len(samples)
        if self.due and not was_due:
            self._wake()

    async def caught_up(self) -> None:
        """Wait until the audio that has come so far has been heard, to within a step."""
        goal = self._received
        while self._heard + self._wanted <= goal and not self.cause:
            self._drained.clear()
            await self._drained.wait()

    def end(self, cause: str) -> None:
        """No more audio will come. What has come is still scored."""
        if not self.cause:
            self.cause = cause
            self._drained.set()
            self._wake()

    def abandon(self, cause: str) -> None:
        """End at once and without a verdict. The audio that waits is dropped."""
        self.end(cause)
        self.dropped_seconds += (self._received - self._heard) / self.format.rate
        self._inbox.clear()
        self._received, self.fault = self._heard, cause

    @property
    def lag_seconds(self) -> float:
        """How long the oldest audio that is due has waited."""
        return time.monotonic() - self._inbox[0][0] if self._inbox and self.due else 0.0

    @property
    def due(self) -> bool:
        if self.finished or self.last_word.held:
            return not (self.finished or self.last_word.waiting)
        return self.cause is not None or self._received - self._heard >= self._wanted

    @property
    def hearings(self) -> list[Hearing]:
        return [self.hearing, *(lookout.hearing for lookout in self.lookouts.values())]

    @property
    def exhausted(self) -> bool:
        return self.cause is not None and self._received == self._heard

    @property
    def _wanted(self) -> int:
        return min(self._step, self._next_score - self._heard)

    def hear(self) -> bool:
        """Pass the next step of audio through the front end. Returns whether a score is now due."""
        if self.last_word.held:
            return self._scheduled
        samples = self._take(min(self._wanted, self._received - self._heard))
        before = self.hearing.speech_seconds
        self.hearing.push(samples, last=self.exhausted)
        for lookout in self.lookouts.values():
            lookout.hear(samples, last=self.exhausted)
        self.speech.offer(samples, self.hearing.speech_seconds - before, self.hearing.pause_seconds)
        self._scheduled = self._heard >= self._next_score
        self._next_score += self._scheduled * self._interval
        return self._scheduled

    def next_utterance(self, peers: Group) -> None:
        self.peers = peers
        self.utterance, self.changes_published = self.utterance + 1, 0
        self.hearing.forget()
        self._restart_lookouts()
        if not self.enrolment:
            self.speech = LiveSpeech(self.format.rate)

    def start_afresh(self, peers: Group) -> None:
        """Forget the speaker, with any of their audio that still waits, and their consent to enrol."""
        self._take(self._received - self._heard)
        self._next_score = self._heard + self._interval
        self.hearing.give_up()
        self.last_word.drop()
        self.hearing = self.new_hearing()
        self.enrolment = None
        self.next_utterance(peers)

    def trial(self, *, final: bool) -> Trial:
        claimed = self.claimed
        voice = claimed.enrolled.voice if claimed.enrolled and not self.fault else None
        return Trial(self.hearing, voice, claimed.false_accept_rate, final, self.fault or claimed.reason, self.peers)

    def blank_verdict(self) -> Verdict:
        trial = self.trial(final=False)
        return undecided(self.hearing, "too_little_speech" if trial.voice else trial.reason)

    def state(self) -> Fields:
        matches = {key: msgspec.structs.asdict(lookout.match) for key, lookout in self.lookouts.items()}
        claim = {"speaker": self.claimed.speaker} | msgspec.structs.asdict(self.verdict)
        return self.position() | claim | {"match": None, "watchlist": None} | matches

    def position(self) -> Fields:
        """The part of the state that has nothing to do with a claim."""
        return {
            "stream": self.name,
            "source": self.source,
            "seq": self.seq,
            "utterance": self.utterance,
            "audio_seconds": self._heard / self.format.rate,
            "dropped_seconds": self.dropped_seconds,
        }

    def _take(self, count: int) -> Floats:
        self._heard += count
        pieces: list[Floats] = [np.empty(0, np.float32)]
        while count:
            self.due_at, samples = self._inbox.popleft()
            if len(samples) > count:
                self._inbox.appendleft((self.due_at, samples[count:]))
            pieces.append(samples[:count])
            count -= len(pieces[-1])
        self._drained.set()
        return np.concatenate(pieces)
