"""Whether heavy work stalls the calls: their worst lag while the daemon enrols, regroups or changes its model."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import Bench
from callers import play
from live_jobs import calls_on, enrolled
from material import enrolments_and_tests
from product import copy_voice
from rows import Figure, Row
from serving import Daemon

from samevoice import Verifier

_CALLS, _WATCHED_CALLS, _WATCHLIST = 100, 40, 1000
_CALM_SECONDS = 3


def upsets(bench: Bench) -> Iterator[Row]:
    enrolments, _ = enrolments_and_tests(bench.telephone)

    def enrol(daemon: Daemon, voices: list[str]) -> None:
        with daemon.client() as client:
            for clip in enrolments:
                if clip.speaker in voices:
                    client.enroll(f"another {clip.speaker}", clip.wav)

    def reload(daemon: Daemon, voices: list[str]) -> None:
        daemon.reload(model=bench.options.model)

    def regroup(daemon: Daemon, voices: list[str]) -> None:
        with daemon.client() as client:
            client.remove_from_group("watched", client.members("watched")[0])

    yield _upset(bench, "nothing", lambda daemon, voices: None)
    yield _upset(bench, "enrolments, one after another", enrol)
    yield _upset(bench, "a reload to the jfa model", reload)
    yield _upset(bench, "a change to a large watchlist", regroup, watched=bench.scaled(_WATCHLIST))


def _upset(bench: Bench, title: str, upset: Callable[[Daemon, list[str]], None], watched: int = 0) -> Row:
    options, (enrolments, tests) = bench.options, enrolments_and_tests(bench.telephone)
    daemon = Daemon(
        bench.work, {"workers": options.workers, "score_interval": 1, "watchlist": "watched" if watched else None}
    )

    def later() -> float:
        time.sleep(_CALM_SECONDS)
        began = time.monotonic()
        upset(daemon, voices)
        return time.monotonic() - began

    with daemon.running(), ThreadPoolExecutor(1) as thread:
        voices = enrolled(daemon, enrolments)
        if copies := [f"copy {number}" for number in range(watched)]:
            copy_voice(Verifier(config=daemon.config), voices[0], copies)
            with daemon.client() as client:
                client.add_to_group("watched", *copies)
        calls = calls_on(bench.scaled(_WATCHED_CALLS if watched else _CALLS), options.seconds, tests, voices)
        upsetting = thread.submit(later)
        play(daemon, calls)
        details = {"upset_seconds": upsetting.result()}
    whole = all(call.final and call.final["audio_seconds"] == options.seconds for call in calls)
    worst = Figure(
        1000 * max(max(call.lags(), default=0) for call in calls), details, fault=None if whole else "audio lost"
    )
    size = f"{len(calls)} calls of {options.seconds} s, starter model, {watched} watched, workers: {options.workers}"
    return Row(f"worst lag during {title}", "ms", size, worst)
