"""What each way into samevoice costs: the command line, and ZeroMQ against a call in Python."""

import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np
from bench import Bench
from material import RATE, Clip, Pcm, enrolments_and_tests, write_wav
from rows import Figure, Row
from serving import SAMEVOICE, Daemon
from timing import Command, time_command

from samevoice import Client, Verifier

_RUNS = 5
_VERDICTS = 0, 1, 3  # the statuses of accept, reject and undecided
_INPUTS = {3: 100, 300: 4}  # seconds: repeats, enough for the 10 ms steps in which a daemon's time is counted
_CHUNK = 10 * RATE


def command(bench: Bench) -> Iterator[Row]:
    enrolment, test = _one_speaker(bench)
    wav = write_wav(bench.work / "ten-seconds.wav", np.resize(test.pcm, 10 * RATE))
    for name, model in {"starter": [], "jfa": ["--model", bench.options.model]}.items():
        places = ["--store", bench.work / f"{name}.db", *model]
        time_command([SAMEVOICE, "enroll", "caller", enrolment.wav, *places])
        yield _whole_process(bench, f"samevoice verify, 10 s, {name}", [SAMEVOICE, "verify", "caller", wav, *places])
    yield _whole_process(bench, "samevoice --help", [SAMEVOICE, "--help"])


def zeromq(bench: Bench) -> Iterator[Row]:
    enrolment, test = _one_speaker(bench)
    daemon = Daemon(bench.work, {"score_interval": 60})  # the longest allowed: Python scores only at the end
    verifier = Verifier(config=daemon.config)
    verifier.enroll("caller", enrolment.wav)
    with daemon.running(), daemon.client() as client:
        for seconds, full_repeats in _INPUTS.items():
            pcm, repeats = np.resize(test.pcm, seconds * RATE), bench.scaled(full_repeats, least=1)
            remote = _each(partial(_over_zeromq, client, pcm), repeats, daemon.processor_seconds)
            local = _each(partial(_in_python, verifier, pcm), repeats, lambda: 0)
            size = f"the mean of {repeats}, starter model, the client's and the daemon's time together"
            yield Row(f"verify over ZeroMQ, {seconds} s", "ms", size, remote, local._replace(name="Verifier.verify"))


def _one_speaker(bench: Bench) -> tuple[Clip, Clip]:
    enrolments, (test, *_) = enrolments_and_tests(bench.telephone)
    return next(clip for clip in enrolments if clip.speaker == test.speaker), test


def _whole_process(bench: Bench, title: str, arguments: Command) -> Row:
    _, *runs = (time_command(arguments, _VERDICTS) for _ in range(1 + bench.scaled(_RUNS, least=1)))
    ours = Figure(median(run.processor for run in runs), {"wall_s": median(run.wall for run in runs)})
    return Row(title, "s", f"the whole process, the median of {len(runs)} after a first run", ours)


def _in_python(verifier: Verifier, pcm: Pcm) -> float | None:
    return verifier.verify("caller", (pcm / np.float32(32768), RATE)).llr


def _over_zeromq(client: Client, pcm: Pcm) -> float | None:
    stream = str(uuid.uuid4())
    client.open(stream, RATE, claim="caller")
    for start in range(0, len(pcm), _CHUNK):
        client.audio(stream, pcm[start : start + _CHUNK].tobytes())
    llr: float | None = client.close(stream)["llr"]
    return llr


def _each(verify: Callable[[], float | None], repeats: int, seconds_elsewhere: Callable[[], float]) -> Figure:
    llr = verify()
    elsewhere, here, wall = seconds_elsewhere(), time.process_time(), time.perf_counter()
    for _ in range(repeats):
        verify()
    wall, here = time.perf_counter() - wall, time.process_time() - here
    spent = here + seconds_elsewhere() - elsewhere
    return Figure(1000 * spent / repeats, {"wall_ms": 1000 * wall / repeats, "llr": llr})
