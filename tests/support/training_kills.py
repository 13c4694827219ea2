"""Kills training again and again: `python -m support.training_kills FOLDER ARGUMENTS...`.

It is a process of its own so that it can fork safely. It trains FOLDER/whole, which warms it up, and then FOLDER/0,
FOLDER/1 and so on, each resumed until it is done. It prints how every attempt ended.
"""

import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np

from samevoice.cli.main import main

KILLS = 100


def attempt(arguments, seconds=None, most_bytes=None):
    """The exit status of a run that is killed after `seconds`, or in the middle of writing a file of `most_bytes`."""
    if not (child := os.fork()):
        if most_bytes:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        os._exit(main(arguments))
    if seconds:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def torment(folder, arguments):
    def into(name):
        return [*arguments, "--jobs", "2", "--out", str(folder / str(name))]

    assert main(into("whole")) == 0
    started = time.monotonic()
    endings = [attempt(into(0))]
    whole_run = time.monotonic() - started

    random, run = np.random.default_rng(0), 1
    while endings.count(-signal.SIGKILL) < KILLS and max(endings) <= 0:
        # A moment in time seldom falls within a write, so some attempts are stopped by the kernel in one.
        if len(endings) % 5 == 1:
            endings.append(attempt(into(run), most_bytes=int(10 ** random.uniform(2, 5))))
        else:
            endings.append(attempt(into(run), seconds=whole_run * 10 ** random.uniform(-2, -0.5)))
        run += (folder / str(run) / "model.json").exists()
    return [*endings, attempt(into(run))]


if __name__ == "__main__":
    print(json.dumps(torment(Path(sys.argv[1]), sys.argv[2:])))
