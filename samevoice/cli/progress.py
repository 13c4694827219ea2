"""Progress of long work, on standard error."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import threadpoolctl
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from samevoice.offline_train.workers import Pool, Threads, Workers

_LINE_SECONDS = 15  # between lines of progress, where there is no terminal for a bar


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
        finally:
            executor.shutdown(cancel_futures=True)


@contextmanager
def with_progress(pool: Pool[Any]) -> Iterator[Workers]:
    # BLAS rounds differently with each number of threads.
    with progress_bars() as bars, threadpoolctl.threadpool_limits(1), _each_warning_once():
        bar, started, next_line = bars.add_task(""), time.monotonic(), time.monotonic() + 1

        def show(title: str, done: int, total: int) -> None:
            nonlocal next_line
            bars.update(bar, description=title, completed=min(done, total - 1e-3), total=total)
            if bars.disable and (now := time.monotonic()) >= next_line:
                next_line = now + _LINE_SECONDS
                print(f"{now - started:5.0f} s  {title}: {done} of {total}", file=sys.stderr, flush=True)

        yield Workers(pool, show)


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
