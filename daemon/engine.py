"""The engine: it gathers its streams' new audio, scores it all at once and reports what changed."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from samevoice.daemon.chores import each_second
from samevoice.daemon.intent import Sought
from samevoice.daemon.live_enrolment import LiveEnrolment
from samevoice.daemon.matching import Matching, judge_streams
from samevoice.daemon.messages import Open, Pulse, Report, Update
from samevoice.daemon.registry import checked_name
from samevoice.daemon.settings import Settings
from samevoice.daemon.stream import Stream
from samevoice.daemon.voices import Claimed, Voices
from samevoice.dsp.mislabelling import evidently_not
from samevoice.scoring.decision import Verdict
from samevoice.scoring.trials import undecided

log = logging.getLogger(__name__)

_TICK = 0.04  # seconds to let streams gather, because a batch reads the model's tables once for all of them
_BUSY = 0.6  # share of the score interval that a round may take before new streams are refused


class Engine:
    def __init__(self, voices: Voices, settings: Settings, report: Callable[[Report], None]) -> None:
        self.voices, self.settings, self._report = voices, settings, report
        self.enrolment = LiveEnrolment(voices, self.publish)
        self.matching = Matching(voices, report)
        self.streams: dict[str, Stream] = {}
        self._network_thread = ThreadPoolExecutor(1, "network")
        self._awake = asyncio.Event()
        self._round_seconds = 0.0  # smoothed; a round takes one score interval of audio from each stream that is due
        self._rested = True  # no round since the last pulse
        self._behind = False
        evidently_not("s16le", bytes(range(256)) * 8, 8000)  # compiles the check now, rather than in the first call

    def open(self, opening: Open, claimed: Claimed) -> None:
        name, form, model = opening.stream, opening.form, self.voices.registry.model
        stream = Stream(
            name, opening.source, form, model, self.voices.peers, self.settings, self._awake.set, self._network_thread
        )
        self.streams[name] = stream
        stream.claimed, stream.enrolment = claimed, opening.intent.enrolment
        stream.verdict = stream.blank_verdict()
        self.matching.post(stream, "match", opening.intent.sought)
        self.matching.post(stream, "watchlist", self._watchlist)
        self.publish("start", stream, rate=form.rate)

    def claim(self, stream: Stream, claimed: Claimed) -> None:
        """Replace a stream's claim. The old verdict goes at once, and speech already heard counts for the new one."""
        if self.streams.get(stream.name) is not stream:
            return  # it ended while the voice was being read
        if stream.verdict.decision != "undecided":
            self._conclude(stream, undecided(stream.hearing, "claim_changed" if claimed.enrolled else claimed.reason))
        stream.claimed = claimed
        self._look_again([stream])

    def identify(self, stream: Stream, sought: Sought | None) -> None:
        """Replace the group that a stream is under. Speech already heard counts for the new one."""
        if not stream.finished:
            self.matching.post(stream, "match", sought)
            self._look_again([stream])

    async def follow_groups(self) -> None:
        """Follow the store. Whoever has left a group stops matching now, even if no more audio comes."""
        running = [lookout.sought for stream in self.streams.values() for lookout in stream.lookouts.values()]
        await self.voices.refresh_groups({each.group for each in (*running, self._watchlist) if each})
        self._look_again(
            [
                stream
                for stream in self.streams.values()
                if not stream.finished and not all(each.holds(each.match) for each in stream.lookouts.values())
            ]
        )

    async def withdraw_outdated_claims(self) -> None:
        """Follow the store: a voice that is deleted, opts out or is replaced stops being accepted on running calls."""
        claims = {name: stream.claimed for name, stream in self.streams.items()}
        for name, claimed in (await self.voices.refreshed(claims)).items():
            if (stream := self.streams.get(name)) and stream.claimed is claims[name]:
                self.claim(stream, claimed)

    def reset(self, stream: Stream) -> None:
        stream.start_afresh(self.voices.peers)
        self._conclude(stream, stream.blank_verdict())
        self.matching.withdraw(stream)
        self.publish("reset", stream)

    def fail(self, stream: Stream) -> None:
        if not stream.finished:
            stream.end("error")
            stream.verdict = undecided(stream.hearing, "internal_error")
            self.matching.withdraw(stream, "internal_error", final=True)
            self._finish(stream)

    def publish(self, kind: str, stream: Stream, **more: object) -> None:
        stream.seq += 1
        state = stream.state()
        self._report(Update(stream.name, state, kind, state | more))

    async def prepare(self) -> None:
        await self.voices.refresh_peers()
        await self.matching.preload(self._watchlist)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            # Groups are followed apart from claims, which must not wait while a large group is derived again.
            for chore in (self._pulse, self.withdraw_outdated_claims, self.follow_groups):
                tasks.create_task(each_second(chore))
            await self._score()

    @property
    def _watchlist(self) -> Sought | None:
        group = self.settings.watchlist
        return Sought(checked_name(group), self.settings.false_match_rate, watchlist=True) if group else None

    @property
    def _overloaded(self) -> bool:
        return self._behind or self._round_seconds > _BUSY * max(0.25, self.settings.score_interval)

    def _look_again(self, streams: list[Stream]) -> None:
        findings = judge_streams([(stream, False) for stream in streams])
        for stream, (verdict, matches) in zip(streams, findings, strict=True):
            self._conclude(stream, verdict)
            if not stream.finished:
                self.matching.follow(stream, matches)
            self._report(Update(stream.name, stream.state()))

    async def _pulse(self) -> None:
        if self._rested:
            self._round_seconds *= 0.5  # so that a spike with no round after it does not shut the door for good
        self._rested = True
        self._keep_up()
        self._report(Pulse(self._overloaded))

    def _keep_up(self) -> None:
        """A burst of calls gets in before its cost shows. Rather than lose audio from all, give up the newest."""
        calls = [stream for stream in self.streams.values() if stream.format.call and not stream.cause]
        load = self._round_seconds / self.settings.score_interval
        lag = max((call.lag_seconds for call in calls), default=0) if load > 1 else 0
        self._behind = lag > 1 + self.settings.score_interval
        if lag > self.settings.limits.backlog_seconds / 2 + self.settings.score_interval:
            kept = max(1, int(len(calls) * _BUSY / load))
            log.warning("%.1f s behind; giving up the newest %d of %d calls", lag, len(calls) - kept, len(calls))
            for call in calls[kept:]:
                call.abandon("overloaded")
            self._round_seconds *= kept / len(calls)

    async def _score(self) -> None:
        while True:
            await self._awake.wait()
            if not all(stream.due for stream in self.streams.values()):
                await asyncio.sleep(min(_TICK, self.settings.score_interval / 10))
            self._awake.clear()
            while due := [stream for stream in self.streams.values() if stream.due]:
                started, overloaded = time.monotonic(), self._overloaded
                self._guarded_round(due)
                await asyncio.sleep(0)
                took, self._rested = time.monotonic() - started, False
                # Long rounds are few, so each must count for more.
                self._round_seconds += min(1, max(0.2, took / 2)) * (took - self._round_seconds)
                if self._overloaded != overloaded:
                    self._report(Pulse(self._overloaded))
                if not any(stream.due for stream in due):
                    break

    def _guarded_round(self, due: list[Stream]) -> None:
        try:
            self._round(due)
        except Exception:
            log.exception("scoring failed; ending the %d streams of that round", len(due))
            for stream in due:
                self.fail(stream)

    def _round(self, due: list[Stream]) -> None:
        looks = []
        for stream in due:
            scheduled, hearing = stream.hear(), stream.hearing
            paused = stream.exhausted or hearing.pause_seconds >= self.settings.pause_seconds
            spoken = stream.format.utterances and paused and hearing.speech_seconds > 0
            if scheduled or spoken or stream.exhausted:
                looks.append((stream, scheduled, spoken))
        findings = judge_streams([(stream, spoken or stream.exhausted) for stream, _, spoken in looks])
        for (stream, scheduled, spoken), (verdict, matches) in zip(looks, findings, strict=True):
            if (spoken or stream.exhausted) and stream.last_word.postpone(stream.hearings):
                continue
            self._conclude(stream, verdict)
            self.matching.follow(stream, matches, final=spoken or stream.exhausted)
            if stream.hearing.speaker_changes > stream.changes_published:
                stream.changes_published = stream.hearing.speaker_changes
                self.publish("speaker_change", stream)
            if scheduled:
                self.publish("score", stream, lag_seconds=round(time.monotonic() - stream.due_at, 4))
            if spoken:
                self.publish("utterance", stream)
            self.enrolment.follow(stream)
            if stream.exhausted:
                self._finish(stream)
            elif spoken:
                stream.next_utterance(self.voices.peers)
                self._conclude(stream, stream.blank_verdict())
                self.matching.withdraw(stream)
                self._report(Update(stream.name, stream.state()))

    def _conclude(self, stream: Stream, verdict: Verdict) -> None:
        changed = verdict.decision != stream.verdict.decision
        stream.verdict = verdict
        if changed:
            self.publish("decision", stream)

    def _finish(self, stream: Stream) -> None:
        stream.finished = True
        for hearing in stream.hearings:
            hearing.give_up()
        if stream.enrolling and not stream.enrolling.done():
            stream.enrolling.add_done_callback(lambda _: self._finish(stream))
            return
        del self.streams[stream.name]
        enrolment = stream.enrolling.result() if stream.enrolling else None
        self.publish("end", stream, cause=stream.cause, enrolment=enrolment)
