"""Live calls a core: seconds of calls for each second of the daemon's processor time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from bench import Bench
from callers import Call, Cost, play
from kaldi import IVECTOR_DIMENSIONS
from material import RATE, Clip, enrolments_and_tests, write_wav
from peers import peer_figure
from product import speech_features
from rows import Figure, Row
from serving import Daemon

from samevoice import SamevoiceError, Verifier

_PEER_CALLS = 20  # a peer takes calls one after another, so more would only take longer
_CHECKED_CALLS = 10
_LLR_TOLERANCE = 0.05  # that the product promises between a stream and its file
_LATE_SECONDS = 0.1  # a sender later than this was not a real-time load


def live_jfa(bench: Bench) -> Iterator[Row]:
    yield _against_kaldi(bench, 300, 1.0)


def live_jfa_fast(bench: Bench) -> Iterator[Row]:
    yield _against_kaldi(bench, 150, 0.1)


def live(bench: Bench) -> Iterator[Row]:
    model, interval = bench.options.live_model, bench.options.interval
    calls, ours, size = _measured(bench, model, 400, interval)

    def resemblyzer() -> Figure:
        found = bench.peers.ask("resemblyzer", "embed", calls=[call.pcm for call in calls], rate=RATE)
        return Figure(len(calls) * bench.options.seconds / found.pop("seconds"), {"calls": len(calls)} | found)

    title = f"live, {model.name if model else 'starter'}, every {interval:g} s"
    yield Row(title, "calls a core", size, ours, peer_figure("Resemblyzer, whole files", resemblyzer))


def _against_kaldi(bench: Bench, count: int, interval: float) -> Row:
    calls, ours, size = _measured(bench, bench.options.model, count, interval)

    def kaldi() -> Figure:
        # It gets only the frames of speech, as our scorer does, and owes as many results as we do or slightly fewer.
        frames = [speech_features(write_wav(bench.work / "call.wav", call.pcm), bench.jfa.features) for call in calls]
        seconds = len(calls) * bench.options.seconds
        period = math.ceil(sum(map(len, frames)) / seconds * interval)
        cost, memory = bench.kaldi.ivector_seconds(bench.jfa.mixture, frames, period)
        shape = f"{bench.jfa.gaussians} x {bench.jfa.dimensions} x {IVECTOR_DIMENSIONS}"
        details = {"calls": len(calls), "shape": shape, "period_frames": period, "memory_mb": memory / 1e6}
        return Figure(seconds / cost, details)

    peer = peer_figure("Kaldi, i-vector extraction alone", kaldi)
    return Row(f"live, jfa, every {interval:g} s", "calls a core", size, ours, peer)


def _measured(bench: Bench, model: Path | None, full_count: int, interval: float) -> tuple[list[Call], Figure, str]:
    """Some of the calls, for the peer; our figure; and the size of the load."""
    options, (enrolments, tests) = bench.options, enrolments_and_tests(bench.telephone)
    settings = {"model": model, "workers": options.workers, "score_interval": interval}
    daemon = Daemon(bench.work, dict(options.setting) | settings)
    with daemon.running():
        voices = enrolled(daemon, enrolments)
        calls = calls_on(options.calls or bench.scaled(full_count), options.seconds, tests, voices)
        cost = play(daemon, calls)
    checks = _checks(calls, cost, options.seconds, interval, Verifier(config=daemon.config))
    figure = Figure(
        len(calls) * options.seconds / cost.processor_seconds,
        _service(calls) | {"memory_mb": cost.memory / 1e6} | checks,
        fault=_fault(checks),
    )
    size = f"{len(calls)} calls of {options.seconds} s at once, {len(voices)} voices, workers: {options.workers}"
    return _some(calls, bench.scaled(_PEER_CALLS)), figure, size


def enrolled(daemon: Daemon, clips: Sequence[Clip]) -> list[str]:
    voices = []
    with daemon.client() as client:
        for clip in clips:
            with suppress(SamevoiceError):  # real clips can fail the enrolment checks; the row says how many passed
                client.enroll(clip.speaker, clip.wav)
                voices.append(clip.speaker)
    if not voices:
        raise RuntimeError("the daemon refused every enrolment")
    return voices


def calls_on(count: int, seconds: int, tests: Sequence[Clip], voices: Sequence[str]) -> list[Call]:
    """A quarter claim a voice at random. Each starts somewhere else in its clip, so that no two are alike."""
    random, calls = np.random.default_rng(0), []
    for number in np.resize(random.permutation(len(tests)), count):
        clip = tests[number]
        honest = clip.speaker in voices and random.random() < 0.75
        pcm = np.resize(np.roll(clip.pcm, random.integers(len(clip.pcm))), seconds * RATE)
        calls.append(Call(clip.speaker if honest else voices[random.integers(len(voices))], pcm))
    return calls


def _service(calls: Sequence[Call]) -> dict[str, float | None]:
    lags = [1000 * lag for call in calls for lag in call.lags()]
    heard = [[event["speech_seconds"] for _, event in call.scores if event["llr"] is not None] for call in calls]
    firsts = [each[0] for each in heard if each]
    found = {
        "lag_ms_median": _percentile(lags, 50),
        "lag_ms_p99": _percentile(lags, 99),
        "first_score_speech_s_median": _percentile(firsts, 50),
        "first_score_speech_s_most": _percentile(firsts, 100),
    }
    finals = [call.final for call in calls if call.final]
    found["share_with_network"] = sum("network" in final["scorers"] for final in finals) / len(calls)
    return found


def _checks(calls: Sequence[Call], cost: Cost, seconds: int, interval: float, verifier: Verifier) -> dict[str, Any]:
    whole = [
        (call, final)
        for call in calls
        if (final := call.final) and final["audio_seconds"] == seconds and not final["dropped_seconds"]
    ]
    gaps = []
    for call, final in _some([each for each in whole if each[1]["llr"] is not None], _CHECKED_CALLS):
        verdict = verifier.verify(call.claim, (call.pcm / 32768, RATE))
        if list(verdict.scorers) == final["scorers"]:
            gaps.append(math.inf if verdict.llr is None else abs(verdict.llr - final["llr"]))
    due = math.ceil(seconds / interval) - 1  # one that falls on the last sample may come as the final result instead
    return {
        "calls_with_lost_audio": len(calls) - len(whole),
        "scores_lost": sum(max(0, due - len(call.scores)) for call in calls),
        "calls_compared_with_files": len(gaps),
        "llr_gap_to_files": max(gaps, default=None),
        "sender_late_s": cost.sender_late_seconds,
    }


def _fault(checks: dict[str, Any]) -> str | None:
    faults = {
        "audio lost": checks["calls_with_lost_audio"],
        "scores lost": checks["scores_lost"],
        "scores unchecked": not checks["calls_compared_with_files"],
        "scores wrong": (checks["llr_gap_to_files"] or 0) > _LLR_TOLERANCE,
        "sender late": checks["sender_late_s"] > _LATE_SECONDS,
    }
    return ", ".join(name for name, found in faults.items() if found) or None


def _percentile(values: Sequence[float], rank: float) -> float | None:
    return float(np.percentile(values, rank)) if values else None


def _some(items: list[Any], count: int) -> list[Any]:
    return items[:: max(1, len(items) // count)][:count]
