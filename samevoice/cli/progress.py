"""Progress of long work, on standard error."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

import threadpoolctl
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from samevoice.offline_train.workers import Pool, Threads, Workers

# Where there is no terminal for a bar, progress comes in lines.
_FIRST_LINE_SECONDS = 2
_LINE_SECONDS = 15


def progress_bars() -> Progress:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def workers_with_progress(jobs: int | None) -> Iterator[Workers]:
    count = max(1, jobs or len(os.sched_getaffinity(0)))
    executor = ThreadPoolExecutor(count)
    with with_progress(Threads(executor, count)) as workers:
        try:
            yield workers
        except KeyboardInterrupt:
            print("Stopping once the running tasks end", file=sys.stderr)
            raise
        finally:
            executor.shutdown(cancel_futures=True)


@contextmanager
def with_progress(pool: Pool[Any]) -> Iterator[Workers]:
    # BLAS rounds differently with each number of threads.
    with progress_bars() as bars, threadpoolctl.threadpool_limits(1), _each_warning_once():
        bar, started, finished = bars.add_task("Starting"), time.monotonic(), threading.Event()
        latest = "Starting"

        def show(title: str, done: int, total: int) -> None:
            nonlocal latest
            latest = f"{title}: {done} of {total} done"
            bars.update(bar, description=title, completed=min(done, total - 1e-3), total=total)

        def print_lines() -> None:
            """By the clock, since one task may take minutes."""
            for seconds in chain([_FIRST_LINE_SECONDS], repeat(_LINE_SECONDS)):
                if finished.wait(seconds):
                    return
                sys.stderr.write(f"{time.monotonic() - started:5.0f} s  {latest}\n")

        if bars.disable:
            threading.Thread(target=print_lines, daemon=True).start()
        try:
            yield Workers(pool, show)
        finally:
            finished.set()


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Many tasks may meet the same bad file."""
    shown: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in shown
        shown.add(record.getMessage())
        return new

    logger, handler = logging.getLogger("samevoice"), logging.StreamHandler()
    handler.addFilter(is_new)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
