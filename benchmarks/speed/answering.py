"""The peer's end of `Peers.ask`."""

import json
import sys
from collections.abc import Callable
from importlib.metadata import version

import numpy as np


def answer(distribution: str, *jobs: Callable[..., dict[str, float]]) -> None:
    _, name, file = sys.argv
    job = {each.__name__: each for each in jobs}[name]
    with np.load(file) as inputs:
        print(json.dumps(job(**inputs) | {"version": version(distribution)}))
