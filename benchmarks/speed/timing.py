"""The stopwatch for both sides. The peers' environments import it too, so it needs only the standard library."""

import resource
import subprocess
import time
from collections.abc import Callable, Collection, Sequence
from os import PathLike
from typing import NamedTuple

Command = Sequence[str | PathLike[str]]


class Elapsed(NamedTuple):
    processor: float
    wall: float


def seconds_of(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def fastest(work: Callable[[], object], runs: int = 3) -> float:
    """The least processor time. Compilation, cold caches and other programs can only add to it."""
    return min(seconds_of(work) for _ in range(runs))


def run(command: Command, statuses: Collection[int] = (0,)) -> str:
    """Its standard output."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode not in statuses:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def time_command(command: Command, statuses: Collection[int] = (0,)) -> Elapsed:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run(command, statuses)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Elapsed(after.ru_utime - before.ru_utime + after.ru_stime - before.ru_stime, wall)
