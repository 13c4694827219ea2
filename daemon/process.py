"""What each of the daemon's processes does for itself."""

import asyncio
import ctypes
import gc
import logging
import os
import resource
from contextlib import suppress

import threadpoolctl


def start_logging() -> None:
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "  # the journal has its own
    logging.basicConfig(format=stamp + "%(levelname)s %(message)s")
    logging.getLogger("samevoice").setLevel(logging.INFO)


def tune_process() -> None:
    # BLAS threads spin while they wait, which costs more than they gain on the engine's small products.
    threadpoolctl.threadpool_limits(1)
    # Each call is a socket, and the usual soft limit is 1024.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # some systems state a hard limit that they do not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def release_memory() -> None:
    """A retired model lies in reference cycles, which a quiet daemon might not collect for days."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what each thread frees for that thread
        asyncio.get_running_loop().run_in_executor(None, trim, 0)
